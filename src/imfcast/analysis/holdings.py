"""A book of holdings: its value at risk and expected shortfall, and each holding's share of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from imfcast.analysis.evenings import Evening, evenings
from imfcast.arrays import Floats
from imfcast.data.instrument import Instrument, adjusted
from imfcast.data.symbols import kind_of
from imfcast.errors import DataError, Notice
from imfcast.evaluation.significance import christoffersen, kupiec

LEVELS = (0.95, 0.99)
RISK_COLUMNS = ["origin", "step", "level", "value", "var", "es", "actual"]
_YEAR = 250  # days, of the betas and of historical simulation
_DECAY = 0.94  # RiskMetrics' (1996)
_SPLIT, _RECENT_BARS = 1.15, 20


@dataclass(frozen=True)
class BookRisk:
    """One evening's."""

    risk: pd.DataFrame  # RISK_COLUMNS; `var`, `es` and `actual` are losses in money
    holdings: pd.DataFrame  # symbol, shares, price, value, weight, risk_share, beta
    beta: float  # the book's
    benchmark: str | None  # of the betas: the first index among the series, or else the book itself
    notices: tuple[Notice, ...]


class Book:
    """The same numbers of shares on every evening. `pool` may hold other series too."""

    def __init__(self, pool: Sequence[Instrument], shares: Mapping[str, float]) -> None:
        self.series = {series.symbol: series for series in pool}
        if missing := [symbol for symbol in shares if symbol not in self.series]:
            raise DataError(
                f"The holding {missing[0]} is not among the series. Add it to them, or to the watchlist."
            )
        self.shares = pd.Series(shares, dtype=float)
        self.benchmark = next((symbol for symbol in self.series if kind_of(symbol) == "index"), None)

    @property
    def pool(self) -> list[Instrument]:
        return [self.series[symbol] for symbol in self.shares.index]

    @cached_property
    def _closes(self) -> pd.DataFrame:
        """Adjusted, so that a split is no loss. A suspended holding stays at its last close."""
        return pd.DataFrame({series.symbol: adjusted(series.bars)["close"] for series in self.pool}).ffill()

    def risk(self, evening: Evening, baselines: bool = False) -> pd.DataFrame:
        """RISK_COLUMNS. `baselines` adds the rows of the two usual rules, and a column `model`."""
        table = self._table(evening, self._losses(evening).sum(axis=0))
        if not baselines:
            return table
        rules = [
            self._table(evening, losses).assign(model=name) for name, losses in self._rules(evening).items()
        ]
        return pd.concat([table.assign(model="paths"), *rules], ignore_index=True)

    def walk(self, table: pd.DataFrame, seed: int, baselines: bool = False) -> pd.DataFrame:
        """`risk` for each evening of one model's backtest, if it has a forecast from each holding's last bar."""
        if untested := set(self.shares.index) - set(table["symbol"]):
            raise DataError(f"The holding {untested.pop()} has no forecast on the test days. Leave it out.")
        whole = (found for found in evenings(self.pool, table, seed) if self._is_current(found))
        return pd.concat([self.risk(evening, baselines) for evening in whole], ignore_index=True)

    def actual(self, origin: pd.Timestamp, values: Floats, horizon: int) -> Floats:
        """(step,): what holdings of these values lost after that evening; NaN until it is known."""
        closes = self._closes.loc[origin:].to_numpy()[: horizon + 1]
        losses = (1 - closes[1:] / closes[0]) @ values
        return np.pad(losses, (0, horizon - len(losses)), constant_values=np.nan)

    def summary(self, evening: Evening) -> BookRisk:
        """A holding's share of the risk is its part of the next day's 95% expected shortfall."""
        losses, values = self._losses(evening)[:, :, 0], self._values(evening)
        worst = losses.sum(axis=0) >= np.quantile(losses.sum(axis=0), LEVELS[0])
        returns = self._returns(evening.origin, 1).tail(_YEAR)
        market = returns.fillna(0) @ values / values.sum()
        if self.benchmark:
            market = adjusted(self.series[self.benchmark].bars)["close"].pct_change().reindex(returns.index)
        columns = {
            "symbol": self.shares.index,
            "shares": self.shares.to_numpy(),
            "price": values / self.shares.to_numpy(),
            "value": values,
            "weight": values / values.sum(),
            "risk_share": losses[:, worst].sum(axis=1) / losses[:, worst].sum(),
            "beta": [own.cov(market) / market[own.notna()].var() for _, own in returns.items()],
        }
        holdings = pd.DataFrame(columns)
        beta = float(holdings["beta"] @ holdings["weight"])
        return BookRisk(self.risk(evening), holdings, beta, self.benchmark, tuple(self.notices(evening)))

    def _rules(self, evening: Evening) -> dict[str, Floats]:
        """Losses by (scenario, step)."""
        values, steps = self._values(evening), np.arange(1, self._horizon(evening) + 1)
        past = [
            self._returns(evening.origin, step).tail(_YEAR).fillna(0).to_numpy() @ -values
            for step in steps.tolist()
        ]
        weights = _DECAY ** np.arange(len(past[0]))[::-1]
        deviation = np.sqrt(np.average(past[0] ** 2, weights=weights) * steps)
        normal = ndtri(np.linspace(0, 1, 10_001)[1:-1])
        return {"historical simulation": np.column_stack(past), "RiskMetrics": np.outer(normal, deviation)}

    def _is_current(self, evening: Evening) -> bool:
        return all(evening.origins.get(s.symbol) == s.bars.index.asof(evening.origin) for s in self.pool)

    def _returns(self, origin: pd.Timestamp, days: int) -> pd.DataFrame:
        return self._closes.loc[:origin].tail(_YEAR + days).pct_change(days)

    def _horizon(self, evening: Evening) -> int:
        return int(evening.paths[self.shares.index[0]].closes.shape[1])

    def _values(self, evening: Evening) -> Floats:
        return np.array([shares * evening.paths[symbol].reference for symbol, shares in self.shares.items()])

    def _losses(self, evening: Evening) -> Floats:
        """(holding, path, step)."""
        paths = evening.paths
        return np.array([count * (paths[s].reference - paths[s].closes) for s, count in self.shares.items()])

    def _table(self, evening: Evening, losses: Floats) -> pd.DataFrame:
        """From losses by (path, step)."""
        values, records = self._values(evening), []
        actual = self.actual(evening.origin, values, losses.shape[1])
        for step, (own, lost) in enumerate(zip(losses.T, actual, strict=True), 1):
            for level, var in zip(LEVELS, np.quantile(own, LEVELS), strict=True):
                records.append((evening.origin, step, level, values.sum(), var, own[own >= var].mean(), lost))
        return pd.DataFrame(records, columns=RISK_COLUMNS)

    def notices(self, evening: Evening) -> Iterable[Notice]:
        for series in self.pool:
            symbol, day = series.symbol, f"{evening.origins[series.symbol]:%Y-%m-%d}"
            if evening.origins[symbol] < evening.origin:
                yield Notice(
                    f"The holding {symbol} has not traded since {day}. It counts at that close, with the risk of an "
                    "ordinary day; it may reopen much further away.",
                    f"持仓 {symbol} 自 {day} 起没有交易，按当日收盘价估值，风险按普通交易日计算；"
                    "复牌时的变动可能大得多。",
                )
            steps = (
                series.bars["factor"].loc[: evening.origin].tail(_RECENT_BARS + 1).pct_change().dropna() + 1
            )
            for when, step in steps[np.abs(np.log(steps)) > np.log(_SPLIT)].items():
                yield Notice(
                    f"Each share of {symbol} became about {step:.2f} on {when:%Y-%m-%d}. Check [holdings].",
                    f"{symbol} 于 {when:%Y-%m-%d} 每股约变为 {step:.2f} 股，请核对 [holdings] 中的股数。",
                )


