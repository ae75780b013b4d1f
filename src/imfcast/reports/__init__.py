"""Results as self-contained HTML pages. Each function returns text, and writes nothing."""

from imfcast.reports.backtest import backtest_page
from imfcast.reports.decomposition import decomposition_page
from imfcast.reports.forecast import forecast_page
from imfcast.reports.reproduction import reproduction_page
from imfcast.reports.terms import resolve_language
from imfcast.reports.track_record import history_page

__all__ = [
    "backtest_page", "decomposition_page", "forecast_page", "history_page", "reproduction_page", "resolve_language",
]  # fmt: skip
