"""Whether a ranking tells the better stocks from the worse, beside rankings that take no model."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.data.files import identity
from imfcast.data.instrument import Instrument
from imfcast.data.market.members import as_stock
from imfcast.data.symbols import kind_of
from imfcast.errors import DataError
from imfcast.evaluation.significance import mean_and_error
from imfcast.panel.market import MIN_SYMBOLS, Market, excerpt, market_of_all, unbridged
from imfcast.panel.returns import CLOSE, NEXT_OPEN, QLIB, Returns, ranks, standardised
from imfcast.ranking.model import BASELINES, baseline_scores
from imfcast.settings.market import LOW_VOLATILITY

HOLDINGS = (1, 5, 20)
UNNAMED = "ranking"  # the model of a table that names none
QUINTILES = [f"quintile{number}" for number in range(1, 6)]  # from the lowest scores to the highest
TESTED = ["ic", "rank_ic", "neutral_ic", "neutral_rank_ic", "top_minus_bottom"]
KEYS = ["model", "entry", "holding"]
_FILE_COLUMNS = [
    "ranking", "entry", "days", "rank_ic", "rank_ic_error", "top_minus_bottom", "top_minus_bottom_error",
]  # fmt: skip


def score_grids(table: pd.DataFrame, market: Market) -> dict[str, Floats]:
    """By model, the scores of a table of symbol, origin and score, as (date, symbol). Only members count."""
    if not isinstance(table, pd.DataFrame):
        raise DataError(f"A ranking must be a DataFrame, not a {type(table).__name__}. Use imfcast.rank.")
    table = table if "origin" in table else table.reset_index()
    if missing := [name for name in ("symbol", "origin", "score") if name not in table]:
        raise DataError(f"The ranking has no column {missing[0]}. It needs symbol, origin and score.")
    codes, symbols = pd.factorize(table["symbol"], use_na_sentinel=False)
    known = set(market.panel.symbols)
    spelt = [symbol if symbol in known else as_stock(identity.from_cell(str(symbol))) for symbol in symbols]
    column = pd.Index(market.panel.symbols).get_indexer(spelt)[codes]
    codes, origins = pd.factorize(table["origin"], use_na_sentinel=False)
    try:
        stamps = pd.to_datetime(origins.astype(str), format="mixed").tz_localize(None)
        values = table["score"].to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"The ranking's origins must be dates, and its scores numbers: {error}") from None
    day = pd.Index(market.panel.dates).get_indexer(stamps.normalize())[codes]
    counted = (column >= 0) & (day >= 0) & market.listed[day, column] & np.isfinite(values)
    if not counted.any():
        raise DataError(
            f"The ranking scores no member of {market.name} on any day from {market.panel.dates[0]} to "
            f"{market.last_day}. Check its symbols and origins."
        )
    models, names = pd.factorize(table.get("model", pd.Series(UNNAMED, table.index)), use_na_sentinel=False)
    grids = {}
    for model in np.unique(models[counted]):
        own, grid = counted & (models == model), np.full(market.listed.shape, np.nan)
        grid[day[own], column[own]] = values[own]
        if np.isfinite(grid).sum() < own.sum():
            raise DataError("The ranking scores a stock twice on one day. Keep one, or add a column `model`.")
        grids[str(names[model])] = grid
    return grids


def with_baselines(grids: Mapping[str, Floats], market: Market) -> dict[str, Floats]:
    """The baselines score the stocks and days that the others do."""
    scored = np.any([np.isfinite(grid) for grid in grids.values()], axis=0)
    columns, complete = scored.any(axis=0), dict(grids)
    for name in BASELINES:
        if name not in grids:
            complete[name] = np.full(scored.shape, np.nan)
            complete[name][:, columns] = baseline_scores(excerpt(market.panel, 0, len(scored), columns), name)
            complete[name][~scored] = np.nan
    return complete


@dataclass(frozen=True)
class _Signal:
    """(date, symbol) values, standardised as they are and by their ranks."""

    linear: Floats
    ranked: Floats
    share: Floats  # of the day's stocks that are lower, ties counting half

    @classmethod
    def of(cls, values: Floats) -> "_Signal":
        places = ranks(values)
        count = np.maximum(np.isfinite(values).sum(axis=1, keepdims=True), 1)
        return cls(standardised(values), standardised(places), (places - 0.5) / count)


def _mean(values: Floats) -> Floats:
    count = np.isfinite(values).sum(axis=1)
    return np.asarray(np.nansum(values, axis=1) / np.where(count, count, np.nan))


def _without(signal: Floats, control: Floats) -> Floats:
    """What a regression on the control leaves of each day's signal; both are standardised."""
    control = np.nan_to_num(control)
    residual = signal - _mean(signal * control)[:, None] * control
    return np.where(_mean(residual**2)[:, None] > 1e-9, standardised(residual), np.nan)


