"""Tushare through its SDK, which hides HTTP errors and row caps from its caller."""

import hashlib
import ipaddress
import os
import re
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd

from imfcast.data.settings import DataSettings
from imfcast.data.sources.pacing import wait_for_turn
from imfcast.data.sources.retrying import with_retries
from imfcast.data.sources.source import COLUMNS, FIRST_DAY, NotOfferedError, TransientError, by_date
from imfcast.data.sources.store import Store
from imfcast.data.symbols import kind_of
from imfcast.errors import ServiceError, SettingsError

URL_VARIABLE = "IMFCAST_TUSHARE_URL"
_URL = "https://api.tushare.pro/dataapi"
_BARS = {"stock": "daily", "index": "index_daily", "fund": "fund_daily"}
_FACTORS = {"stock": "adj_factor", "fund": "fund_adj"}
_NAMES = {"stock": "stock_basic", "index": "index_basic", "fund": "fund_basic"}
# The caps differ by endpoint and change. A reply shorter than this is taken as whole.
_SMALLEST_CAP = 100
_REFUSAL_LASTS = timedelta(days=7)
_AFTER_RATE_LIMIT = 15


def find_token() -> str | None:
    """Where the SDK looks. Its own function prints when there is no token."""
    token = os.environ.get("TUSHARE_TOKEN", "").strip() or os.environ.get("TS_TOKEN", "").strip()
    saved = Path.home() / "tk.csv"
    if not token and saved.is_file():
        token = "".join(saved.read_text(encoding="utf-8", errors="replace").split()[1:2])
    return token or None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def base_url(settings: DataSettings) -> str:
    url = (settings.tushare_url or os.environ.get(URL_VARIABLE) or _URL).rstrip("/")
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.scheme not in ("http", "https"):
        raise SettingsError(f"data.tushare_url is not a web address. Write one such as {_URL}.")
    if parts.scheme == "http" and not _is_loopback(host) and not settings.tushare_allow_http:
        raise SettingsError(
            f"data.tushare_url would send the token to {host} unencrypted. "
            "Use https://, or set data.tushare_allow_http = true."
        )
    return url


class Tushare:
    title = "Tushare"

    def __init__(self, token: str, settings: DataSettings, store: Store) -> None:
        self._token, self._settings, self._store = token, settings, store
        self._url = base_url(settings)
        self._account = hashlib.sha256(f"{self._url} {token}".encode()).hexdigest()[:12]

    def bars(self, symbol: str, first: date, last: date) -> pd.DataFrame:
        fields = "trade_date,open,high,low,close,pre_close,vol,amount"
        rows = self._history(_BARS[kind_of(symbol) or "stock"], fields, symbol, first, last)
        # Lots of 100 shares, and thousands of yuan.
        return rows.assign(volume=rows["vol"] * 100, amount=rows["amount"] * 1000)[COLUMNS]

    def factors(self, symbol: str, last: date) -> pd.Series | None:
        endpoint = _FACTORS.get(kind_of(symbol) or "")
        if endpoint is None:
            return None
        try:
            factors = self._history(endpoint, "trade_date,adj_factor", symbol, FIRST_DAY, last)["adj_factor"]
        except NotOfferedError:
            return None
        return factors if len(factors) else None

    def name(self, symbol: str) -> str | None:
        rows = self._call(_NAMES[kind_of(symbol) or "stock"], "ts_code,name", ts_code=symbol)
        names = rows["name"][rows["ts_code"] == symbol].dropna()
        return str(names.iloc[0]) if len(names) else None

    def sessions(self, first: date, last: date) -> pd.Series:
        rows = self._call(
            "trade_cal",
            "cal_date,is_open",
            exchange="SSE",
            start_date=f"{first:%Y%m%d}",
            end_date=f"{last:%Y%m%d}",
        )
        return by_date(rows, "cal_date", "%Y%m%d", self.title)["is_open"] > 0

    def _history(self, endpoint: str, fields: str, symbol: str, first: date, last: date) -> pd.DataFrame:
        """A capped reply silently keeps the newest rows, so ask for what precedes it until little does."""
        pages: list[pd.DataFrame] = []
        while True:
            span = {"start_date": f"{first:%Y%m%d}", "end_date": f"{last:%Y%m%d}"}
            reply = self._call(endpoint, fields, ts_code=symbol, **span)
            page = by_date(reply, "trade_date", "%Y%m%d", self.title).loc[str(first) : str(last)]
            pages.insert(0, page)
            longest = max(map(len, pages))
            if len(page) < max(_SMALLEST_CAP, longest) or page.index[0].date() <= first:
                return pd.concat(pages)
            last = page.index[0].date() - timedelta(days=1)

    def _call(self, endpoint: str, fields: str, **parameters: str) -> pd.DataFrame:
        key = f"refused-{self._account}-{endpoint}"
        # Someone who insists on Tushare may have just bought the points.
        insists = self._settings.source == "tushare" and endpoint in _BARS.values()
        if self._store.recall(key)[1] and not insists:
            raise _too_few_points(endpoint)
        try:
            return with_retries(lambda: self._ask(endpoint, fields, parameters), self._url, self._settings)
        except NotOfferedError:
            self._store.remember(key, True, _REFUSAL_LASTS)
            raise

    def _ask(self, endpoint: str, fields: str, parameters: dict[str, str]) -> pd.DataFrame:
        from tushare.pro.client import DataApi

        ledger = self._store.path("calls", f"{self._account}-{endpoint}", ".times")
        wait_for_turn(ledger, self._settings.tushare_calls_per_minute)
        client = DataApi(self._token, timeout=self._settings.timeout)
        client._DataApi__http_url = self._url
        try:
            reply = client.query(endpoint, fields=fields, **parameters)
        except Exception as error:
            failure = self._failure(endpoint, error)
        else:
            if set(fields.split(",")) <= set(reply.columns):
                return reply[fields.split(",")]
            # A true empty reply has its columns.
            failure = TransientError("Tushare answered with an HTTP error. Try again later.")
        # Raised out here so that it has no link to the SDK's error, which may quote the token.
        raise failure

    def _failure(self, endpoint: str, error: Exception) -> Exception:
        # The SDK raises a bare Exception for the service's refusals, and lets all else through.
        if type(error) is not Exception:
            return TransientError(
                f"Tushare did not answer properly ({type(error).__name__}). Check the network, or try later."
            )
        said = " ".join(str(error).replace(self._token, "***").split())[:200]
        if re.search(r"每分钟|/分钟", said):
            return TransientError(
                f"Too many calls a minute to Tushare's {endpoint}. Lower data.tushare_calls_per_minute.",
                _AFTER_RATE_LIMIT,
            )
        if re.search(r"每小时|每天|每日|/小时|/天", said):
            return ServiceError(
                f"This token has used up its hourly or daily calls to {endpoint}. Try again later."
            )
        if re.search(r"权限|积分", said):
            return _too_few_points(endpoint)
        if "token" in said.lower():
            return SettingsError(
                "Tushare does not accept the token. Correct TUSHARE_TOKEN, or set data.source to baostock."
            )
        return ServiceError(f"Tushare refused {endpoint}: {said}")


def _too_few_points(endpoint: str) -> NotOfferedError:
    return NotOfferedError(
        f"The Tushare token has too few points for {endpoint}. Earn more, or use baostock (data.source)."
    )
