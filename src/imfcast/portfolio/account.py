"""Cash and holdings, and what a trade costs on each date."""

from dataclasses import dataclass, field

import numpy as np

from imfcast.arrays import Days, Floats, Mask

MIN_COMMISSION = 5.0  # yuan
# From each date on, as shares of a trade's value.
_STAMP_DUTY_ON_SALES = (
    ("1990-01-01", 0.001),
    ("2007-05-30", 0.003),
    ("2008-04-24", 0.001),
    ("2023-08-28", 0.0005),
)
_STAMP_DUTY_ON_PURCHASES = (*_STAMP_DUTY_ON_SALES[:3], ("2008-09-19", 0.0))
_TRANSFER_FEE = (("2015-08-01", 0.00002), ("2022-04-29", 0.00001))


def _rates(schedule: tuple[tuple[str, float], ...], dates: Days) -> Floats:
    rates = np.zeros(len(dates))
    for since, rate in schedule:
        rates[dates >= np.datetime64(since)] = rate
    return rates


def taxes(dates: Days) -> tuple[Floats, Floats]:
    """Stamp duty and the transfer fee by date, on a purchase and on a sale."""
    fee = _rates(_TRANSFER_FEE, dates)
    return fee + _rates(_STAMP_DUTY_ON_PURCHASES, dates), fee + _rates(_STAMP_DUTY_ON_SALES, dates)


def lot_of(symbol: str) -> tuple[int, int]:
    """The fewest shares that can be bought, and the step from there."""
    if symbol.endswith(".BJ"):
        return 100, 1
    return (200, 1) if symbol.startswith("68") and symbol.endswith(".SH") else (100, 100)


@dataclass(frozen=True)
class Fees:
    commission: float
    tax: float = 0.0

    def on(self, value: float) -> float:
        return max(value * self.commission, MIN_COMMISSION) + value * self.tax

    def affordable(self, money: float) -> float:
        """The largest trade that `money` pays for, with its fees."""
        return min(money / (1 + self.commission + self.tax), (money - MIN_COMMISSION) / (1 + self.tax))


@dataclass(frozen=True)
class Session:
    """The terms on which one day's trades are made. The arrays are by symbol."""

    price: Floats  # as quoted
    factor: Floats
    can_buy: Mask
    can_sell: Mask
    buying: Fees
    selling: Fees


@dataclass
class Account:
    """`units` are shares over the adjustment factor, so splits leave them alone and dividends are reinvested."""

    cash: float
    units: dict[int, float] = field(default_factory=dict)  # by column of the symbol
    traded: float = 0.0
    costs: float = 0.0

    def worth(self, adjusted_close: Floats) -> float:
        return self.cash + float(adjusted_close[list(self.units)] @ np.array(list(self.units.values())))

    def sell(self, column: int, session: Session) -> None:
        value = self.units.pop(column) * session.price[column] * session.factor[column]
        self._settle(value, session.selling.on(value))

    def buy(self, column: int, money: float, lot: tuple[int, int], session: Session) -> bool:
        """As many whole lots as `money` is worth, and the cash pays for. False if that is none."""
        fewest, step = lot
        shares = min(money, session.buying.affordable(self.cash)) / session.price[column] // step * step
        if shares < fewest:
            return False
        value = shares * session.price[column]
        self.units[column] = shares / session.factor[column]
        self._settle(-value, session.buying.on(value))
        return True

    def _settle(self, proceeds: float, cost: float) -> None:
        self.cash += proceeds - cost
        self.traded += abs(proceeds)
        self.costs += cost
