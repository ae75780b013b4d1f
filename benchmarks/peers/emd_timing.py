"""The CPU seconds of the `emd` package's complete ensemble sift: python emd_timing.py SERIES.npy"""

import sys

import emd
import numpy as np
import psutil

if __name__ == "__main__":
    series = np.load(sys.argv[1])
    emd.sift.sift(series)  # so that nothing is loaded while the clock runs
    before = sum(psutil.Process().cpu_times()[:4])
    emd.sift.complete_ensemble_sift(series, nensembles=100, nprocesses=1)
    workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())  # it sifts in a pool
    print(sum(psutil.Process().cpu_times()[:4]) + workers - before)
