"""The one way from quotes, wherever they came from, to a series."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import pandas as pd

from imfcast.data import cleaning
from imfcast.data.actions import adjust
from imfcast.data.calendar import Schedule, calendar_for
from imfcast.data.instrument import Instrument
from imfcast.data.quotes import EVIDENCE, PRICES, Quotes
from imfcast.errors import DataError


class NoBarsError(DataError):
    """Nothing was traded, or nothing by the date asked for."""


def _until(quotes: Quotes, as_of: date) -> Quotes:
    end = pd.Timestamp(as_of).normalize() + pd.Timedelta(days=1)
    rows = quotes.rows[quotes.rows.index < end]
    if rows.empty:
        raise NoBarsError(
            f"{quotes.label} has no bars by {as_of:%Y-%m-%d}: it starts on "
            f"{quotes.rows.index.min():%Y-%m-%d}. Choose a later date."
        )
    factors = None if quotes.factors is None else quotes.factors[quotes.factors.index < end]
    return replace(quotes, rows=rows, factors=factors)


def assemble(
    quotes: Quotes, holidays: Sequence[date], as_of: date | None, published: Schedule | None = None
) -> Instrument:
    """Cut at `as_of` first, so that nothing later bears on the cleaning, the factors or the calendar."""
    if as_of is not None:
        quotes = _until(quotes, as_of)
    label = quotes.label
    rows, unclosed = cleaning.with_a_close(quotes.rows, label)
    rows = cleaning.one_row_a_day(rows, label)
    cleaning.require_daily(rows.index, label)
    rows = cleaning.traded(rows)
    if rows.empty:
        raise NoBarsError(f"{label} has no day with a closing price. Export it again.")
    rows, subtracted = cleaning.after_negative_prices(rows, label)
    rows, repaired = cleaning.whole_bars(rows, label)
    rows, no_volume = cleaning.with_usable_volume(rows, label)
    adjustment = adjust(rows, replace(quotes, adjusted=quotes.adjusted or bool(subtracted)))

    core = [column for column in (*PRICES, "volume") if column in rows]
    others = rows.drop(columns=[*core, *EVIDENCE], errors="ignore").dropna(axis=1, how="all")
    bars = pd.concat(
        [rows[core].assign(factor=adjustment.factor, bridged=adjustment.bridged), others], axis=1
    )
    notices = (*quotes.notices, *unclosed, *subtracted, *repaired, *no_volume, *adjustment.notices)
    # Plain values only: pandas writes these into Parquet files as JSON.
    bars.attrs = {"symbol": quotes.symbol, "name": quotes.name, "unchecked": adjustment.unchecked}
    calendar = calendar_for(quotes.symbol, bars.index.to_numpy("datetime64[D]"), holidays, published)
    return Instrument(
        quotes.symbol, bars, calendar, quotes.name, quotes.source, notices, adjustment.unchecked
    )
