"""The rankings that take no model. Any claim of skill stands beside them."""

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.errors import Notice
from imfcast.panel.panel import Panel
from imfcast.settings.market import LOW_VOLATILITY, REVERSAL

BASELINES = {
    LOW_VOLATILITY: Notice("lowest volatility first", "低波动优先"),
    REVERSAL: Notice("five-day reversal", "五日反转"),
}


def baseline_scores(panel: Panel, name: str) -> Floats:
    """(date, symbol): minus the standard deviation of the last 20 returns, or minus the sum of the last 5."""
    returns = pd.DataFrame(np.log(panel.adjusted("close"))).diff()
    past = returns.rolling(20, min_periods=2).std() if name == LOW_VOLATILITY else returns.rolling(5, 1).sum()
    return panel.unpacked(-past.to_numpy())
