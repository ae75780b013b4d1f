"""The one reader of files and DataFrames: quotes for each symbol in them, or one dated number."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from imfcast.data.cleaning import one_row_a_day
from imfcast.data.files import identity, sizes
from imfcast.data.files.columns import plain, venue_by_header
from imfcast.data.files.headerless import named_by_values
from imfcast.data.files.sheet import SUFFIXES, Sheet, read_sheet
from imfcast.data.files.table import find_columns, listed, missing_column, read_rows
from imfcast.data.instrument import PRICES
from imfcast.data.quotes import Quotes
from imfcast.data.settings import DataSettings
from imfcast.data.symbols import is_ambiguous, is_mainland, is_ticker
from imfcast.errors import DataError, Notice

FACTOR_MARK = ".adj_factor"
NAMELESS = "series"


def _read(path: Path, settings: DataSettings, limits: sizes.Limits = sizes.SERIES) -> Sheet:
    sheet = read_sheet(path, settings.columns, limits)
    return sheet if any(sheet.names) else named_by_values(sheet, settings)


def _saved(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)


def _factor_file(path: Path) -> Path | None:
    beside = (path.with_name(f"{path.stem}{FACTOR_MARK}{suffix}") for suffix in SUFFIXES)
    return next((candidate for candidate in beside if candidate.is_file()), None)


def read_file(path: Path, symbol: str | None, settings: DataSettings) -> list[Quotes]:
    found = _with_factor_file(path, _read(path, settings), symbol, settings)
    return [replace(quotes, saved=_saved(path)) for quotes in found]


def _with_factor_file(path: Path, sheet: Sheet, symbol: str | None, settings: DataSettings) -> list[Quotes]:
    found = read_quotes(sheet, symbol, settings, stem=path.stem, source="file")
    factor_file = _factor_file(path)
    if factor_file is None:
        return found
    factors = _numbers_by_date(factor_file, None, settings, prefer="factor")
    if not (factors["value"].dropna() > 0).all():
        raise DataError(
            f"{factor_file.name} has a factor that is not positive. Correct it, or leave it empty."
        )
    held = read_quotes(sheet, None, settings, stem=path.stem, source="file") if symbol else found
    if "symbol" not in factors and len(held) > 1:
        raise DataError(f"{factor_file.name} must say which symbol each factor is for. Add a symbol column.")
    return [replace(quotes, factors=_factors_of(quotes, factors, factor_file.name)) for quotes in found]


def _factors_of(quotes: Quotes, factors: pd.DataFrame, label: str) -> pd.Series:
    if "symbol" in factors and (quotes.identified or factors["symbol"].nunique() > 1):
        stated = factors["symbol"].unique()
        own = [text for text in stated if identity.same(identity.from_cell(text), quotes.symbol)]
        factors = factors[factors["symbol"].isin(own)]
    return one_row_a_day(factors[["value"]].dropna(), label)["value"]


def read_number(path: Path, column: str | None, settings: DataSettings) -> pd.Series:
    rows = _numbers_by_date(path, column, settings, prefer="close")
    values = one_row_a_day(rows[["value"]].dropna(), path.name)["value"]
    if values.empty:
        raise DataError(f"{path.name} has no values in the column {rows.attrs['column']}. Choose another.")
    values.attrs = {}
    return values.rename(rows.attrs["column"])


def _numbers_by_date(path: Path, column: str | None, settings: DataSettings, prefer: str) -> pd.DataFrame:
    """A file's `column`, else its column of the role `prefer`, else its only numbers, as "value"."""
    sheet = _read(path, settings)
    found = find_columns(sheet, settings)
    columns: dict[str, int] = {role: found[role] for role in ("date", "symbol") if role in found}
    if column is not None:
        choices = [at for at, name in enumerate(sheet.names) if plain(name) == plain(column)]
        choices = choices or ([found[column]] if column in found else [])
        if not choices:
            raise DataError(f"{sheet.label} has no column {column}. Choose one of: {listed(sheet.names)}.")
    elif prefer in found:
        choices = [found[prefer]]
    else:
        choices = [at for at in range(len(sheet.names)) if at not in columns.values()]
        if len(choices) > 1:
            numeric = read_rows(sheet, columns, None, settings).columns
            choices = [at for at in choices if sheet.names[at] in numeric]
    if len(choices) != 1:
        raise DataError(
            f"{sheet.label} must have one column of numbers, or be told which of: {listed(sheet.names)}."
        )
    rows = read_rows(sheet, {**columns, "value": choices[0]}, "value", settings)
    rows.attrs = {"column": sheet.names[choices[0]]}
    return rows


def _side_by_side(sheet: Sheet) -> Iterator[tuple[str, Sheet]]:
    """A sheet for each ticker that heads some of the columns."""
    for ticker in dict.fromkeys(filter(None, sheet.tickers or ())):
        own = [at for at, head in enumerate(sheet.tickers or ()) if head in ("", ticker)]
        cells = sheet.cells[own].set_axis(range(len(own)), axis=1)
        yield ticker, replace(sheet, names=[sheet.names[at] for at in own], cells=cells)


def _bar_columns(sheet: Sheet, settings: DataSettings) -> tuple[dict[str, int], bool]:
    """The columns by role, and whether the prices are named as adjusted ones."""
    columns = find_columns(sheet, settings)
    adjusted = "close" not in columns and "adj_close" in columns
    if adjusted:
        columns |= {role: columns.pop(f"adj_{role}") for role in PRICES if f"adj_{role}" in columns}
    if "close" not in columns:
        raise missing_column(sheet, "close")
    return columns, adjusted


