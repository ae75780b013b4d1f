"""Tables of many symbols, in one file or in a folder that is split by symbol, by year or by day."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from imfcast.data.files.reader import read_long
from imfcast.data.instrument import PRICES
from imfcast.data.load import files_in
from imfcast.data.market.members import as_stock
from imfcast.data.quotes import EVIDENCE, Quotes
from imfcast.data.settings import DataSettings
from imfcast.errors import DataError


def table_quotes(
    path: Path, wanted: Callable[[str], bool], settings: DataSettings, skipped: Collection[Path] = ()
) -> Iterator[Quotes]:
    """Each wanted symbol's rows from all the files together. `skipped` are files of members among them."""
    tables, saved = [], []
    for file in files_in(path):
        if file.resolve() not in skipped:
            table = read_long(file, settings)
            saved.append(table.attrs["saved"])
            kept = table.columns.intersection(["symbol", "name", *PRICES, "volume", *EVIDENCE])
            tables.append(table[kept].assign(adjusted=bool(table.attrs.get("adjusted"))))
            tables[-1].attrs = {}
    if not tables:
        raise DataError(f"{path} holds members, but no bars. Give the file or folder of the bars.")
    rows = pd.concat(tables)
    codes, spelt = pd.factorize(rows.pop("symbol"))
    merged, symbols = pd.factorize(pd.Index([as_stock(symbol) for symbol in spelt]))
    order = np.lexsort((rows.index, merged[codes]))
    names = rows.pop("name").to_numpy()[order] if "name" in rows else np.full(len(rows), None)
    adjusted, stamps = rows.pop("adjusted").to_numpy()[order], rows.index[order]
    files = np.repeat(np.arange(len(tables)), [len(table) for table in tables])[order]
    values = rows.to_numpy(float)[order]
    bounds = np.searchsorted(merged[codes][order], np.arange(len(symbols) + 1))
    for symbol, first, stop in zip(symbols, bounds, bounds[1:], strict=False):
        if wanted(symbol):
            own, name = values[first:stop], names[stop - 1]
            present = ~np.isnan(own).all(axis=0) | (rows.columns == "close")
            frame = pd.DataFrame(own[:, present], stamps[first:stop], rows.columns[present])
            name = name if isinstance(name, str) and name else None
            is_adjusted = bool(adjusted[first:stop].all())
            yield Quotes(
                symbol, frame, symbol, "file", name, adjusted=is_adjusted, saved=saved[files[stop - 1]]
            )
