"""What an analyst reads first: what needs attention, and then a line for each symbol."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from imfcast.analysis.holdings import BookRisk
from imfcast.data.limits import limit_prices, ticks_per_unit
from imfcast.data.load import SAMPLE
from imfcast.data.symbols import is_code
from imfcast.errors import Notice
from imfcast.operations import flags
from imfcast.operations.books import latest_book
from imfcast.operations.flags import Flag, Kind
from imfcast.operations.kept_bars import kept
from imfcast.operations.lists import Listed, latest_list
from imfcast.operations.record import Record
from imfcast.operations.schedule import MORNING
from imfcast.operations.status import Status, Watched, read_status

Row = Any  # one of the record's, from `itertuples`
_RISK_JUMP = 0.25
_SPLIT = 1.1  # a smaller step of the factor is a dividend
_NEWS_FOR = timedelta(days=14)  # after which a symbol that has gone is only tagged
_LONG_WEEKEND = timedelta(days=3)
_MAINLAND_DAY_ENDS = 7.0  # hours, UTC


@dataclass(frozen=True)
class Line:
    symbol: str
    name: str | None
    closes: pd.Series  # by date, in the terms of the last, so that a split is no cliff
    move: float  # of the last close
    outcome: Row | None  # the forecast that was made for the last bar's day
    coming: Row | None  # the forecast of the next session that is not over
    risk: float  # the change in the width of the next day's 80% band since the forecast before
    flags: tuple[Flag, ...] = ()
    morning: Row | None = None  # this morning's forecast of that session: of its open, if it has one
    rank: Row | None = None  # its row in the current list

    @property
    def day(self) -> pd.Timestamp:
        return self.closes.index[-1]

    @property
    def close(self) -> float:
        return float(self.closes.iloc[-1])

    @property
    def place(self) -> Notice | None:
        """Where the last bar fell in the 80% band that was forecast for it."""
        if self.outcome is None:
            return None
        side = _side(self.outcome, 80)
        return [Notice("inside", "区间内"), Notice("above", "高于区间"), Notice("below", "低于区间")][side]


@dataclass(frozen=True)
class Digest:
    attention: list[Notice] = field(default_factory=list)  # the most urgent first
    lines: list[Line] = field(default_factory=list)  # likewise
    listed: Listed | None = None  # the ranking, until its session is over
    book: BookRisk | None = None  # the same of the holdings


def read_digest(
    record: Record,
    now: datetime,
    watchlist: Sequence[str] = (),
    symbols: Sequence[str] = (),
    status: Status | None = None,
) -> Digest:
    """Of these symbols, or of all. Without a `watchlist` or a `status`, they are the last evening's."""
    rows, status = record.recent(), status or read_status(record)
    status = replace(status, watchlist=tuple(watchlist) or status.watchlist)
    if symbols:
        rows = rows[rows["symbol"].isin(symbols)]
        own = {name for s in symbols for name in (s, *_sources(status.symbols.get(s)))}
        status = replace(status, failures={k: text for k, text in status.failures.items() if k in own})
    bars = {symbol: found.table for symbol in rows["symbol"].unique() if (found := kept(record, symbol))}
    corrected = record.corrected_bars()
    if status.checked:
        corrected = corrected[corrected["noticed"] > status.checked - timedelta(hours=12)]
    digest = digest_of(
        rows, now, bars, status, dict(zip(corrected["symbol"], corrected["date"], strict=True))
    )
    if (listed := latest_list(record)) and not is_over(listed.date, None, now):
        places = {row.symbol: row for row in listed.table.itertuples()}
        lines = [replace(line, rank=places.get(line.symbol)) for line in digest.lines]
        digest = replace(digest, lines=lines, listed=listed)
    elif listed and not symbols and status.universe:
        old = Notice(
            f"The ranking of {listed.universe} is out of date: its last list is of {listed.origin:%Y-%m-%d}.",
            f"{listed.universe} 的排名已过期：最后一期为 {listed.origin:%Y-%m-%d}。",
        )
        digest = replace(digest, attention=[old, *digest.attention])
    if not symbols and (assessed := latest_book(record)) and not is_over(assessed.date, None, now):
        digest = replace(digest, attention=[*digest.attention, *assessed.book.notices], book=assessed.book)
    return digest


