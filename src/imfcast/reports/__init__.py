"""Results as self-contained HTML pages and SVG charts. Each function returns text, and writes nothing."""

from imfcast.reports.forecast import forecast_chart, forecast_page
from imfcast.reports.history import history_page
from imfcast.reports.language import resolve_language

__all__ = ["forecast_chart", "forecast_page", "history_page", "resolve_language"]
