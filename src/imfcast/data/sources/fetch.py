"""A code's series: from the first source that serves it, or from the store when that source is down."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from imfcast.data.assembly import assemble
from imfcast.data.calendar import BEIJING, last_closed_day
from imfcast.data.clock import known_at
from imfcast.data.instrument import Instrument
from imfcast.data.quotes import Quotes
from imfcast.data.settings import DataSettings
from imfcast.data.sources import facts
from imfcast.data.sources.baostock import Baostock
from imfcast.data.sources.source import NotOfferedError, QuotaError, Source
from imfcast.data.sources.store import Store, Stored
from imfcast.data.sources.topup import top_up
from imfcast.data.sources.tushare import Tushare, find_token
from imfcast.data.symbols import global_index
from imfcast.errors import Notice, ServiceError, SettingsError


@dataclass(frozen=True)
class _History:
    source: Source
    stored: Stored
    online: bool
    notices: tuple[Notice, ...] = ()


def sources_for(settings: DataSettings, store: Store) -> list[Source]:
    token = None if settings.source == "baostock" else find_token()
    if settings.source == "tushare" and token is None:
        raise SettingsError("data.source is tushare, but there is no token. Set TUSHARE_TOKEN.")
    sources: list[Source] = [Tushare(token, settings, store)] if token else []
    return sources if settings.source == "tushare" else [*sources, Baostock(settings, store)]


def _from_store(symbol: str, sources: list[Source], store: Store, outage: str) -> _History:
    kept = [(source, stored) for source in sources if (stored := store.read(source.title.lower(), symbol))]
    if not kept:
        raise ServiceError(f"No bars of {symbol} are stored yet. {outage}") from None
    source, stored = max(kept, key=lambda pair: pair[1].bars.index[-1])
    end, checked = stored.bars.index[-1].date(), stored.checked.astimezone(ZoneInfo(BEIJING))
    age = max((store.now.astimezone(ZoneInfo(BEIJING)).date() - end).days, 0)
    notice = Notice(
        f"{symbol}: using stored bars, which end on {end} ({age} day(s) old; last updated "
        f"{checked:%Y-%m-%d %H:%M} Beijing time). {outage}",
        f"{symbol}：数据源不可用，使用本地存储的K线，截至 {end}（{age} 天前；"
        f"上次更新于北京时间 {checked:%Y-%m-%d %H:%M}）。",
    )
    return _History(source, stored, online=False, notices=(notice,))


def _history(symbol: str, sources: list[Source], store: Store, until: date) -> _History:
    refusals: list[NotOfferedError] = []
    # A token that gets through now and then must not switch a series between vendors.
    for source in sorted(sources, key=lambda source: source.is_throttled(symbol)):
        stored = store.read(source.title.lower(), symbol)
        if stored is not None and stored.bars.index[-1].date() > until:
            return _History(source, stored, online=False)
        try:
            bars, notices = top_up(
                source, symbol, stored.bars if stored else None, _last_finished_day(symbol, store.now)
            )
        except NotOfferedError as refusal:
            refusals.append(refusal)
        except ServiceError as outage:
            return _from_store(symbol, sources, store, "\n".join(map(str, [outage, *refusals])))
        else:
            if refusals:
                notices.append(
                    Notice(
                        f"{symbol} comes from {source.title}. {refusals[0]}",
                        f"{symbol} 来自 {source.title}：另一数据源目前无法提供该代码。",
                    )
                )
            return _History(source, store.write(source.title.lower(), symbol, bars), True, tuple(notices))
    reasons = "\n".join(map(str, refusals))
    if any(isinstance(refusal, QuotaError) for refusal in refusals):
        return _from_store(symbol, sources, store, reasons)
    raise NotOfferedError(reasons)


def _last_finished_day(symbol: str, now: datetime) -> date:
    if not global_index(symbol):
        return last_closed_day(now)
    moment = np.datetime64(now.astimezone(UTC).replace(tzinfo=None))
    days = moment.astype("datetime64[D]") + np.arange(-2, 2)
    day: date = days[known_at(symbol, days) <= moment][-1].item()
    return day


def fetch(symbol: str, settings: DataSettings, root: Path, now: datetime, as_of: date | None) -> Instrument:
    store = Store(root, now)
    sources = sources_for(settings, store)
    until = min(_last_finished_day(symbol, now), pd.Timestamp(as_of).date() if as_of else date.max)
    try:
        with store.lock(symbol):
            history = _history(symbol, sources, store, until)
            name = facts.name_of(symbol, history.source if history.online else None, store)
        # A free token may not read Tushare's calendar, and baostock's is the same exchange's.
        askable = sources[sources.index(history.source) :] if history.online else []
        published = None if global_index(symbol) else facts.schedule(askable, store)
    except OSError as error:
        raise ServiceError(
            f"Cannot keep bars in {root}: {error.strerror}. Check the disk and its access."
        ) from None
    source = history.source.title.lower()
    quotes = Quotes(symbol, history.stored.bars, symbol, source, name, notices=history.notices, quoted=True)
    series = assemble(quotes, settings, now, until, published)
    end = series.bars.index[-1].date()
    missing = series.calendar.sessions_between(end, until)
    if not (missing and history.online):
        return series
    notice = Notice(
        f"{symbol} has no bar for the {missing} session(s) after {end}: it is suspended, or the bar is late.",
        f"{symbol} 在 {end} 之后的 {missing} 个交易日没有K线：可能停牌，或数据尚未发布。",
    )
    return replace(series, notices=(*series.notices, notice))
