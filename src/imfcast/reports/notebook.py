"""The report of whatever a call from Python returned."""

import pandas as pd

from imfcast.errors import DataError, SettingsError
from imfcast.reports.backtest import backtest_page
from imfcast.reports.forecast import forecast_page
from imfcast.reports.ranking import ranking_backtest_page, ranking_page
from imfcast.reports.report import Report
from imfcast.reports.reproduction import reproduction_page
from imfcast.reports.terms import resolve_language
from imfcast.reports.tuning import tuning_page
from imfcast.results import (
    Backtest,
    LanguageSetting,
    Ranking,
    RankingBacktest,
    Reproduction,
    Tuning,
    details_of,
)


def report(result: pd.DataFrame | Reproduction | Tuning, language: LanguageSetting | None = None) -> Report:
    """The report that the command would write. As the last value of a notebook's cell, it shows there.

    Parameters
    ----------
    result
        What `forecast`, `backtest`, `rank`, `reproduce` or `tune` returned. A backtest's table may also be
        filtered, or read from a file.
    language
        "en" or "zh". By default that of the call's settings, which follows the locale.

    Returns
    -------
    The HTML, as text. Its ``figures`` are SVG for print and its ``tables`` DataFrames; ``save(folder)`` writes
    them all, the tables as CSV and LaTeX.

    Examples
    --------
    >>> imfcast.report(imfcast.backtest(bars, ["lstm", "garch"])).save("results")
    """
    if language not in (None, "auto", "en", "zh"):
        raise SettingsError(f'The language cannot be {language!r}. Give "en" or "zh".')
    chosen: LanguageSetting
    details, chosen = details_of(result) if isinstance(result, pd.DataFrame) else (result, "auto")
    if isinstance(details, Tuning):
        chosen = details.settings.language
    spoken = resolve_language(language or chosen)
    match details:
        case Backtest():
            return backtest_page(details, spoken)
        case Ranking():
            return ranking_page(details, spoken)
        case RankingBacktest():
            return ranking_backtest_page(details, spoken)
        case Reproduction():
            return reproduction_page(details, spoken)
        case Tuning():
            return tuning_page(details, spoken)
        case list() if isinstance(result, pd.DataFrame):
            return forecast_page(details, spoken)
    if isinstance(result, pd.DataFrame) and "actual" in result and result["actual"].notna().any():
        return backtest_page(result, spoken)
    raise DataError(
        "Only a backtest's table holds all that its report shows. Give what forecast, rank, reproduce or tune "
        "returned, unchanged."
    )
