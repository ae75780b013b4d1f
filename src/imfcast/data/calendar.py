"""Which days a market trades on, and how sure that is."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from functools import cache, cached_property
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from imfcast.arrays import Days
from imfcast.data.symbols import MAINLAND, exchange_of

BEIJING = "Asia/Shanghai"
_MAINLAND_CLOSE = time(15)
_NEW_YEAR = ((1, 1),)
_MAINLAND_FIXED = (*_NEW_YEAR, *((5, day) for day in range(1, 6)), *((10, day) for day in range(1, 8)))
_FOREIGN_SPAN = (date(1990, 1, 1), date(2035, 12, 31))
_ESTIMATED_UNTIL = 2040
_LONGEST_HOLIDAY = np.timedelta64(14, "D")
# Only the first bars decide, so that no later bar can change the dates of an earlier forecast.
_BARS_TO_INFER_FROM = 120
_LIKELY_EXCHANGES = {BEIJING: MAINLAND, "America/New_York": "XNYS", "Asia/Hong_Kong": "XHKG"}
_building = threading.Lock()


@dataclass(frozen=True)
class Schedule:
    """The weekdays on which an exchange is closed, complete from `first` to `last`."""

    first: date
    last: date
    closed: tuple[date, ...]


@dataclass(frozen=True)
class TradingCalendar:
    """Trades on the days of `week` that are not `closed`.

    Outside the `known` spans it is an estimate, and also closes on each (month, day) of `fixed`.
    """

    closed: tuple[date, ...] = ()
    known: tuple[tuple[date, date], ...] = ()
    fixed: tuple[tuple[int, int], ...] = ()
    week: str = "1111100"
    timezone: str = BEIJING
    opens: time = time(9, 30)

    def next_sessions(self, origins: Days, horizon: int) -> tuple[Days, NDArray[np.bool_]]:
        """The `horizon` sessions after each origin, and whether each is an estimate: both (n, horizon)."""
        days = np.asarray(origins, dtype="datetime64[D]")[:, None]
        dates = np.busday_offset(
            days, np.arange(1, horizon + 1), roll="backward", busdaycal=self._business_days(days, horizon)
        )
        return dates, np.logical_or.accumulate(~self._is_known(dates), axis=1)

    def session_after(self, day: date) -> date:
        return date.fromisoformat(str(self.next_sessions(np.array([day], "datetime64[D]"), 1)[0].flat[0]))

    def sessions_between(self, after: date, until: date) -> int:
        """How many sessions follow `after`, up to and including `until`."""
        ends = np.array([after, max(after, until)], dtype="datetime64[D]") + 1
        return int(np.busday_count(ends[0], ends[1], busdaycal=self._business_days(ends, 0)))

    def opens_at(self, day: date) -> datetime:
        return datetime.combine(day, self.opens, ZoneInfo(self.timezone))

    def corrected_by(self, days: Days) -> "TradingCalendar":
        """With its estimates replaced by what the ascending dates of a series' bars show.

        Weekdays that the bars skip were holidays, unless so many in a row that it was a suspension.
        """
        days = np.asarray(days, "datetime64[D]")
        unsure = days[~self._is_known(days)]
        if not unsure.size:
            return self
        span = np.arange(days[max(np.searchsorted(days, unsure[0]) - 1, 0)], unsure[-1] + 1)
        span = span[~self._is_known(span)]
        following = np.searchsorted(days, span)
        suspended = days[following] - days[np.maximum(following - 1, 0)] > _LONGEST_HOLIDAY
        estimated = ~np.is_busday(span, busdaycal=self._business_days(span, 0))
        closed = span[~np.isin(span, days) & (estimated | ~suspended)]
        return self.with_schedule(
            Schedule(span[0].item(), span[-1].item(), tuple(closed.tolist())), overrule=False
        )

    def completed_by(self, other: "TradingCalendar") -> "TradingCalendar":
        """With what `other` knows of the days for which this one has only an estimate."""
        calendar = self
        for first, last in other.known:
            closed = tuple(day for day in other.closed if first <= day <= last)
            calendar = calendar.with_schedule(Schedule(first, last, closed), overrule=False)
        return calendar

    def with_schedule(self, schedule: Schedule, *, overrule: bool) -> "TradingCalendar":
        """With the schedule in place of the estimates in its span, and if `overrule` of what is known too."""

        def replaced(day: date) -> bool:
            known = any(first <= day <= last for first, last in self.known)
            return schedule.first <= day <= schedule.last and (overrule or not known)

        closed = {*(day for day in self.closed if not replaced(day)), *filter(replaced, schedule.closed)}
        known = dict.fromkeys((*self.known, (schedule.first, schedule.last)))
        return replace(self, closed=tuple(sorted(closed)), known=tuple(known))

    def _is_known(self, days: Days) -> NDArray[np.bool_]:
        known = np.zeros(days.shape, dtype=bool)
        for first, last in self.known:
            known |= (days >= np.datetime64(first)) & (days <= np.datetime64(last))
        return known

    def _business_days(self, around: Days, horizon: int) -> np.busdaycalendar:
        years = (
            range(around.min().item().year, around.max().item().year + 2 + horizon // 200)
            if around.size
            else ()
        )
        fixed = np.array([date(year, *day) for year in years for day in self.fixed], dtype="datetime64[D]")
        return np.busdaycalendar(self.week, np.concatenate([self._closed, fixed[~self._is_known(fixed)]]))

    @cached_property
    def _closed(self) -> Days:
        return np.array(self.closed, dtype="datetime64[D]")


def last_closed_day(now: datetime) -> date:
    """The latest day whose mainland session, if it has one, is over."""
    local = now.astimezone(ZoneInfo(BEIJING))
    return date.fromordinal(local.toordinal() - (local.time() < _MAINLAND_CLOSE))


def packaged(exchange: str) -> TradingCalendar:
    """An exchange's calendar from `exchange_calendars`, built once in a process."""
    with _building:
        return _packaged(exchange)


