"""Two ways to hold the top of a list: by the exchanges' rules, and as Qlib's benchmark does."""

from abc import ABC, abstractmethod

import numpy as np

from imfcast.arrays import Floats, Ints
from imfcast.panel.market import at_limit, carried, shifted, unbridged
from imfcast.panel.panel import Panel
from imfcast.portfolio.account import Account, Fees, Session, lot_of, taxes


def _best_first(columns: Ints, scores: Floats) -> list[int]:
    """Those without a score come last."""
    return list(columns[np.argsort(-scores[columns], kind="stable")].tolist())


def _held_and_others(account: Account, scores: Floats) -> tuple[list[int], list[int]]:
    held, others = np.array(sorted(account.units), dtype=int), np.isfinite(scores)
    others[held] = False
    return _best_first(held, scores), _best_first(np.flatnonzero(others), scores)


class Rules(ABC):
    capital: float
    commission: float
    days_a_year: int
    counts_first_evening = False  # which is spent in cash
    keeps_suspended = False  # whether a suspended member keeps its last score

    def __init__(self, panel: Panel, top: int, swaps: int, commission: float | None) -> None:
        self.panel, self.top, self.swaps = panel, top, swaps
        self.commission = self.commission if commission is None else commission

    @abstractmethod
    def trade(self, account: Account, day: int, scores: Floats) -> None:
        """One day's trades, on the scores of the evening before."""


class ExchangeRules(Rules):
    """At the open. Sales come before purchases, so nothing is sold on the day it was bought (T+1)."""

    capital, commission, days_a_year = 1e7, 0.00025, 242

    def __init__(self, panel: Panel, top: int, swaps: int, commission: float | None) -> None:
        super().__init__(panel, top, swaps, commission)
        self.limit, self.taxes = at_limit(panel, "open"), taxes(panel.dates)
        self.lots = [lot_of(symbol) for symbol in panel.symbols]

    def trade(self, account: Account, day: int, scores: Floats) -> None:
        bars, traded, limit = self.panel.bars, self.panel.traded[day], self.limit[day]
        buying, selling = (Fees(self.commission, tax[day]) for tax in self.taxes)
        can_buy, can_sell = traded & (limit < 1), traded & (limit > -1)
        session = Session(bars["open"][day], bars["factor"][day], can_buy, can_sell, buying, selling)
        held, others = _held_and_others(account, scores)
        wanted = [column for column in others if session.can_buy[column]]
        worst = [column for column in reversed(held) if session.can_sell[column]][: self.swaps]
        replacements = [*scores[wanted[self.top - len(held) :][: len(worst)]], *[-np.inf] * len(worst)]
        for column, replacement in zip(worst, replacements, strict=False):
            if not scores[column] >= replacement:  # also where it has no score, having left the list
                account.sell(column, session)
        for column in wanted:
            vacancies = self.top - len(account.units)
            if not vacancies:
                break
            account.buy(column, account.cash / vacancies, self.lots[column], session)


class QlibRules(Rules):
    """Qlib's TopkDropoutStrategy, at the close. It picks its trades first, and drops those that cannot be made."""

    capital, commission, days_a_year = 1e8, 0.0005, 238
    # Qlib's models score suspended members too. Without a score, one would use up a swap every day.
    counts_first_evening = keeps_suspended = True
    _STAMP_DUTY, _LIMIT, _INVESTED = 0.001, 0.095, 0.95

    def __init__(self, panel: Panel, top: int, swaps: int, commission: float | None) -> None:
        super().__init__(unbridged(panel), top, swaps, commission)
        close = self.panel.bars["close"] * self.panel.bars["factor"]
        self.tradable = panel.traded & ~(np.abs(close / shifted(carried(close), -1) - 1) >= self._LIMIT)

    def trade(self, account: Account, day: int, scores: Floats) -> None:
        bars, tradable = self.panel.bars, self.tradable[day]
        buying, selling = Fees(self.commission), Fees(self.commission + self._STAMP_DUTY)
        session = Session(bars["close"][day], bars["factor"][day], tradable, tradable, buying, selling)
        held, others = _held_and_others(account, scores)
        wanted = others[: max(self.swaps + self.top - len(held), 0)]
        worst = _best_first(np.array(sorted(held + wanted), dtype=int), scores)[-self.swaps :]
        sales = [column for column in worst if column in account.units]
        purchases = wanted[: max(len(sales) + self.top - len(held), 0)]
        for column in sales:
            if tradable[column]:
                account.sell(column, session)
        money = account.cash * self._INVESTED / max(len(purchases), 1)
        for column in purchases:
            if tradable[column]:
                account.buy(column, money, (100, 100), session)


RULES: dict[str, type[Rules]] = {"exchange": ExchangeRules, "qlib": QlibRules}
