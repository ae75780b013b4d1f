"""Impossible prices and impossible adjustments, found and taken out of one symbol's arrays.

A bar is judged by the bars before it. Only what becomes of a wild bar waits for the next one.
"""

import heapq
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from imfcast.arrays import Days, Floats, Mask
from imfcast.data.calendar import packaged
from imfcast.data.limits import WIDEST, price_limit, ticks_per_unit
from imfcast.data.symbols import MAINLAND, is_foreign_index, is_mainland, kind_of

OPEN, HIGH, LOW, CLOSE = range(4)
MARGIN = 0.02  # limit prices are rounded to the tick
UNLIMITED_FIRST_BARS = 5
# Where there is no limit, stocks have fallen 85% and risen 490% in a day. A slipped decimal is tenfold.
_NO_REAL_DAY = 7.0
_WIDEST_FUND_LIMIT = 0.2
_FOREIGN_INDEX_BOUND = 0.4  # the Hang Seng fell 33% on 1987-10-26
_LIMITS_SINCE = np.datetime64("1996-12-16")
# A move of this size that is there only with the stated step is the step's doing, limit or no limit.
_STEP_BOUND = 0.2


@dataclass(frozen=True)
class Checked:
    """Each array has an entry for every bar that was given."""

    prices: Floats  # (bar, 4), with wild opens, highs and lows replaced
    steps: Floats  # a kept bar's factor over that of the kept bar before it; 1 on the others
    kept: Mask
    bridged: Mask  # the level changed, and the step makes up for it
    repaired: Mask
    overruled: Mask  # the stated step was not taken
    held_back: bool  # the last bar is wild, and not kept


def daily_bounds(symbol: str, days: Days, *, inflated: bool = False) -> Floats:
    """The largest true move on each day, as a fraction. NaN: not known.

    Prices that were adjusted by subtracting dividends are `inflated`: they move further than the limit.
    """
    kind = kind_of(symbol)
    if kind == "index":
        bounds = np.where(days >= _LIMITS_SINCE, WIDEST, np.nan)
    elif kind == "fund":
        bounds = np.full(len(days), _WIDEST_FUND_LIMIT)
    elif is_foreign_index(symbol):
        bounds = np.full(len(days), _FOREIGN_INDEX_BOUND)
    else:
        bounds = price_limit(symbol, days)
    bounds[:UNLIMITED_FIRST_BARS] = np.nan
    return np.maximum(bounds, WIDEST) if inflated else bounds


def check_prices(
    symbol: str,
    days: Days,
    prices: Floats,
    stated: Sequence[Floats],
    *,
    inflated: bool = False,
    trusted: Collection[date] = (),
    bridged: Mask | None = None,
) -> Checked:
    """Check ascending bars of open, high, low and close, of which only the close must be a number.

    `stated` has the steps according to each kind of evidence, best first, NaN where it is silent. A wild bar
    on a `trusted` date is a change of level. Bars that are `bridged` already are left as they are.
    """
    check = _Check(symbol, days, prices, stated, daily_bounds(symbol, days, inflated=inflated), trusted)
    suspects = check.suspects()
    queue = np.flatnonzero(suspects if bridged is None else suspects & ~bridged).tolist()
    judged = -1
    while queue:
        if (bar := heapq.heappop(queue)) > judged:
            check.judge(judged := bar)
            if not check.kept[bar] and bar + 1 < len(days):
                heapq.heappush(queue, bar + 1)
    return Checked(
        check.prices,
        np.where(check.kept, check.steps, 1.0),
        check.kept,
        check.bridged if bridged is None else check.bridged | bridged,
        check.repaired,
        check.overruled,
        held_back=not check.kept[-1],
    )


def _outside(ratios: Floats, reach: tuple[float, float]) -> Mask:
    return (ratios < reach[0]) | (ratios > reach[1])


