import numpy as np
import pytest

import imfcast
from imfcast.decomposition.windows import Decomposer, decompose_windows, trailing_windows
from imfcast.settings.recipe import DecompositionSettings

CLOSE = 100 * np.exp(0.01 * np.random.default_rng(0).standard_normal(70).cumsum())
TAIL = 21
SETTINGS = DecompositionSettings(window=64, trials=4, imfs=3)


@pytest.mark.parametrize("method", ["iceemdan", "emd", "eemd", "ceemdan"])
def test_components_add_up_to_each_window_and_ignore_the_other_windows(method):
    windows = trailing_windows(CLOSE, np.arange(67, 70), 64)
    tails = decompose_windows(windows, Decomposer(method, SETTINGS, TAIL))
    np.testing.assert_allclose(tails.sum(axis=1), windows[:, -TAIL:], atol=1e-14)
    assert tails[:, 0].std() > 1e-3
    np.testing.assert_array_equal(
        decompose_windows(windows[2:], Decomposer(method, SETTINGS, TAIL)), tails[2:]
    )


@pytest.mark.parametrize("method", ["iceemdan", "emd", "eemd", "ceemdan"])
def test_a_flat_window_has_only_zeros(method):
    assert not decompose_windows(np.zeros((1, 64)), Decomposer(method, SETTINGS, TAIL)).any()


def test_the_imfs_are_those_of_the_public_function():
    window = trailing_windows(CLOSE, [69], 64)
    tails = decompose_windows(window, Decomposer("iceemdan", SETTINGS, TAIL))
    np.testing.assert_allclose(tails[0, :2], imfcast.iceemdan(window[0], trials=4)[:2, -TAIL:], atol=1e-12)


def test_windows_with_few_imfs_or_none_are_decomposed_together_as_they_are_alone():
    wave, decomposer = np.sin(np.arange(64) / 3), Decomposer("iceemdan", SETTINGS, TAIL)
    windows = np.array(
        [np.zeros(64), wave, np.linspace(-1, 0, 64), *trailing_windows(CLOSE, [68, 69], 64)] * 60
    )
    together = decompose_windows(windows, decomposer)
    for at in (*range(5), 299):
        np.testing.assert_array_equal(together[at], decompose_windows(windows[at : at + 1], decomposer)[0])
    assert together[3, 2].any() and not together[2, :3].any()


def test_a_window_ends_on_its_origin_and_is_padded_before_the_first_bar():
    windows = trailing_windows(np.array([1.0, 2.0, 4.0]), [1, 2], 3)
    np.testing.assert_allclose(np.exp(windows), [[0.5, 0.5, 1], [0.25, 0.5, 1]])
