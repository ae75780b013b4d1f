"""Adjusted prices, which every input and target is computed from."""

import pandas as pd

PRICES = ["open", "high", "low", "close"]


def adjusted(bars: pd.DataFrame) -> pd.DataFrame:
    """Open, high, low, close and any volume, in terms of the first bar's shares."""
    prices = bars[PRICES].mul(bars["factor"], axis=0)
    if "volume" in bars:
        prices["volume"] = bars["volume"] / bars["factor"]
    prices.attrs = {}  # pandas deep-copies these in every operation
    return prices
