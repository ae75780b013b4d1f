"""ICEEMDAN written plainly, with scipy's splines: the slow twin of the compiled kernel."""

from itertools import groupby

import numpy as np
from scipy.interpolate import CubicSpline


def extrema(h):
    """The positions of the maxima, and of the minima."""
    runs = [list(run) for _, run in groupby(range(len(h)), key=lambda i: h[i])]
    maxima, minima = [], []
    for before, run, after in zip(runs, runs[1:], runs[2:], strict=False):
        if h[before[0]] < h[run[0]] > h[after[0]]:
            maxima.append(run[len(run) // 2])
        if h[before[0]] > h[run[0]] < h[after[0]]:
            minima.append(run[len(run) // 2])
    return maxima, minima


def count_extrema(h):
    return sum(map(len, extrema(h)))


def left_knots(h, maxima, minima):
    """The (time, value) knots that extend the upper and the lower envelope to the left."""
    upper_first = maxima[0] < minima[0]
    a, b = (maxima, minima) if upper_first else (minima, maxima)
    if h[0] > h[b[0]] if upper_first else h[0] < h[b[0]]:
        axis, chosen = a[0], (a[1:3], b[:2])
        if any(2 * axis - kind[-1] > 0 for kind in chosen):
            axis, chosen = 0, (a[:2], b[:2])
    else:
        axis, chosen = 0, (a[:2], [0, b[0]])
    knots = [[(2 * axis - i, h[i]) for i in kind] for kind in chosen]
    return knots if upper_first else knots[::-1]


def envelopes(h):
    last, inner = len(h) - 1, extrema(h)
    left = left_knots(h, *inner)
    right = left_knots(h[::-1], *([last - i for i in kind[::-1]] for kind in inner))
    for own, before, after in zip(inner, left, right, strict=True):
        knots = sorted([*before, *((i, h[i]) for i in own), *((last - t, y) for t, y in after)])
        yield CubicSpline(*zip(*knots, strict=True))(np.arange(len(h)))


def is_mode(h):
    upper, lower = envelopes(h)
    with np.errstate(all="ignore"):
        s = np.abs(upper + lower) / np.abs(upper - lower)
    crossings = np.sum(h[:-1] * h[1:] < 0) + sum(zero for zero, _ in groupby(h == 0))
    return np.mean(s > 0.05) <= 0.05 and not np.any(s > 0.5) and abs(count_extrema(h) - crossings) <= 1


def first_mode(h):
    for _ in range(2000):
        if count_extrema(h) < 3 or is_mode(h):
            break
        h = h - sum(envelopes(h)) / 2
    return h


def emd(x):
    rows, rest = [], x
    while count_extrema(rest) >= 3 and np.abs(rest).max() >= 1e-10 * np.abs(x).max():
        rows.append(first_mode(rest))
        rest = rest - rows[-1]
    return [*rows, rest] if rest.any() else rows


def iceemdan(x, noise, epsilon=0.2):
    banks, rest, imfs = [emd(w) for w in noise], x / x.std(ddof=1), []
    while not imfs or not (count_extrema(rest) < 3 or is_mode(rest)):
        k, means = len(imfs), []
        for bank in banks:
            added = (
                bank[0] / bank[0].std(ddof=1)
                if k == 0
                else rest.std(ddof=1) * bank[k]
                if k < len(bank)
                else 0
            )
            z = rest + epsilon * added
            means.append(z if k and (count_extrema(z) < 3 or is_mode(z)) else z - first_mode(z))
        imfs.append(rest - np.mean(means, axis=0))
        rest = np.mean(means, axis=0)
    return np.array([*imfs, rest]) * x.std(ddof=1)
