import os
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imfcast.errors import SettingsError
from imfcast.models.network import Network
from imfcast.workspace.cache import Cache
from imfcast.workspace.files import atomic, safe_name
from imfcast.workspace.outputs import write_table
from imfcast.workspace.records import fingerprint

NETWORK = Network("gru", {"w": np.arange(600.0).reshape(2, 300)}, np.array([np.nan]), np.empty(0))


def test_a_fingerprint_follows_the_content():
    frame = pd.DataFrame({"a": [1.0, 2.0]})
    first = fingerprint(frame, np.zeros(4))
    assert fingerprint(frame.copy(), np.zeros(4)) == first
    others = [(frame + 1e-12, np.zeros(4)), (frame.set_axis([5, 6]), np.zeros(4)), (frame, np.zeros((2, 2)))]
    assert first not in [fingerprint(*inputs) for inputs in others]


@given(st.floats(0, 0.999), st.integers(0, 8))
def test_a_file_that_is_cut_short_or_has_a_bit_flipped_is_a_miss(tmp_path_factory, where, bit):
    cache = Cache(tmp_path_factory.mktemp("cache"))
    path = cache.root / "stage.parquet"
    cache.save(path, NETWORK)
    np.testing.assert_equal(vars(cache.load(path)), vars(NETWORK))
    data = path.read_bytes()
    at = int(where * len(data))
    path.write_bytes(data[:at] if bit == 8 else data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :])
    assert cache.load(path) is None


def test_trimming_drops_what_was_used_least_recently(tmp_path):
    cache = Cache(tmp_path)
    paths = [tmp_path / f"{number}.parquet" for number in range(3)]
    for age, path in enumerate(paths):
        cache.save(path, NETWORK)
        os.utime(path, (age, age))
    cache.load(paths[0])
    cache.trim(2 * paths[0].stat().st_size, now=0)
    assert [path.exists() for path in paths] == [True, False, True]


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


@given(st.text(), st.text())
def test_any_text_gets_a_file_name_of_its_own_that_windows_accepts(text, other):
    assert re.fullmatch(r'[^<>:"/\\|?*\x00-\x1f.][^<>:"/\\|?*\x00-\x1f]*', safe_name(text))
    assert (safe_name(text) == safe_name(other)) == (text == other)


def test_a_file_that_excel_holds_open_gets_its_remedy(tmp_path, monkeypatch):
    def locked(*_):
        raise PermissionError(13, "Permission denied")  # as Windows answers

    monkeypatch.setattr(type(tmp_path), "replace", locked)
    with pytest.raises(SettingsError, match="Close it in Excel"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())