def closing_time(exchange: str) -> tuple[str, time]:
    """The exchange's time zone, and the local time at which an ordinary session ends."""
    if exchange == MAINLAND:
        return BEIJING, _MAINLAND_CLOSE
    with _building:
        probe = _probe(exchange)
    return probe.tz.key, probe.close_times[-1][1]


def likely_exchange(symbol: str, calendar: TradingCalendar) -> str | None:
    """The symbol's own exchange, else the one whose holidays its bars were found to keep."""
    return exchange_of(symbol) or (_LIKELY_EXCHANGES.get(calendar.timezone) if calendar.known else None)


@cache
def _probe(exchange: str) -> Any:
    """The hours and the bounds belong to a class, which the library only hands out through an instance."""
    import exchange_calendars

    return exchange_calendars.get_calendar(exchange, start="2024-01-01", end="2024-02-01")


def _mainland() -> TradingCalendar:
    """`exchange_calendars` as far as it goes, then `holidays`: announced years, and lunar estimates."""
    import holidays
    from exchange_calendars.exchange_calendar_xshg import XSHGExchangeCalendar as Shanghai

    first, last = Shanghai.bound_min().date(), Shanghai.bound_max().date()
    later = holidays.financial_holidays(MAINLAND, years=range(last.year + 1, _ESTIMATED_UNTIL + 1))
    # Only an announced year has weekdays off in exchange for weekends.
    announced = max([last.year, *getattr(later, "special_public_holidays", ())])
    closed = {*(day.date() for day in Shanghai.precomputed_holidays()), *later}
    weekdays = tuple(sorted(day for day in closed if day.weekday() < 5))
    return TradingCalendar(weekdays, ((first, date(announced, 12, 31)),), _MAINLAND_FIXED)


@cache
def _packaged(exchange: str) -> TradingCalendar:
    import exchange_calendars

    if exchange == MAINLAND:
        return _mainland()
    probe = _probe(exchange)
    first, last = _FOREIGN_SPAN
    first = max(first, probe.bound_min().date()) if probe.bound_min() else first
    last = min(last, probe.bound_max().date()) if probe.bound_max() else last
    sessions = exchange_calendars.get_calendar(exchange, start=first, end=last).sessions
    closed = np.setdiff1d(_weekdays(first, last), sessions.to_numpy("datetime64[D]"))
    return TradingCalendar(
        tuple(closed.tolist()),
        ((first, last),),
        _NEW_YEAR,
        timezone=probe.tz.key,
        opens=probe.open_times[-1][1],
    )


def _weekdays(first: date, last: date) -> Days:
    days = np.arange(np.datetime64(first), np.datetime64(last) + 1)
    weekdays: Days = days[np.is_busday(days)]
    return weekdays


def _inferred(days: Days) -> TradingCalendar:
    """The calendar whose holidays are the weekdays that the bars skip."""
    if np.mean(~np.is_busday(days)) > 0.2:
        return TradingCalendar(week="1111111")
    skipped = np.setdiff1d(_weekdays(days[0].item(), days[-1].item()), days)
    if not skipped.size:
        return TradingCalendar()
    best, best_score = TradingCalendar(fixed=_NEW_YEAR), 1
    for exchange in _LIKELY_EXCHANGES.values():
        calendar = packaged(exchange)
        closed = np.array(calendar.closed, dtype="datetime64[D]")
        explained, contradicted = int(np.isin(skipped, closed).sum()), int(np.isin(days, closed).sum())
        if explained == skipped.size > 1 and not contradicted:
            return calendar
        if explained - 3 * contradicted > best_score:
            best, best_score = calendar, explained - 3 * contradicted
    return best


def calendar_for(
    symbol: str, days: Days, holidays: Sequence[date] = (), published: Schedule | None = None
) -> TradingCalendar:
    """The source's `published` calendar, else the user's `holidays` and the exchange's, else an estimate.

    `days` are the dates of the bars, from which the market of an unknown symbol is told.
    """
    exchange = exchange_of(symbol)
    calendar = packaged(exchange) if exchange else _inferred(days[:_BARS_TO_INFER_FROM])
    # One list serves a whole watchlist, and China's holidays must not close New York.
    if holidays and calendar.timezone == BEIJING:
        for year in sorted({day.year for day in holidays}):
            listed = tuple(day for day in holidays if day.year == year)
            calendar = calendar.with_schedule(
                Schedule(date(year, 1, 1), date(year, 12, 31), listed), overrule=False
            )
        calendar = replace(calendar, closed=tuple(sorted({*calendar.closed, *holidays})))
    return calendar if published is None else calendar.with_schedule(published, overrule=True)
