"""Which bars a vendor has corrected, as opposed to restating the whole past after a dividend."""

import numpy as np
import pandas as pd

from imfcast.arrays import Floats, Mask
from imfcast.data.instrument import PRICES

# A day's factor over the day before's. Unlike the factor, it does not depend on where an export starts.
FACTOR_STEP = "factor step"
NEIGHBOURS = 20  # the bars on either side that tell whether a change is one of many
_PRESUMED = "later bars changed whether it is taken for a corporate action"
_WITHDRAWN = "the bar was withdrawn"

Reasons = dict[pd.Timestamp, str]  # by the day of the bar


def with_factor_steps(bars: pd.DataFrame) -> pd.DataFrame:
    return bars.assign(**{FACTOR_STEP: bars["factor"] / bars["factor"].shift()})


def differs(old: Floats, new: Floats) -> Mask:
    """Whether prices differ by more than two vendors' rounding. A missing one differs from none."""
    return np.asarray(np.abs(new - old) > np.minimum(0.0051, 1e-4 * np.abs(old)))


def corrected(old: pd.DataFrame, new: pd.DataFrame) -> Reasons:
    """How the bars differ from those kept, on the days that both reach to. Both have their factor steps."""
    old = old.loc[new.index[0] : new.index[-1]]
    reasons = dict.fromkeys(old.index.difference(new.index), _WITHDRAWN)
    days = old.index.intersection(new.index)
    old, new = old.loc[days], new.loc[days]
    changed = pd.DataFrame(differs(old[PRICES].to_numpy(), new[PRICES].to_numpy()), days, PRICES)
    changed[FACTOR_STEP] = (new[FACTOR_STEP] / old[FACTOR_STEP] - 1).abs() > 1e-4
    changed["bridged"] = old["bridged"].astype(bool) != new["bridged"].astype(bool)
    if "volume" in old and "volume" in new:
        ratio = new["volume"] / old["volume"]
        changed["volume"] = (ratio / ratio.median() - 1).abs() > 0.01  # lots for shares is no correction
    if changed.to_numpy().any():
        changed.loc[_restated(old, new, changed[PRICES].any(axis=1))] = False
    for day, row in changed[changed.any(axis=1)].iterrows():
        column = next(name for name in ("close", *changed) if row[name])
        values = f"from {old.loc[day, column]:.7g} to {new.loc[day, column]:.7g}"
        reasons[day] = _PRESUMED if column == "bridged" else f"its {column} was corrected {values}"
    return dict(sorted(reasons.items()))


def _restated(old: pd.DataFrame, new: pd.DataFrame, moved: pd.Series) -> pd.Series:
    """The days whose prices changed as their neighbours' did, and the ex-dividend day that follows them."""
    ratios = old[PRICES] / new[PRICES]
    tolerance = 0.01 + 0.01 / new["close"]  # some terminals subtract the dividend, and all round to the cent
    restated = pd.Series(False, moved.index)
    for direction in (1, -1):
        level = ratios["close"][::direction].shift().rolling(NEIGHBOURS, 5).median()[::direction]
        among_many = (
            moved[::direction].astype(float).shift().rolling(NEIGHBOURS, 5).mean()[::direction] > 0.25
        )
        alike = (ratios.div(level, axis=0) - 1).abs().max(axis=1) < tolerance
        restated |= among_many & (alike | ~moved)
    return restated


def corrected_since_issue(rows: pd.DataFrame, bars: pd.DataFrame) -> Reasons:
    """For forecasts of format 1, which kept no bars but the origin's close and the one before."""
    rows = rows[rows["origin"].between(bars.index[0], bars.index[-1]) & rows["superseded"].isna()]
    rows = rows.drop_duplicates("origin").set_index("origin")
    close, previous = bars["close"].reindex(rows.index), bars["close"].shift().reindex(rows.index)
    alone = differs(rows["reference"], close) & ~differs(rows["previous"], previous)
    reasons = dict.fromkeys(rows.index[close.isna()], _WITHDRAWN)
    for day in rows.index[alone]:
        reasons[day] = f"its close was corrected from {rows['reference'][day]:.7g} to {close[day]:.7g}"
    return reasons
