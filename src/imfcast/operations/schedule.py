"""When an evening is due, whether a bar is late, and when to look for it again."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from imfcast.data.calendar import BEIJING
from imfcast.data.clock import finished_at
from imfcast.data.instrument import Instrument
from imfcast.pipeline.plan import last_day
from imfcast.settings.operations import DailySettings


def last_due(now: datetime, settings: DailySettings) -> datetime:
    # A scheduled run may start a few seconds early.
    local = (now + timedelta(seconds=15)).astimezone(ZoneInfo(settings.timezone))
    return next(CronSim(settings.schedule, local, reverse=True))


def next_due(now: datetime, settings: DailySettings) -> datetime:
    return next(CronSim(settings.schedule, now.astimezone(ZoneInfo(settings.timezone))))


def was_missed(last_done: datetime | None, now: datetime, settings: DailySettings) -> bool:
    return last_done is None or last_due(last_done, settings) < last_due(now, settings)


def next_try(now: datetime, settings: DailySettings) -> datetime | None:
    """The evening's next slot, which is the same for all the runs before it. None once the day is over."""
    if not settings.retry_minutes:
        return None
    due, wait = last_due(now, settings), timedelta(minutes=settings.retry_minutes)
    slot = due + wait * ((now + timedelta(seconds=15) - due) // wait + 1)
    return slot if slot.date() == due.date() else None


def evening_of(day: date) -> datetime:
    return datetime.combine(day, time(19, 30), ZoneInfo(BEIJING))


def sessions_behind(series: Instrument, now: datetime) -> int:
    """How many of the exchange's finished sessions follow the last bar."""
    day = now.astimezone(ZoneInfo(series.calendar.timezone)).date()
    while finished_at(series.symbol, series.calendar, day) > now:
        day -= timedelta(1)
    return series.calendar.sessions_between(last_day(series), day)
