"""The morning forecast, the chances of a touch and the value at risk, on days that chose no setting."""

from typing import Any

import numpy as np
import pandas as pd
import tomli_w
from accuracy import OURS, WORK, backtest, panel, week
from launching import MARKET

import imfcast
from imfcast.analysis.evenings import evenings
from imfcast.analysis.holdings import Book
from imfcast.data.instrument import Instrument, adjusted
from imfcast.data.load import from_frame
from imfcast.data.settings import DataSettings
from imfcast.data.symbols import kind_of

INDEX = "000300.SH"
RALLY = ("2024-09-20", "2024-10-31")
BOOKS, HOLDINGS, HORIZON = 4, 6, 5
DISTANCES = np.array([0.5, 1, 1.5, 2, 3, 4, 6, 9]) / 100  # of the prices whose touches are scored


def _stocks(bars: dict[str, pd.DataFrame]) -> list[Instrument]:
    return [
        from_frame(frame, symbol, DataSettings())
        for symbol, frame in bars.items()
        if kind_of(symbol) == "stock"
    ]


def touch_calibration(
    bars: dict[str, pd.DataFrame], table: pd.DataFrame, every: int = 5
) -> list[dict[str, Any]]:
    """By decile of the chance given, how often the price was touched. Every stock, on every fifth day."""
    stocks, chances, happened = _stocks(bars), [], []
    prices = {series.symbol: adjusted(series.bars) for series in stocks}
    for evening in evenings(stocks, table[table["origin"].isin(table["origin"].unique()[::every])], 0):
        for symbol, paths in evening.paths.items():
            own = prices[symbol].loc[evening.origin :].iloc[: HORIZON + 1]
            if evening.origins[symbol] == evening.origin and len(own) > HORIZON:
                lows, highs = (
                    own[name].to_numpy()[1:] / own["close"].iloc[0] - 1 for name in ("low", "high")
                )
                for distance in (*DISTANCES, *-DISTANCES):
                    chances += list(paths.chance_of_touching(paths.reference * (1 + distance)))
                    happened += list(
                        np.logical_or.accumulate(highs >= distance if distance > 0 else lows <= distance)
                    )
    found = pd.DataFrame({"chance": chances, "happened": happened})
    deciles = found.groupby(np.minimum(found["chance"] * 10, 9).astype(int).rename("decile"))
    means = deciles.mean().assign(n=deciles.size())
    return means.assign(gap=(means["chance"] - means["happened"]).abs()).reset_index().to_dict("records")


def book_scores(bars: dict[str, pd.DataFrame], table: pd.DataFrame, every: int = 1) -> list[dict[str, Any]]:
    """Books of six stocks that share none, drawn at random, in equal values on the first day."""
    stocks, scores = _stocks(bars), []
    table = table[table["origin"].isin(table["origin"].unique()[::every])]
    first = table.groupby("symbol")["reference"].first()
    for number, picked in enumerate(
        np.random.default_rng(0).permutation(stocks)[: BOOKS * HOLDINGS].reshape(BOOKS, -1)
    ):
        book = Book(stocks, {series.symbol: 1e5 / first[series.symbol] for series in picked})
        scores.append(imfcast.score_risk(book.walk(table, 0, baselines=True)).assign(book=number + 1))
    return pd.concat(scores).query("step in (1, @HORIZON)").to_dict("records")


def measure_paths() -> dict[str, Any]:
    table = week().query("model == @OURS and target == 'close'")
    return {"touches": touch_calibration(panel(), table), "books": book_scores(panel(), table)}


def measure_morning() -> list[dict[str, Any]]:
    extras = [{"name": path.stem, "series": str(path)} for path in sorted((MARKET / "us").glob("*.csv"))]
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / "morning.toml").write_text(tomli_w.dumps({"features": {"extras": extras}}), encoding="utf-8")
    options = [
        "--morning",
        "--config=morning.toml",
        f"--models={OURS},range",
        "--set=backtest.refit_every=250",
    ]
    table = backtest(str(MARKET / f"{INDEX}.csv"), *options)[0]
    table, records = table.assign(width=np.log(table["hi80"] / table["lo80"])), []
    for days, rows in {"all": table, "calm": table[~table["date"].between(*RALLY)]}.items():
        scores = imfcast.score(rows).set_index(["symbol", "target", "model"])
        scores["width"] = rows.groupby(["symbol", "target", "model"])["width"].mean()
        ours, regression, evening = (scores.xs(name, level="model") for name in (OURS, "regression", "range"))
        figures = ours[["rmse_vs_naive", "coverage80", "coverage95"]].assign(
            regression=regression["rmse_vs_naive"],
            vs_regression=ours["rmse"] / regression["rmse"],
            width=ours["width"] / evening["width"],
        )
        groups = figures.groupby(
            [np.where(figures.index.get_level_values(0) == INDEX, "index", "panel"), "target"]
        )
        records += (
            groups.median()
            .rename_axis(["series", "target"])
            .reset_index()
            .assign(days=days)
            .to_dict("records")
        )
    return records