def _by_day(signal: _Signal, gain: _Signal, excess: Floats, calm: _Signal) -> dict[str, Floats]:
    fifth = np.floor(5 * signal.share)
    quintiles = {name: _mean(np.where(fifth == at, excess, np.nan)) for at, name in enumerate(QUINTILES)}
    return {
        "ic": _mean(signal.linear * gain.linear),
        "rank_ic": _mean(signal.ranked * gain.ranked),
        "neutral_ic": _mean(_without(signal.linear, calm.linear) * gain.linear),
        "neutral_rank_ic": _mean(_without(signal.ranked, calm.ranked) * gain.ranked),
        "top_minus_bottom": quintiles[QUINTILES[-1]] - quintiles[QUINTILES[0]],
        **quintiles,
    }


def _turnover(scores: Floats) -> Floats:
    """The share of the top fifth that was not in it the day before."""
    top = _Signal.of(scores).share >= 0.8
    entered = _mean(np.where(top[1:], ~top[:-1], np.nan))
    return np.concatenate([[np.nan], np.where(top[:-1].any(axis=1), entered, np.nan)])


def daily_scores(
    grids: Mapping[str, Floats],
    market: Market,
    entries: Sequence[str] = (NEXT_OPEN, QLIB),
    holdings: Sequence[int] = HOLDINGS,
) -> pd.DataFrame:
    """By model, entry, holding period and origin, with the baselines."""
    grids = with_baselines(grids, market)
    scored = np.any([np.isfinite(grid) for grid in grids.values()], axis=0)
    columns, (first, last) = scored.any(axis=0), np.flatnonzero(scored.any(axis=1))[[0, -1]]
    panel, days = excerpt(market.panel, 0, len(scored), columns), slice(first, last + 1)
    signals = {name: grid[days, columns] for name, grid in grids.items()}
    calm = baseline_scores(panel, LOW_VOLATILITY)[days]
    turnover = {name: _turnover(values) for name, values in signals.items()}
    origins, tables = panel.dates[days].astype("datetime64[ns]"), []
    for entry in entries:
        returns = Returns(unbridged(panel) if entry == QLIB else panel, entry)
        for holding in holdings:
            for name, figures in _scored(signals, returns.over(holding)[days], calm):
                keys = {"model": name, "entry": entry, "holding": holding, "origin": origins}
                tables.append(pd.DataFrame({**keys, **figures, "turnover": turnover[name]}))
    return pd.concat(tables, ignore_index=True)


def _scored(
    signals: Mapping[str, Floats], gains: Floats, calm: Floats
) -> Iterator[tuple[str, dict[str, Floats]]]:
    before = None
    for name, values in signals.items():
        both = np.isfinite(values) & np.isfinite(gains)
        both &= both.sum(axis=1, keepdims=True) >= MIN_SYMBOLS
        if before is None or not np.array_equal(both, before):  # the models mostly score the same cells
            before, known = both, np.where(both, gains, np.nan)
            gain, control = _Signal.of(known), _Signal.of(np.where(both, calm, np.nan))
        signal = _Signal.of(np.where(both, values, np.nan))
        yield name, _by_day(signal, gain, known - _mean(known)[:, None], control)


def summarised(daily: pd.DataFrame, by_year: bool = False) -> pd.DataFrame:
    """The mean of each daily score, with standard errors that allow for the overlap of holding periods."""
    keys = [*KEYS, "year"] if by_year else KEYS
    records = []
    for values, days in daily.assign(year=daily["origin"].dt.year).groupby(keys, sort=False):
        record = dict(zip(keys, values, strict=True)) | {"days": days["ic"].count()}
        for name in TESTED:
            mean, error = mean_and_error(days[name].dropna().to_numpy(), record["holding"])
            record |= {name: mean, f"{name}_error": error}
        records.append(record | days[[*QUINTILES, "turnover"]].mean().to_dict())
    table = pd.DataFrame(records)
    order = {model: at for at, model in enumerate(daily["model"].unique())}
    return table.sort_values("model", key=lambda models: models.map(order), kind="stable", ignore_index=True)


def pool_scores(forecasts: pd.DataFrame, pool: Sequence[Instrument], models: Collection[str]) -> pd.DataFrame:
    """ranking.csv of a pooled backtest, by the networks' sum for the next close. Indices cannot be bought."""
    stocks = [series for series in pool if kind_of(series.symbol) != "index"]
    rows = forecasts[
        forecasts["model"].isin(models) & (forecasts["step"] == 1) & (forecasts["target"] == "close")
    ]
    if rows.empty or len(stocks) < MIN_SYMBOLS:
        return pd.DataFrame(columns=_FILE_COLUMNS)
    market = market_of_all("the pool", stocks)
    grids = score_grids(rows.assign(score=rows["raw_forecast"] / rows["reference"]), market)
    return ranking_file(summarised(daily_scores(grids, market, (CLOSE, NEXT_OPEN), (1,))))


def ranking_file(scores: pd.DataFrame) -> pd.DataFrame:
    """The scores of a one-day holding, in the columns of ranking.csv."""
    one_day = scores[scores["holding"] == 1].reset_index(drop=True)
    labels = one_day["model"].map(lambda model: BASELINES[model].en if model in BASELINES else model)
    return one_day.assign(ranking=labels)[_FILE_COLUMNS]
