"""What ten times the history, or ten times the symbols, costs `imfcast.forecast`."""

import time

import pandas as pd
from launching import MARKET

import imfcast


def _seconds(bars: pd.DataFrame | dict[str, pd.DataFrame], origins: int, pooled: bool = False) -> float:
    started = time.perf_counter()
    imfcast.forecast(bars, settings=imfcast.Settings(training={"origins": origins}), pooled=pooled)
    return time.perf_counter() - started


def measure() -> dict[str, float]:
    index = imfcast.read_bars(MARKET / "000300.SH.csv")
    stocks = {path.stem: imfcast.read_bars(path) for path in sorted((MARKET / "panel").glob("60*.csv"))[:10]}
    one = dict(list(stocks.items())[:1])
    _seconds(index, 250)  # imports, and the kernel
    return {
        "short": _seconds(index.tail(480 + 256), 480),
        "long": _seconds(index.tail(4800 + 256), 4800),
        "one": _seconds(one, 1250),
        "ten": _seconds(stocks, 1250),
        "ten_pooled": _seconds(stocks, 1250, pooled=True),
    }
