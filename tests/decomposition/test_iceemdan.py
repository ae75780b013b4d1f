from itertools import islice

import numpy as np
import plain_iceemdan as plain
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import imfcast
from imfcast.decomposition import iceemdan as module
from imfcast.decomposition import kernel

CASES = [
    "csi300_2018_2022",
    "csi300_window",
    "csi300_window_constant_snr",
    "penny_stock_plateaus",
    "tone_with_burst",
]
seeds = st.integers(0, 2**32 - 1)
steps = st.lists(st.integers(-2, 2), min_size=1, max_size=200)


@pytest.mark.parametrize("case", CASES)
def test_matches_the_authors_program(shared, case):
    given = np.load(shared / "reference" / f"{case}.npz")
    close = {"rtol": 0, "atol": 1e-9 * given["x"].std()}
    modes = imfcast.iceemdan(given["x"], noise=given["noise"], snr=str(given["snr"]))
    np.testing.assert_allclose(modes, given["iceemdan"], **close)
    rows = np.concatenate(list(islice(module.emd_modes(given["x"][None]), len(given["emd"]))))
    np.testing.assert_allclose(rows, given["emd"], **close)


def test_every_reference_case_is_checked(shared):
    assert sorted(path.stem for path in (shared / "reference").glob("*.npz")) == CASES


@settings(max_examples=15)
@given(seeds, st.integers(20, 200), st.booleans())
def test_agrees_with_the_plain_twin(seed, length, plateaus):
    rng = np.random.default_rng(seed)
    x, noise = rng.standard_normal(length).cumsum(), rng.standard_normal((2, length))
    x = np.round(x) if plateaus else x
    expected = plain.iceemdan(x, noise) if plain.count_extrema(x) >= 3 else x[None]
    np.testing.assert_allclose(imfcast.iceemdan(x, noise=noise), expected, rtol=0, atol=1e-8)


@given(steps)
def test_a_plateau_is_one_extremum_at_its_later_middle(moves):
    h, at, _ = kernel.scratch_for(len(moves))
    h[:] = np.cumsum(moves)
    assert at[: kernel.find_extrema(h, at)].tolist() == sorted(sum(plain.extrema(h), []))  # noqa: RUF017


@given(steps, st.sampled_from([1e-200, 1e-3, 1, 1e200]), st.sampled_from(["rising", "constant"]))
def test_rows_add_up_to_the_input_at_any_scale(moves, scale, snr):
    x = scale * np.cumsum(moves, dtype=float)
    modes = imfcast.iceemdan(x, trials=3, snr=snr)
    np.testing.assert_allclose(modes.sum(axis=0), x, rtol=0, atol=1e-10 * np.abs(x).max())


def test_a_long_series_with_sparse_and_dense_stretches_stays_finite():
    x = np.concatenate([np.random.default_rng(0).standard_normal(5000), np.sin(np.arange(15000) / 400)])
    np.testing.assert_allclose(imfcast.iceemdan(x, trials=1).sum(axis=0), x, atol=1e-9)


@pytest.mark.parametrize("x", [[5.0], [1.0, 2.0], [1, 3, 2, 4], np.full(50, 7.0), np.arange(50.0)])
def test_input_with_under_three_extrema_is_its_own_residue(x):
    np.testing.assert_array_equal(imfcast.iceemdan(x), [x])


@given(st.integers(0, 29), st.sampled_from([np.nan, np.inf, -np.inf]))
def test_a_value_that_is_not_finite_is_refused_by_position(position, value):
    x = np.sin(np.arange(30.0))
    x[position] = value
    with pytest.raises(imfcast.ImfcastError, match=f"position {position};"):
        imfcast.iceemdan(x)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": []}, "non-empty"),
        ({"x": np.ones((3, 3))}, "1-D"),
        ({"x": ["a"]}, "numbers only"),
        ({"noise": np.ones((2, 5))}, "rows of 30"),
        ({"snr": "falling"}, "rising"),
        ({"trials": 0}, "at least 1"),
        ({"max_imfs": 0}, "from 1 up"),
        ({"epsilon": -1}, "epsilon"),
        ({"trials": 10**7}, "limit"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(imfcast.ImfcastError, match=message):
        imfcast.iceemdan(**{"x": np.sin(np.arange(30.0))} | arguments)


def test_the_result_depends_on_the_seed_but_not_on_the_cores(monkeypatch):
    x = np.random.default_rng(0).standard_normal(300).cumsum()
    first = imfcast.iceemdan(x, trials=20)
    assert not np.array_equal(first[0], imfcast.iceemdan(x, trials=20, seed=1)[0])
    monkeypatch.setattr(module, "cpu_count", lambda: 7)
    np.testing.assert_array_equal(first, imfcast.iceemdan(x, trials=20))


def test_a_cap_keeps_the_fastest_imfs_and_leaves_the_rest_in_the_residue():
    x = np.random.default_rng(0).standard_normal(300).cumsum()
    whole, capped = imfcast.iceemdan(x, trials=5), imfcast.iceemdan(x, trials=5, max_imfs=2)
    np.testing.assert_allclose(capped, [*whole[:2], whole[2:].sum(axis=0)], atol=1e-12)
