"""Results as self-contained HTML pages and SVG charts. Each function returns text, and writes nothing."""

from imfcast.reports.backtest import backtest_chart, backtest_page
from imfcast.reports.decomposition import decomposition_page
from imfcast.reports.forecast import forecast_chart, forecast_page
from imfcast.reports.reproduction import reproduction_chart, reproduction_page
from imfcast.reports.terms import resolve_language
from imfcast.reports.track_record import history_page
from imfcast.reports.tuning import tuning_chart

__all__ = [
    "backtest_chart", "backtest_page", "decomposition_page", "forecast_chart", "forecast_page",
    "history_page", "reproduction_chart", "reproduction_page", "resolve_language", "tuning_chart",
]  # fmt: skip
