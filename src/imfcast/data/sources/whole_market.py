"""Many stocks' bars from the data source: a call for each stock at first, and then one for each day."""

from collections.abc import Callable, Collection, Iterator
from datetime import date, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from imfcast.data.calendar import BEIJING, packaged
from imfcast.data.quotes import Quotes
from imfcast.data.settings import DataSettings
from imfcast.data.sources.fetch import sources_for
from imfcast.data.sources.source import COLUMNS, NotOfferedError, Source, UnknownCodeError
from imfcast.data.sources.store import Download, Store
from imfcast.data.symbols import MAINLAND
from imfcast.errors import Notice, ServiceError

_SHOWN_EVERY = 20
_SAVED_EVERY = 200  # stocks; an error or Ctrl-C saves too, and only a kill loses up to this many


def market_quotes(
    symbols: Collection[str], settings: DataSettings, download: Download
) -> tuple[list[Quotes], list[Notice]]:
    """Those of the stocks that the source has bars for. All come from one source, whose store is kept."""
    store, since = download.store, download.since
    sources, failures = sources_for(settings, store), []
    with store.lock("market"):
        for source in sorted(sources, key=lambda source: not _Market.is_begun(source, store)):
            market, notices = _Market(source, store, download.progress), []
            try:
                market.download(symbols, since, download.until)
            except (NotOfferedError, ServiceError) as error:
                failures.append(str(error))
                if not market.covers:
                    continue
                held = sum(market.has(symbol, since) for symbol in symbols)
                if held < len(symbols):
                    raise ServiceError(
                        f"{error} {held:,} of {len(symbols):,} stocks are stored, and the next run goes on from there."
                    ) from None
                end = min(market.covers[symbol][1] for symbol in symbols)
                notices.append(
                    Notice(
                        f"Using the market's stored bars, which end on {end}. {error}",
                        f"数据源不可用，使用本地存储的全市场K线，截至 {end}。",
                    )
                )
            finally:
                market.save()
            return list(market.quotes(symbols, since)), notices
    raise ServiceError(f"No bars of the market are stored yet. {' '.join(failures)}")


@lru_cache(maxsize=64)
def _sessions(after: str, until: date) -> list[date]:
    calendar = packaged(MAINLAND)
    count = calendar.sessions_between(date.fromisoformat(after), until)
    return list(calendar.next_sessions(np.array([after], "datetime64[D]"), count)[0][0].tolist())


class _Market:
    """One source's stored bars. `covers` has each stock's first and last day for which nothing is missing."""

    def __init__(self, source: Source, store: Store, progress: Callable[[str], None]) -> None:
        self._source, self._store, self._progress = source, store, progress
        stored, self.covers = store.read_table("market", source.title.lower())
        self._parts = [] if stored is None else [stored]
        self._changed, self._today = False, store.now.astimezone(ZoneInfo(BEIJING)).date()

    @staticmethod
    def is_begun(source: Source, store: Store) -> bool:
        return store.path("market", source.title.lower(), ".parquet").is_file()

    def has(self, symbol: str, since: date) -> bool:
        return symbol in self.covers and self.covers[symbol][0] <= str(since)

    def download(self, symbols: Collection[str], since: date, until: date) -> None:
        held = [symbol for symbol in symbols if self.has(symbol, since)]
        new = sorted(set(symbols) - set(held))
        # The few stocks that are furthest behind may be cheaper to ask for alone.
        held.sort(key=lambda symbol: self.covers[symbol][1])
        calls = [alone + len(_sessions(self.covers[symbol][1], until)) for alone, symbol in enumerate(held)]
        alone = int(np.argmin([*calls, len(held)]))
        new, held = new + held[:alone], held[alone:]
        for count, symbol in enumerate(new):
            if count % _SHOWN_EVERY == 0:
                self._progress(f"Downloading from {self._source.title}: {count:,} of {len(new):,} stocks")
            if count % _SAVED_EVERY == 0:
                self.save()
            self._add_stock(symbol, since, until)
        days = _sessions(self.covers[held[0]][1], until) if held else []
        # A run that is repeated on one evening asks again, in case a bar was corrected.
        again = held and not days and self.covers[held[0]][1] == str(until) and until == self._today
        # Stocks that are stored for another universe get the days too, unless that would leave a gap.
        start = self.covers[held[0]][1] if held else ""
        served = [symbol for symbol, (_, last) in self.covers.items() if last >= start]
        for day in [until] if again else days:
            self._progress(f"Downloading from {self._source.title}: the market on {day}")
            self._add_day(day, served)

    def _add_stock(self, symbol: str, since: date, until: date) -> None:
        first = date.fromisoformat(self.covers[symbol][1]) if self.has(symbol, since) else since
        try:
            bars = self._source.bars(symbol, first, until)
        except UnknownCodeError:
            bars = pd.DataFrame(columns=COLUMNS)
        if len(bars):
            self._parts.append(bars.assign(symbol=symbol))
        # The last day's bar may be yet to come.
        through = until if len(bars) and bars.index[-1].date() == until else until - timedelta(days=1)
        start = self.covers[symbol][0] if self.has(symbol, since) else str(since)
        self.covers[symbol] = [start, str(through)]
        self._changed = True

    def _add_day(self, day: date, symbols: list[str]) -> None:
        bars = self._source.market(day)
        if bars.empty:
            return  # not published yet, or a closure, which the next day's bars will show
        bars, stored = bars[bars["symbol"].isin(symbols)], self._table().index if day == self._today else None
        # Tonight's bars may be appearing still. If many are missing, the day is asked for again.
        before = np.empty(0) if stored is None else stored[stored < pd.Timestamp(day)].to_numpy()
        if not len(before) or len(bars) >= 0.9 * np.sum(before == before.max()):
            for symbol in symbols:
                self.covers[symbol][1] = max(self.covers[symbol][1], str(day))
        self._parts.append(bars)
        self._changed = True

    def _table(self) -> pd.DataFrame:
        if len(self._parts) > 1:
            table = pd.concat(self._parts).reset_index().drop_duplicates(["symbol", "date"], keep="last")
            self._parts = [table.set_index("date")]
        if not self._parts:
            return pd.DataFrame(columns=["symbol", *COLUMNS], index=pd.DatetimeIndex([]))
        return self._parts[0]

    def save(self) -> None:
        if self._changed:
            self._store.write_table("market", self._source.title.lower(), self._table(), self.covers)
            self._changed = False

    def quotes(self, symbols: Collection[str], since: date) -> Iterator[Quotes]:
        table = self._table()
        table = table[table["symbol"].isin(list(symbols)) & (table.index >= pd.Timestamp(since))]
        for symbol, rows in table[COLUMNS].groupby(table["symbol"].to_numpy()):
            yield Quotes(symbol, rows, symbol, self._source.title.lower(), quoted=True)