def _unmatched_names(sheet: Sheet, settings: DataSettings) -> tuple[Notice, ...]:
    present = set(map(plain, sheet.names))
    return tuple(
        Notice(
            f"{sheet.label} has no column {name} (data.columns.{role}), so the usual names apply.",
            f"{sheet.label} 没有 {name} 列（data.columns.{role}），已按常用列名读取。",
        )
        for role, name in settings.columns.items()
        if plain(name) not in present
    )


def _symbols(stated: pd.Series) -> pd.Series:
    positions, texts = pd.factorize(stated)
    symbols = pd.Series([identity.from_cell(text) or None for text in texts], dtype="str").take(positions)
    # A merged cell states the symbol on the first of its rows only.
    return (symbols.ffill().bfill().fillna("") if symbols.hasnans else symbols).set_axis(stated.index)


def read_long(path: Path, settings: DataSettings) -> pd.DataFrame:
    """A market's file as one frame by timestamp, with each row's `symbol`, and `name` if it has them.

    `attrs` says whether the prices are declared to be `adjusted`, and when the file was `saved`.
    """
    sheet = _read(path, settings, sizes.MARKET)
    columns, adjusted = _bar_columns(sheet, settings) if not sheet.tickers else ({}, False)
    if "symbol" in columns and not _factor_file(path):
        rows = read_rows(sheet, columns, "close", settings)
        rows["symbol"] = _symbols(rows["symbol"])
        venue = venue_by_header(sheet.names[columns["symbol"]])
        for bare in filter(is_ambiguous, rows["symbol"].unique()):
            own = (rows["symbol"] == bare).to_numpy()
            name = rows["name"][own].iloc[-1] if "name" in rows else None
            rows.loc[own, "symbol"] = identity.settle(bare, path.stem, name, venue)
        adjusted = adjusted or identity.says_adjusted(f"{sheet.title} {path.stem}")
    else:
        found = _with_factor_file(path, sheet, None, settings)
        rows = pd.concat([_long(quotes) for quotes in found])
        adjusted = any(quotes.adjusted for quotes in found)
    rows.attrs = {"adjusted": adjusted, "saved": _saved(path)}
    return rows


def _long(quotes: Quotes) -> pd.DataFrame:
    rows = quotes.rows.assign(symbol=quotes.symbol, **({"name": quotes.name} if quotes.name else {}))
    return rows if quotes.factors is None else rows.assign(factor=quotes.factors_on(rows.index))


def _by_symbol(sheet: Sheet, settings: DataSettings, stem: str, source: str) -> Iterator[Quotes]:
    """Quotes under the symbol that the contents state, or under "" where they state none."""
    for ticker, part in list(_side_by_side(sheet)) or [("", sheet)]:
        columns, adjusted = _bar_columns(part, settings)
        rows = read_rows(part, columns, "close", settings)
        symbols = _symbols(rows.pop("symbol") if "symbol" in rows else pd.Series(ticker, index=rows.index))
        venue = venue_by_header(part.names[columns["symbol"]]) if "symbol" in columns else None
        for symbol, own in rows.groupby(symbols.to_numpy(), sort=False):
            names = own["name"].sort_index().tolist() if "name" in own else []
            name = next(filter(None, reversed(names)), identity.name_in(sheet.title))
            yield Quotes(
                identity.settle(symbol, stem, name, venue),
                own.drop(columns="name", errors="ignore"),
                sheet.label,
                source,
                name,
                adjusted=adjusted or identity.says_adjusted(f"{sheet.title} {stem}"),
                notices=_unmatched_names(part, settings),
            )


def read_quotes(
    sheet: Sheet, symbol: str | None, settings: DataSettings, *, stem: str, source: str
) -> list[Quotes]:
    """`symbol` names a sheet that states none, and picks from one that states several."""
    wanted = identity.tidy_symbol(symbol) if symbol else None
    found = list(_by_symbol(sheet, settings, stem, source))
    if len(found) > 1:
        found = [replace(quotes, label=f"{quotes.symbol} in {sheet.label}") for quotes in found]
    if wanted and (len(found) > 1 or (is_mainland(wanted) and is_mainland(found[0].symbol))):
        held = [quotes.symbol for quotes in found]
        found = [quotes for quotes in found if identity.same(quotes.symbol, wanted)]
        if len(found) != 1:
            raise DataError(
                f"{sheet.label} holds {listed(held)}. Give one of these as the symbol, not {symbol}."
            )
    return [_named(quotes, wanted, sheet, stem) for quotes in found]


def _named(quotes: Quotes, wanted: str | None, sheet: Sheet, stem: str) -> Quotes:
    # Bars that imfcast gave out remember their symbol, and whether it was only a file's name.
    earlier = sheet.attrs.get("symbol") if isinstance(sheet.attrs.get("symbol"), str) else None
    hinted = identity.from_names(sheet.title, stem)
    hinted = hinted and identity.settle(hinted, stem, quotes.name, None)
    implied = quotes.symbol or identity.fuller(hinted, earlier)
    symbol = identity.fuller(wanted, implied) or stem or NAMELESS
    identified = bool(wanted or implied) and is_ticker(symbol)
    if "bridged" in quotes.rows:
        unchecked = sheet.attrs.get("unchecked", quotes.rows.get("factor", pd.Series()).nunique() == 1)
        identified = identified and not (unchecked and symbol == earlier)
        quotes = replace(quotes, checked=not unchecked, adjusted=quotes.adjusted or "adjusted" in sheet.attrs)
    label = quotes.label if stem else symbol
    return replace(
        quotes, symbol=symbol, identified=identified, label=label, name=quotes.name or sheet.attrs.get("name")
    )