def digest_of(
    rows: pd.DataFrame,
    now: datetime | None = None,
    bars: Mapping[str, pd.DataFrame] = {},
    status: Status | None = None,
    corrected: Mapping[str, pd.Timestamp] = {},
) -> Digest:
    """`rows` are the record's. `corrected` has, by symbol, the day of a bar that has just been corrected."""
    status, by_symbol = status or Status(), defaultdict(list)
    for row in rows.sort_values(["origin", "issued", "step"]).itertuples(index=False):
        by_symbol[row.symbol].append(row)
    lines = []
    for symbol, own in sorted(by_symbol.items()):
        line = _line(own, bars.get(symbol), status.symbols.get(symbol), now)
        found = [*_troubles(line, status, now), *_events(line, bars.get(symbol))]
        if symbol in corrected:
            found.append(Flag(flags.CORRECTED, f"{corrected[symbol]:%m-%d}"))
        lines.append(replace(line, flags=tuple(sorted(found, key=lambda flag: flag.urgency))))
    lines.sort(key=lambda line: line.flags[0].urgency if line.flags else flags.UNFLAGGED)
    gone = [line.symbol for line in lines if any(flag.kind is flags.MISSING for flag in line.flags)]
    missing = {source for symbol in gone for source in _sources(status.symbols.get(symbol))}
    failures = {subject: text for subject, text in status.failures.items() if subject not in missing}
    flagged = [(line.symbol, flag) for line in lines for flag in line.flags]
    return Digest([*flags.failure_sentences(failures), *flags.sentences(flagged), *_holiday(lines)], lines)


def is_over(day: pd.Timestamp, watched: Watched | None, now: datetime | None) -> bool:
    ends = timedelta(hours=watched.day_ends if watched else _MAINLAND_DAY_ENDS)
    return now is not None and bool(day.tz_localize("UTC") + ends <= now)


def _line(rows: list[Row], bars: pd.DataFrame | None, watched: Watched | None, now: datetime | None) -> Line:
    """`rows` are one symbol's, in the order of their issue."""
    mornings = [row for row in rows if row.model.endswith(MORNING) and row.step == 1]
    rows = [row for row in rows if not row.model.endswith(MORNING)] or rows
    standing = [row for row in rows if pd.isna(getattr(row, "superseded", None))]
    rows = standing or rows
    newest = rows[-1]
    targets = {row.target for row in rows if (row.origin, row.model) == (newest.origin, newest.model)}
    rows = [row for row in rows if row.target == min(targets)]  # the close, where it is forecast
    next_days = {row.origin: row for row in rows if row.step == 1}
    if bars is None:  # published before the record kept any
        closes = pd.Series({origin: row.reference for origin, row in next_days.items()})
    else:
        closes = bars["close"] * (bars["factor"] / bars["factor"].iloc[-1])
    day, widths = closes.index[-1], [math.log(row.hi80 / row.lo80) for row in list(next_days.values())[-2:]]
    told = [row for row in rows if getattr(row, "actual_date", row.date) == day and row.actual > 0]
    latest = (row for row in rows if standing and (row.origin, row.model) == (newest.origin, newest.model))
    current = (row for row in mornings if row.origin == day and not is_over(row.date, watched, now))
    return Line(
        newest.symbol,
        watched.name if watched else None,
        closes,
        closes.iloc[-1] / closes.iloc[-2] - 1 if bars is not None else math.nan,
        told[-1] if told else None,
        next((row for row in latest if row.date > day and not is_over(row.date, watched, now)), None),
        widths[1] / widths[0] - 1 if len(widths) == 2 and newest.origin == day else math.nan,
        morning=max(current, key=lambda row: (row.issued, row.target == "open"), default=None),
    )


