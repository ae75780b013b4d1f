"""Following a symbol's bars in the track record: keeping them, scoring what they tell, and scoring it again."""

from collections.abc import Collection
from datetime import datetime

import numpy as np
import pandas as pd

from imfcast.data.instrument import PRICES, Instrument
from imfcast.operations import corrections
from imfcast.operations.corrections import Reasons, differs
from imfcast.operations.kept_bars import keep
from imfcast.operations.record import Record, moment


def follow(
    record: Record, series: Instrument, waiting: pd.DataFrame, now: datetime
) -> tuple[pd.DataFrame, Reasons]:
    """Bring the record up to these bars. Returns the rows whose outcome is new or changed, and the corrected bars.

    `waiting` are the symbol's rows with no outcome.
    """
    symbol, bars = series.symbol, corrections.with_factor_steps(series.bars)
    with record.transaction():
        before = keep(record, symbol, bars, now)
        if before is None:
            reasons = corrections.corrected_since_issue(record.rows(symbol), bars)
        else:
            reasons = corrections.corrected(_since_first_origin(record, symbol, before.known), bars)
        if reasons:
            record.correct(symbol, reasons, now)
        # A bar that arrives after later ones, like a correction, may bear on outcomes that are known already.
        filled_in = (
            before is None or not bars.loc[before.first : before.last].index.isin(before.known.index).all()
        )
        rows = record.rows(symbol) if reasons or filled_in else waiting
        if len(rows):
            days = record.fetch("SELECT date FROM corrected_bars WHERE symbol = ?", symbol)
            rows = _news(rows, settled(rows, series, [pd.Timestamp(day) for (day,) in days]), reasons)
            record.settle(rows.assign(noticed=moment(now)))
    return rows, reasons


def _since_first_origin(record: Record, symbol: str, bars: pd.DataFrame) -> pd.DataFrame:
    """An earlier bar bears on the models alone, which have their own check."""
    ((first,),) = record.fetch("SELECT MIN(origin) FROM forecasts WHERE symbol = ?", symbol)
    start = bars.index.searchsorted(pd.Timestamp(first)) if first else len(bars)
    return bars.iloc[max(0, start - corrections.NEIGHBOURS) :]


def _news(rows: pd.DataFrame, told: pd.DataFrame, reasons: Reasons) -> pd.DataFrame:
    """Those of the `told` rows whose outcome is not the one in `rows`, each with its reason."""
    old = rows.loc[told.index]
    changed = differs(old["actual"], told["actual"]) | (old["actual"].isna() != told["actual"].isna())
    reason = pd.Series("the bars are not those it was scored on", told.index)
    # Restated prices are rounded anew, so the outcome as first scored is the better one.
    explained = ~told["restated"] | old["actual"].isna()
    for day, text in reasons.items():
        touched = (told["origin"] <= day) & (day <= told["actual_date"])
        reason[touched], explained[touched] = f"{day:%Y-%m-%d}: {text}", True
    moved = old["actual_date"].notna() & (old["actual_date"] != told["actual_date"])
    reason[moved] = "its date was estimated wrongly"
    told = told.assign(reason=reason, actual_date=told["actual_date"].where(told["actual"].notna()))
    return told[changed & (explained | moved)]


def settled(
    rows: pd.DataFrame,
    series: Instrument,
    corrected: Collection[pd.Timestamp] = (),
) -> pd.DataFrame:
    """Those of the symbol's rows whose day the bars reach, with `actual` as quoted on the origin day.

    It is NaN for a day of suspension, and across a presumed corporate action. `corrected` are the days whose bars
    have ever been corrected.
    """
    bars, steps = series.bars, rows["step"].to_numpy()
    dates, origins = bars.index.to_numpy("datetime64[D]"), rows["origin"].to_numpy("datetime64[D]")
    days = series.sessions_after(origins, steps.max())[np.arange(len(rows)), steps - 1]
    reached = (origins > dates[0]) & (days <= dates[-1])
    rows, origins, days = rows[reached], origins[reached], days[reached]
    # Where the origin's bar has been withdrawn, the one before stands in for it.
    origin, before = np.searchsorted(dates, origins, side="right") - 1, np.searchsorted(dates, origins) - 1
    day = np.searchsorted(dates, days)
    close = bars["close"].to_numpy()
    factor = bars["factor"].to_numpy()
    bridged = bars["bridged"].to_numpy().cumsum()

    # After a dividend, a forward-adjusted export restates all the earlier prices. A close that stands says by how much.
    superseded = rows["superseded"].notna().to_numpy()
    then = np.where(superseded, rows["previous"], rows["reference"])
    today = close[np.where(superseded, before, origin)]
    ahead = (rows["issued"].dt.tz_localize(None) < rows["origin"]).to_numpy()  # of a bar in the future
    restated = differs(then, today) & ~(superseded & (bars.index[before].isin(corrected) | ahead))
    quoted = bars[PRICES].to_numpy()[day, [PRICES.index(target) for target in rows["target"]]]
    actual = quoted * (factor[day] / factor[origin]) * np.where(restated, then / today, 1.0)

    live = rows["live"].to_numpy().copy()
    for at in np.flatnonzero(days < rows["date"].to_numpy()):  # an estimated holiday was none
        live[at] &= rows["issued"].iloc[at] < series.calendar.opens_at(days[at].item())
    return rows.assign(
        actual=np.where((dates[day] == days) & (bridged[origin] == bridged[day]), actual, np.nan),
        actual_date=days.astype("datetime64[ns]"),
        live=live,
        restated=restated,
    )
