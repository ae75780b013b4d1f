"""Names and the exchange's calendar: asked for rarely, and never a reason for a run to fail."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta

from imfcast.data.calendar import Schedule, packaged
from imfcast.data.sources.source import Source
from imfcast.data.sources.store import Store
from imfcast.data.symbols import MAINLAND
from imfcast.errors import ImfcastError

_NAME_LASTS = timedelta(days=90)
_UNTIL_NEXT_WEEK = timedelta(days=7)
_UNTIL_TOMORROW = timedelta(hours=20)
# Next year's holidays appear in December, and are looked for daily once the known ones are running out.
_RUNNING_OUT = timedelta(days=21)


def name_of(symbol: str, source: Source | None, store: Store) -> str | None:
    """As remembered, or from `source` once that is stale."""
    name, fresh = store.recall(f"name-{symbol}")
    if source is not None and not fresh:
        lasting = _UNTIL_NEXT_WEEK
        with suppress(ImfcastError):
            name, lasting = source.name(symbol) or name, _NAME_LASTS
        store.remember(f"name-{symbol}", name, lasting)
    return str(name) if name else None


def _published(source: Source, today: date) -> list[str] | None:
    """The first and last day that the source's calendar covers, then its holidays."""
    (_, packaged_end), *_ = packaged(MAINLAND).known
    opens = source.sessions(date(min(today.year, packaged_end.year), 1, 1), date(today.year + 1, 12, 31))
    closed = opens.index[~opens & (opens.index.day_of_week < 5)]
    # A coming year with no holidays at all is a placeholder.
    days = opens.index[(opens.index.year <= today.year) | opens.index.year.isin(closed.year)]
    return [f"{day:%Y-%m-%d}" for day in (days[0], days[-1], *closed)] if len(days) else None


def schedule(sources: Sequence[Source], store: Store) -> Schedule | None:
    """From the first of `sources` that answers, unless it is remembered."""
    today = store.now.date()
    with store.lock("calendar"):
        days, fresh = store.recall("calendar")
        if sources and not fresh:
            lasting = _UNTIL_TOMORROW
            for source in sources:
                with suppress(ImfcastError):
                    if published := _published(source, today):
                        days = published
                        lasting = lasting if str(today + _RUNNING_OUT) > days[1] else _UNTIL_NEXT_WEEK
                        break
            store.remember("calendar", days, lasting)
    if not days:
        return None
    first, last, *closed = map(date.fromisoformat, days)
    return Schedule(first, last, tuple(closed))
