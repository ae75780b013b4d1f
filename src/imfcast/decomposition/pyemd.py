"""EMD, EEMD and CEEMDAN, as PyEMD computes them."""

import numpy as np
from PyEMD import CEEMDAN, EEMD, EMD

from imfcast.arrays import Floats
from imfcast.settings.recipe import DecompositionSettings


def pyemd_imfs(window: Floats, method: str, settings: DecompositionSettings) -> Floats:
    """At most `settings.imfs` IMFs, without the trend that PyEMD returns among them.

    Each window gets a new object, because a second call of the same one gives another result.
    """
    scale = window.std()
    if scale == 0:
        return np.empty((0, window.size))
    signal = window / scale  # PyEMD's stopping thresholds are absolute
    if method == "emd":
        plain = EMD()
        plain.emd(signal, max_imf=settings.imfs)
        return np.asarray(plain.get_imfs_and_residue()[0] * scale)
    if method == "eemd":
        width = settings.epsilon / np.ptp(signal)  # EEMD measures its noise against the range
        ensemble = EEMD(settings.trials, noise_width=width, parallel=False, separate_trends=True)
    else:
        ensemble = CEEMDAN(settings.trials, epsilon=settings.epsilon, parallel=False)
    ensemble.noise_seed(settings.seed)
    return np.asarray(ensemble(signal, max_imf=settings.imfs)[:-1] * scale)
