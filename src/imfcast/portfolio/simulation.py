"""A portfolio that follows a ranking from day to day, and what it earned."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from imfcast.arrays import Floats, Mask
from imfcast.data.market.members import INDEX_OF
from imfcast.data.symbols import parse_code
from imfcast.errors import SettingsError
from imfcast.evaluation.significance import mean_and_error
from imfcast.panel.market import Market, carried, excerpt, shifted
from imfcast.portfolio.account import Account
from imfcast.portfolio.rules import RULES
from imfcast.settings.market import PortfolioSettings

_MOST_HELD = 50
RIVALS = ("benchmark", "equal_weight")


def benchmark_of(market: Market, settings: PortfolioSettings) -> str | None:
    """The index that the portfolio is measured against, if its bars are at hand."""
    if settings.benchmark is None:
        choices = INDEX_OF.get(market.name.lower()), INDEX_OF["csi300"]
        return next((code for code in choices if code in market.indices), None)
    code = parse_code(settings.benchmark)
    if code not in market.indices:
        raise SettingsError(
            f"portfolio.benchmark is {settings.benchmark}, but the indices among the bars are: "
            f"{', '.join(market.indices) or 'none'}. Choose one of them, or add its bars."
        )
    return code


def trade_each(grids: Mapping[str, Floats], market: Market, settings: PortfolioSettings) -> pd.DataFrame:
    days = {model: _trade(scores, market, settings) for model, scores in grids.items()}
    return pd.concat(days, names=["model", None]).reset_index(level="model").reset_index(drop=True)


def _trade(scores: Floats, market: Market, settings: PortfolioSettings) -> pd.DataFrame:
    """From (date, symbol) scores, a row a day: from the first list's evening to the session after the last."""
    scored = np.isfinite(scores)
    has_list = np.asarray(scored.any(axis=1))
    first, last = np.flatnonzero(has_list)[[0, -1]]
    stop = min(last + 2, len(scores))
    columns = np.asarray(scored.any(axis=0) | market.listed[first:stop].any(axis=0))
    since = _last_bars_before(market.panel.traded[:, columns], first)
    panel = excerpt(market.panel, since, stop, columns)
    top = settings.top or min(_MOST_HELD, max(scored[first].sum() // 5, 1))
    rules = RULES[settings.rules](panel, top, settings.swaps or max(top // 10, 1), settings.commission)
    close = carried(panel.bars["close"] * rules.panel.bars["factor"])
    if rules.keeps_suspended:
        suspended = market.listed & ~market.panel.traded & ~scored
        scores = np.where(suspended, carried(scores), scores)
    account = Account(settings.capital or rules.capital)
    totals = [(account.cash, 0.0, 0.0, 0.0)]
    for day in range(first + 1, stop):
        if has_list[day - 1]:
            rules.trade(account, day - since, scores[day - 1, columns])
        idle = sum(
            units * close[day - since, column]
            for column, units in account.units.items()
            if not panel.traded[day - since, column]
        )
        totals.append((account.worth(close[day - since]), account.costs, account.traded, idle))
    value, costs, traded, stuck = np.array(totals).T
    before = np.concatenate([value[:1], value[:-1]])
    code = benchmark_of(market, settings)
    index = np.full(len(scores), np.nan) if code is None else market.indices[code]
    moves = pd.DataFrame(close / shifted(close, -1) - 1)
    members = shifted(market.listed[since:stop, columns].astype(float), -1) > 0
    return pd.DataFrame(
        {
            "date": market.panel.dates[first:stop].astype("datetime64[ns]"),
            "value": value,
            "return": value / before - 1,
            "cost": np.diff(costs, prepend=0) / before,
            "turnover": np.diff(traded, prepend=0) / before,
            "benchmark": (index / shifted(index, -1) - 1)[first:stop],
            "equal_weight": moves.where(members).mean(axis=1).to_numpy()[first - since :],
            "suspended": stuck / value,
        }
    )


def _last_bars_before(traded: Mask, day: int) -> int:
    """The earliest date needed to know every stock's last close before `day`."""
    earlier = traded[:day][::-1]
    return day - 1 - int(earlier.argmax(axis=0).max()) if day else 0


def _drawdown(returns: Floats) -> float:
    value = np.cumprod(np.concatenate([[1], 1 + returns]))
    return float((value / np.maximum.accumulate(value)).min() - 1)


def performance(days: pd.DataFrame, settings: PortfolioSettings) -> pd.DataFrame:
    """By model and rival: the mean daily return after costs, and its excess, times the days of a year."""
    year, records = RULES[settings.rules].days_a_year, []
    for model, own in days.groupby("model", sort=False):
        own = own if RULES[settings.rules].counts_first_evening else own.iloc[1:]
        for rival in RIVALS:
            excess = (own["return"] - own[rival]).dropna().to_numpy()
            if len(excess) < 2:
                continue
            mean, error = mean_and_error(excess)
            records.append(
                {
                    "model": model,
                    "against": rival,
                    "days": len(excess),
                    "return": own["return"].mean() * year,
                    "excess": mean * year,
                    "excess_error": error * year,
                    "information_ratio": mean / (excess.std(ddof=1) or np.nan) * np.sqrt(year),
                    "drawdown": _drawdown(own["return"].to_numpy()),
                    "excess_drawdown": _drawdown(excess),
                    "cost": own["cost"].mean() * year,
                    "turnover": own["turnover"].mean(),
                }
            )
    return pd.DataFrame(records)
