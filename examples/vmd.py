"""Variational mode decomposition (Dragomiretskiy and Zosso, 2014) as a plug-in.

imfcast backtest sample:sp500 --plugin examples/vmd.py --models pca-vmd-lstm,pca-iceemdan-lstm
"""

import numpy as np

import imfcast

BANDWIDTH_PENALTY = 2000
ITERATIONS = 30


def vmd(window, imfs):
    """`imfs` modes, fastest first. One more is held at frequency 0, and is left over as the residue."""
    mirrored = np.concatenate([window, window[::-1]])  # so that the two ends do not meet in a jump
    left, frequencies = np.fft.rfft(mirrored), np.fft.rfftfreq(len(mirrored))
    centres = np.append(0.25 / 2.0 ** np.arange(imfs), 0)
    modes = np.zeros((imfs + 1, len(left)), complex)
    for _ in range(ITERATIONS):
        for k, centre in enumerate(centres):
            left += modes[k]
            modes[k] = left / (1 + BANDWIDTH_PENALTY * (frequencies - centre) ** 2)
            left -= modes[k]
        power = np.abs(modes[:-1]) ** 2 + 1e-30
        centres[:-1] = power @ frequencies / power.sum(axis=1)
    return np.fft.irfft(modes[np.argsort(-centres[:-1])])[:, : len(window)]


imfcast.register_decomposition("vmd", vmd)