def _sources(watched: Watched | None) -> tuple[str, ...]:
    return (watched.spec, watched.entry) if watched else ()


def _troubles(line: Line, status: Status, now: datetime | None) -> Iterator[Flag]:
    """Why the symbol has no fresh forecast, if it has none."""
    watched, since = status.symbols.get(line.symbol), f"{line.day:%Y-%m-%d}"
    is_news = now is None or now - line.day.tz_localize("UTC") < _NEWS_FOR
    is_file = watched and not is_code(watched.spec) and not watched.spec.startswith(SAMPLE)
    if line.symbol in status.held_back:
        yield Flag(flags.HELD_BACK)
    elif watched and watched.entry not in status.watchlist:
        yield Flag(flags.LEFT, is_news=is_news)
    elif watched and is_file and not os.path.exists(watched.spec):  # noqa: PTH110  # it takes any text
        # Taking a file out of a watched folder is also how a symbol leaves.
        yield Flag(flags.MISSING, os.path.basename(watched.spec), is_news or watched.spec == watched.entry)  # noqa: PTH119
    elif status.failures.keys() & {line.symbol, *_sources(watched)}:
        yield Flag(flags.FAILED)
    elif watched and watched.behind:
        yield Flag(flags.STALLED, since)
    elif status.checked and not watched and not status.failures:
        yield Flag(flags.LEFT, is_news=is_news)
    elif line.coming is None:
        yield Flag(flags.EXPIRED, since)


def _events(line: Line, bars: pd.DataFrame | None) -> Iterator[Flag]:
    """What happened on the last bar's day."""
    day, move = f"{line.day:%m-%d}", f"{line.move:+.1%}"
    if bars is not None:
        step = bars["factor"].iloc[-1] / bars["factor"].iloc[-2]
        if bars["bridged"].iloc[-1] or not 1 / _SPLIT < step < _SPLIT:
            yield Flag(flags.SPLIT, f"{day}, 1 -> {step:.3g}")
        if limit := _limit_reached(line, bars["close"].iloc[-2], step):
            yield Flag(limit, f"{day}, {move}")
            return
    if line.outcome is not None and (side := _side(line.outcome, 95)):
        yield Flag(
            flags.ABOVE if side > 0 else flags.BELOW,
            f"{line.outcome.actual / line.outcome.reference - 1:+.1%}",
        )
    if line.risk > _RISK_JUMP:
        yield Flag(flags.RISKIER, f"{line.risk:+.0%}")


def _limit_reached(line: Line, previous: float, step: float) -> Kind | None:
    ticks = ticks_per_unit(line.symbol)
    if step != 1:  # the exchange rounds the ex-rights close, and starts from that
        previous = round(previous / step * ticks) / ticks
    limits = limit_prices(line.symbol, np.array([previous]), np.array([[line.day]], "datetime64[D]"))
    for kind, limit in zip((flags.LIMIT_DOWN, flags.LIMIT_UP), limits[0, 0] * ticks, strict=True):
        # A limit between ticks comes from an adjusted close, whose rounding is not known.
        is_exact = np.isclose(limit, np.round(limit), rtol=0, atol=1e-6)
        if abs(line.close * ticks - limit) < (0.5 if is_exact else 1.01):
            return kind
    return None


def _side(row: Row, band: int) -> int:
    """-1 below the band, 0 in it, and 1 above. One that ends on a limit price holds that price."""
    low, high = getattr(row, f"lo{band}") * (1 - 1e-9), getattr(row, f"hi{band}") * (1 + 1e-9)
    return int(row.actual > high) - int(row.actual < low)


def _holiday(lines: Sequence[Line]) -> list[Notice]:
    rows = [line.coming for line in lines if line.coming and line.coming.step == 1]
    days = sorted({f"{row.date:%Y-%m-%d}" for row in rows if row.date - row.origin > _LONG_WEEKEND})
    return [
        Notice(f"A holiday comes first: the next session is on {day}.", f"假期休市，下一个交易日为 {day}。")
        for day in days
    ]
