"""Markets that the tests make themselves."""

import numpy as np
import pandas as pd
from synthetic import bars_from

import imfcast
from imfcast.data.load import from_frame
from imfcast.data.market.members import Members
from imfcast.data.settings import DataSettings
from imfcast.panel.market import market_of

QUICK_RANKING = {
    "ranking": {"trees": 12, "network": {"epochs": 1}, "decomposition": {"imfs": 1, "trials": 1}}
}
QUICK_RANKING_FLAGS = [
    "--set=ranking.trees=12", "--set=network.epochs=1", "--set=decomposition.imfs=1", "--set=decomposition.trials=1",
]  # fmt: skip


def stocks(count=12, days=200, seed=0, momentum=0.0, start="2021-01-04"):
    """Bars by code. With `momentum`, each return repeats that share of the one two days before."""
    rng = np.random.default_rng(seed)
    returns = 0.01 * rng.standard_normal((days, count))
    for day in range(2, days):
        returns[day] += momentum * returns[day - 2]
    returns += 0.005 * rng.standard_normal((days, 1))
    return {
        f"{600000 + at}.SH": bars_from(returns[:, at], 1000 * seed + at, start, price=20).assign(factor=1.0)
        for at in range(count)
    }


def spans_of(symbols, **dated):
    """All are members throughout, but for those given as s600001=(start, end)."""
    rows = [(symbol, *dated.get(f"s{symbol[:6]}", ("2000-01-01", None))) for symbol in symbols]
    spans = pd.DataFrame(rows, columns=["symbol", "start", "end"])
    return spans.assign(start=pd.to_datetime(spans["start"]), end=pd.to_datetime(spans["end"]))


def market_from(bars, name="test", **dated):
    pool = [from_frame(frame, symbol, DataSettings()) for symbol, frame in bars.items()]
    return market_of(pool, Members(name, spans_of([s for s in bars if s != "000300.SH"], **dated)))


def long_table(bars):
    """As people dump Tushare's."""
    rows = pd.concat(bars, names=["ts_code", "trade_date"]).reset_index()
    rows["trade_date"] = rows["trade_date"].dt.strftime("%Y%m%d")
    return rows.rename(columns={"volume": "vol", "factor": "adj_factor"})


def write_market(folder, bars, name="members", **dated):
    """The paths of the bars and of the members."""
    long_table(bars).to_parquet(folder / "bars.parquet")
    spans_of([s for s in bars if s != "000300.SH"], **dated).to_csv(folder / f"{name}.csv", index=False)
    return folder / "bars.parquet", folder / f"{name}.csv"


def write_qlib(folder, bars, lists):
    """Adjusted prices that start at 1, as Qlib keeps them. `lists` has spans by name."""
    calendar = pd.DatetimeIndex(sorted(set().union(*(frame.index for frame in bars.values()))))
    for part in ("calendars", "instruments"):
        (folder / part).mkdir(parents=True)
    (folder / "calendars" / "day.txt").write_text("\n".join(calendar.strftime("%Y-%m-%d")))
    for name, spans in lists.items():
        spelt = spans.assign(symbol=spans["symbol"].str[-2:] + spans["symbol"].str[:6]).fillna(calendar[-1])
        spelt.to_csv(folder / "instruments" / f"{name}.txt", sep="\t", header=False, index=False)
    for symbol, frame in bars.items():
        own = folder / "features" / f"{symbol[-2:].lower()}{symbol[:6]}"
        own.mkdir(parents=True)
        frame = frame.reindex(calendar[calendar >= frame.index[0]])
        factor = frame["factor"] / (frame["factor"] * frame["close"]).iloc[0]
        fields = {name: frame[name] * factor for name in ("open", "high", "low", "close")}
        for name, values in (fields | {"factor": factor, "volume": frame["volume"] / factor}).items():
            np.array([len(calendar) - len(frame), *values], "<f4").tofile(own / f"{name}.day.bin")
    return folder


def one_day(ranks, market, model, entry="qlib"):
    scores = imfcast.score_ranks(ranks, market)
    return scores.set_index(["model", "entry", "holding"]).loc[model, entry, 1]