class _Check:
    """One pass over the bars: all at once to find the suspects, and then those in order."""

    def __init__(
        self,
        symbol: str,
        days: Days,
        prices: Floats,
        stated: Sequence[Floats],
        bounds: Floats,
        trusted: Collection[date],
    ) -> None:
        self.symbol, self.days, self.prices, self.stated = symbol, days, prices.copy("F"), stated
        self.bounds, self.trusted = bounds, trusted
        steps = np.full(len(days), np.nan)
        for evidence in reversed(stated):
            steps = np.where(np.isnan(evidence), steps, evidence)
        self.unstated = np.isnan(steps)
        self.steps = np.where(self.unstated, 1.0, steps)
        self.steps[0] = 1.0
        self.kept = np.ones(len(days), bool)
        self.bridged, self.repaired, self.overruled = np.zeros((3, len(days)), bool)
        self.last_kept = np.maximum(np.arange(len(days)) - 1, 0)  # the first bar is judged by its own close

    def suspects(self) -> Mask:
        scale = self.steps / self.prices[self.last_kept, CLOSE]
        open_, high, low, close = self.prices.T
        highest = np.fmax(np.fmax(open_, high), np.fmax(low, close)) * scale
        lowest = np.fmin(np.fmin(open_, high), np.fmin(low, close)) * scale
        bounds = np.where(np.isnan(self.bounds) & (self.steps != 1), _STEP_BOUND, self.bounds) + MARGIN
        suspects: Mask = (lowest < 1 - bounds) | (highest > 1 + bounds)
        suspects |= (lowest < 1 / _NO_REAL_DAY) | (highest > _NO_REAL_DAY)
        return suspects

    def _reach(self, bar: int, since: int, unknown: float = np.nan) -> tuple[float, float]:
        """The lowest and highest possible price of `bar`, over the close of the bar `since`.

        The limit compounds over the sessions between them, which frees the day after a long suspension.
        """
        bound = unknown if np.isnan(self.bounds[bar]) else self.bounds[bar]
        if np.isnan(bound):
            return 1 / _NO_REAL_DAY, _NO_REAL_DAY
        first, last = self.days[since], self.days[bar]
        if is_mainland(self.symbol) and last - first > 1:
            sessions = packaged(MAINLAND).sessions_between(first.item(), last.item())
        else:
            sessions = int(np.busday_count(first, last))
        sessions, margin = min(max(sessions, 1), 100), self._margin(since)
        return (
            max((1 - bound) ** sessions - margin, 1 / _NO_REAL_DAY),
            min((1 + bound) ** sessions + margin, _NO_REAL_DAY),
        )

    def _margin(self, since: int) -> float:
        """Two points, or a tick where the price is so low that a tick is more."""
        tick = 1 / (ticks_per_unit(self.symbol) * abs(float(self.prices[since, CLOSE])))
        return min(max(MARGIN, tick), 0.1)

    def judge(self, bar: int) -> None:
        before = int(self.last_kept[bar])
        quoted = self.prices[bar] / self.prices[before, CLOSE]
        self._choose_step(bar, quoted)
        ratios, reach = quoted * self.steps[bar], self._reach(bar, before)
        gap = ratios[CLOSE if np.isnan(ratios[OPEN]) else OPEN]
        # A split that no evidence speaks of has an open below one day's limit, suspension or not.
        split = (
            self.unstated[bar]
            and kind_of(self.symbol) in ("stock", "fund")
            and 0 < gap < 1 - self.bounds[bar] - self._margin(before)
        )
        if self.steps[bar] == 1 and reach[0] < gap < 1:
            reach = (reach[0] * gap, reach[1])  # an unstated dividend lowers the limit price too
        wild = _outside(ratios, reach)
        whole = (split or wild[CLOSE]) and self._holds_together(bar, before)
        if not (wild[CLOSE] or (split and whole)):
            self._repair(bar, wild)
            return
        shifted = whole and (split or not reach[0] <= gap <= reach[1])
        if self.days[bar].item() in self.trusted and self.prices[bar, CLOSE] > 0 and gap > 0:
            lasting = True
        elif bar + 1 == len(self.days):
            lasting = split and whole
        else:
            lasting = shifted and not self._comes_back(bar, before)
        if lasting:
            self.steps[bar] /= gap
            self.bridged[bar] = True
        else:
            self.kept[bar] = False
            if bar + 1 < len(self.days):
                self.last_kept[bar + 1] = before
                self.steps[bar + 1] *= self._stated(bar)[0]

    def _stated(self, bar: int) -> list[float]:
        """The steps that the evidence offers for a bar, best first, and then none."""
        return [*(float(steps[bar]) for steps in self.stated if not np.isnan(steps[bar])), 1.0]

    def _choose_step(self, bar: int, quoted: Floats) -> None:
        """Keep the stated step, unless another leaves fewer of the bar's prices impossible."""
        stated = float(self.steps[bar])
        # Shares are given out during a suspension, but seldom merged: a factor that falls then was reset.
        reach = self._reach(bar, bar - 1 if stated > 1 else bar, unknown=_STEP_BOUND)
        options = [stated, *self._stated(bar)]
        if stated == 1:
            reach = self._reach(bar, int(self.last_kept[bar]))
        step = min(options, key=lambda step: _outside(quoted * step, reach).sum())
        if step != stated and not _outside(quoted * step, reach)[[OPEN, CLOSE]].all():
            self.steps[bar], self.overruled[bar] = step, True

    def _holds_together(self, bar: int, before: int) -> bool:
        """Whether the bar would be sound if it stood at the right level."""
        open_, high, low, close = values = self.prices[bar]
        lowest, highest = self._reach(bar, before)
        encloses = not (
            np.fmax(open_, close) > high * (1 + MARGIN) or np.fmin(open_, close) < low * (1 - MARGIN)
        )
        widest = min(highest / lowest, _NO_REAL_DAY)
        return bool(encloses and 0 < np.nanmax(values) <= np.nanmin(values) * widest)

    def _comes_back(self, bar: int, before: int) -> bool:
        """Whether the next bar is out of this one's reach, and nearer to the level before it."""
        following = np.nanmedian(np.abs(self.prices[bar + 1]))
        move, return_ = following / self.prices[[bar, before], CLOSE]
        # Without the margin, or a bar that is only just wild could never be left again.
        slack = 0.75 * MARGIN
        lowest, highest = self._reach(bar + 1, bar)
        return bool(
            not lowest + slack <= move <= highest - slack and abs(np.log(return_)) < abs(np.log(move))
        )

    def _repair(self, bar: int, wild: Mask) -> None:
        """The close stands in for a wild open, and the body's ends for a wild high or low."""
        prices = self.prices[bar]
        if wild[OPEN]:
            prices[OPEN] = prices[CLOSE]
        if wild[HIGH]:
            prices[HIGH] = np.nanmax(prices[[OPEN, CLOSE]])
        if wild[LOW]:
            prices[LOW] = np.nanmin(prices[[OPEN, CLOSE]])
        self.repaired[bar] = wild.any()