def not_assessed(error: Exception) -> Notice:
    return Notice(f"The risk of the holdings is not given. {error}", f"未能给出持仓风险。{error}")


def score_risk(table: pd.DataFrame) -> pd.DataFrame:
    """How often each value at risk was passed, with its tests and its quantile loss.

    Parameters
    ----------
    table
        What `risk` returns with a `test_start`.

    Returns
    -------
    A row for each model, step and level: `n` days, the share `passed`, the p-values `kupiec_p` (is that share
    right?) and `christoffersen_p` (do the days come at random?), and `quantile_loss` as a share of the book's value.
    The tests take every step-th day, so that none overlap.

    Examples
    --------
    >>> imfcast.score_risk(imfcast.risk(bars, holdings, test_start="2024-01-02", baselines=True))
    """
    if missing := [name for name in RISK_COLUMNS if name not in getattr(table, "columns", ())]:
        raise DataError(f"The table has no column {missing[0]}. Score what imfcast.risk() returned.")
    known = table.assign(model=table.get("model", "paths")).dropna(subset="actual").sort_values("origin")
    records = []
    for (step, level, model), rows in known.groupby(["step", "level", "model"]):
        excess = ((rows["actual"] - rows["var"]) / rows["value"]).to_numpy()
        passed, loss = excess > 0, np.maximum(level * excess, (level - 1) * excess).mean()
        tests = kupiec(passed[::step], 1 - level), christoffersen(passed[::step])
        records.append((model, step, level, len(rows), passed.mean(), *tests, loss))
    columns = ["model", "step", "level", "n", "passed", "kupiec_p", "christoffersen_p", "quantile_loss"]
    return pd.DataFrame(records, columns=columns)
