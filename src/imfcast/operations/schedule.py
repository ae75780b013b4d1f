"""When an evening is due, whether a bar is late, and when to look for it again."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from imfcast.data.calendar import BEIJING, TradingCalendar
from imfcast.panel.morning import deadline
from imfcast.settings.operations import DailySettings

MORNING = "-morning"  # ends the name of a morning's model
_MORNING_RETRY = timedelta(minutes=5)


def last_due(now: datetime, settings: DailySettings) -> datetime:
    # A scheduled run may start a few seconds early.
    local = (now + timedelta(seconds=15)).astimezone(ZoneInfo(settings.timezone))
    return next(CronSim(settings.schedule, local, reverse=True))


def next_due(now: datetime, settings: DailySettings, morning: bool = False) -> datetime:
    schedule = settings.morning_schedule if morning else settings.schedule
    return next(CronSim(schedule, now.astimezone(ZoneInfo(settings.timezone))))


def was_missed(last_done: datetime | None, now: datetime, settings: DailySettings) -> bool:
    return last_done is None or last_due(last_done, settings) < last_due(now, settings)


def next_try(now: datetime, settings: DailySettings) -> datetime | None:
    """The evening's next slot, which is the same for all the runs before it. None once the day is over."""
    if not settings.retry_minutes:
        return None
    due, wait = last_due(now, settings), timedelta(minutes=settings.retry_minutes)
    slot = due + wait * ((now + timedelta(seconds=15) - due) // wait + 1)
    return slot if slot.date() == due.date() else None


def next_morning_try(now: datetime, until: datetime | None) -> datetime | None:
    """The next of the slots that lead up to the deadline. The last is the deadline, which reports the miss."""
    if until is None or now >= until:
        return None
    return until - _MORNING_RETRY * max((until - now - timedelta(seconds=15)) // _MORNING_RETRY, 0)


def is_before_the_auction(now: datetime, settings: DailySettings) -> bool:
    """Whether today's morning run is overdue, and would still be live."""
    due = next(CronSim(settings.morning_schedule, now.astimezone(ZoneInfo(settings.timezone)), reverse=True))
    return now < auction_on(due)


def auction_on(moment: datetime) -> datetime:
    """When the mainland's call auction opens on that day."""
    return deadline(TradingCalendar(), moment.astimezone(ZoneInfo(BEIJING)).date())


def evening_of(day: date) -> datetime:
    return datetime.combine(day, time(19, 30), ZoneInfo(BEIJING))
