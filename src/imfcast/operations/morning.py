"""The morning's run: a model of its own, which waits for the night's bars and is live only before the call auction."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np

from imfcast.data.clock import known_at, sessions_behind
from imfcast.data.instrument import Instrument
from imfcast.data.load import load
from imfcast.data.symbols import is_code, parse_code
from imfcast.errors import DataError, ImfcastError, Notice
from imfcast.operations.evening import Evening
from imfcast.operations.watchlist import Due
from imfcast.panel.morning import UNTRADABLE, awaited, deadline
from imfcast.pipeline.plan import Exogenous, last_day
from imfcast.settings.run import Settings
from imfcast.workspace.home import Workspace

_SHANGHAI = "000001.SH"


def has_overnight_extra(settings: Settings, workspace: Workspace, now: datetime) -> bool:
    """Whether the model reads a series that closes after Shanghai. A file that cannot be read yet may be one."""
    today = np.array([now.date()], "datetime64[D]")
    for spec in (extra.series for extra in settings.recipe().extras if extra.series):
        symbol = parse_code(spec) or spec
        if not is_code(spec):
            with suppress(ImfcastError):
                symbol = load(spec, settings.data.for_extras, store=workspace.bars, now=now)[0].symbol
        if known_at(symbol, today) > known_at(_SHANGHAI, today):
            return True
    return False


def ready(work: Sequence[Due], exogenous: Exogenous, evening: Evening, now: datetime) -> list[Due]:
    """The work whose night is known. Its bands assume that, so without it nothing is published."""
    found = []
    for due in work:
        series = due.series[0]
        overnight = [
            (e, other) for e in due.plan.recipe.extras if isinstance(other := exogenous[e], Instrument)
        ]
        missing = [(extra.name, day) for extra, other in overnight if (day := awaited(series, other, extra))]
        if not overnight:
            evening.notices.append(_no_extras(series.symbol, due.plan.recipe.model))
        elif missing:
            _wait(series, *missing[0], evening, now)
        else:
            evening.notices.append(UNTRADABLE)
            found.append(due)
    return found


def _wait(series: Instrument, extra: str, missing: date, evening: Evening, now: datetime) -> None:
    calendar = series.calendar
    session = calendar.session_after(last_day(series))
    until = deadline(calendar, session)
    if now.astimezone(ZoneInfo(calendar.timezone)).date() < session:
        evening.notices.append(
            Notice(f"The next morning forecast is due on {session}.", f"下一次早间预测在 {session}。")
        )
    elif now < until:
        evening.waiting_until = until
        evening.notices.append(
            Notice(
                f"Waiting until {until:%H:%M} for the extra {extra}'s bar of {missing}.",
                f"正在等待附加输入 {extra} 在 {missing} 的K线，最迟等到 {until:%H:%M}。",
            )
        )
    elif not sessions_behind(series, now):
        evening.failures["The morning"] = DataError(
            Notice(
                f"The extra {extra} had no bar of {missing} by {until:%H:%M}, so nothing is published. Check its file.",
                f"附加输入 {extra} 到 {until:%H:%M} 仍没有 {missing} 的K线，因此未发布早间预测。请检查其文件。",
            )
        )


def _no_extras(symbol: str, model: str) -> Notice:
    return Notice(
        f"{symbol} has no morning forecast: its model, {model}, reads no extra series.",
        f"{symbol} 没有早间预测：其模型 {model} 不使用附加序列。",
    )
