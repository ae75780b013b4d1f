"""Tushare through its SDK, which hides HTTP errors and row caps from its caller."""

import hashlib
import ipaddress
import os
import re
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd

from imfcast.data.settings import DataSettings
from imfcast.data.sources.pacing import wait_for_turn, with_retries
from imfcast.data.sources.source import (
    COLUMNS,
    FIRST_DAY,
    NotOfferedError,
    QuotaError,
    TransientError,
    by_date,
    dated,
)
from imfcast.data.sources.store import Store
from imfcast.data.symbols import global_index, kind_of
from imfcast.errors import ServiceError, SettingsError

URL_VARIABLE = "IMFCAST_TUSHARE_URL"
DEFAULT_URL = "https://api.tushare.pro/dataapi"
_BARS = {"stock": "daily", "index": "index_daily", "fund": "fund_daily"}
_FACTORS = {"stock": "adj_factor", "fund": "fund_adj"}
_NAMES = {"stock": "stock_basic", "index": "index_basic", "fund": "fund_basic"}
# The caps differ by endpoint and change. A reply shorter than this is taken as whole.
_SMALLEST_CAP = 100
_REFUSAL_LASTS = timedelta(days=7)
_QUOTA_RESTS = timedelta(hours=1)
_AFTER_RATE_LIMIT = 15
_FEW_CALLS = 10  # a quota of up to this many is a sample, with which no watchlist can be served
_QUOTA = re.compile(r"每(?P<per>分钟|小时|天|日)\D*(?P<calls>\d*)|(?P<count>\d+)次/(?P<unit>分钟|小时|天|日)")
_MARKET_CAP = 6000
_INDEX_CODES = {"csi300": "399300.SZ", "csi500": "000905.SH", "sse50": "000016.SH"}
_BAR_FIELDS = "trade_date,open,high,low,close,pre_close,vol,amount"
# Why an endpoint is not asked, as it is remembered.
_REFUSED, _THROTTLED, _SPENT = "refused", "throttled", "spent"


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


def require_own_address(settings: DataSettings, configured: Callable[[], DataSettings]) -> None:
    """Refuse an address for the token that only a run's parameters give. `configured` is the machine's own."""
    asked = (settings.tushare_url or DEFAULT_URL).rstrip("/")
    if asked in (DEFAULT_URL, os.environ.get(URL_VARIABLE, "").rstrip("/")):
        return
    if asked != (configured().tushare_url or "").rstrip("/"):
        raise SettingsError(
            "A run cannot choose data.tushare_url, where the token is sent. Set it in the workspace's config "
            f"or in {URL_VARIABLE}, or start `imfcast serve` again with it."
        )


def base_url(settings: DataSettings) -> str:
    url = (settings.tushare_url or os.environ.get(URL_VARIABLE) or DEFAULT_URL).rstrip("/")
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.scheme not in ("http", "https"):
        raise SettingsError(f"data.tushare_url is not a web address. Write one such as {DEFAULT_URL}.")
    if parts.scheme == "http" and not _is_loopback(host) and not settings.tushare_allow_http:
        raise SettingsError(
            f"data.tushare_url would send the token to {host} unencrypted. "
            "Use https://, or set data.tushare_allow_http = true."
        )
    return url


class Tushare:
    title = "Tushare"
    members_every = timedelta(days=28)

    def __init__(self, token: str, settings: DataSettings, store: Store) -> None:
        self._token, self._settings, self._store = token, settings, store
        self._url = base_url(settings)
        self._account = hashlib.sha256(f"{self._url} {token}".encode()).hexdigest()[:12]

    def is_throttled(self, symbol: str) -> bool:
        return bool(self._store.recall(self._key(_endpoint(symbol)))[0] == _THROTTLED)

    def bars(self, symbol: str, first: date, last: date) -> pd.DataFrame:
        if global_index(symbol):
            fields, code = _BAR_FIELDS.removesuffix(",amount"), symbol.removesuffix(".GI")
            rows = self._history(_endpoint(symbol), fields, code, first, last)
            return rows.rename(columns={"vol": "volume"}).reindex(columns=COLUMNS)
        return _in_shares(self._history(_endpoint(symbol), _BAR_FIELDS, symbol, first, last))[COLUMNS]

    def market(self, day: date) -> pd.DataFrame:
        pages: list[pd.DataFrame] = []
        while not pages or len(pages[-1]) >= _MARKET_CAP:
            offset = str(sum(map(len, pages)))
            pages.append(
                self._call("daily", f"ts_code,{_BAR_FIELDS}", trade_date=f"{day:%Y%m%d}", offset=offset)
            )
            if len(pages) > 1 and pages[-1].equals(pages[-2]):
                raise ServiceError(
                    f"Tushare's bars of {day} do not fit in a reply. Set data.source to baostock."
                )
        rows = dated(pd.concat(pages, ignore_index=True), "trade_date", "%Y%m%d", self.title, ["ts_code"])
        return _in_shares(rows).rename(columns={"ts_code": "symbol"})[["symbol", *COLUMNS]]

    def members(self, index: str, day: date) -> pd.DataFrame:
        # The lists are monthly, and a capped reply keeps the newest.
        span = _span(day - timedelta(days=62), day)
        reply = self._call("index_weight", "trade_date,con_code", index_code=_INDEX_CODES[index], **span)
        rows = dated(reply, "trade_date", "%Y%m%d", self.title, ["con_code"])
        return rows[rows.index == rows.index.max()].rename(columns={"con_code": "symbol"}).assign(name="")

    def factors(self, symbol: str, last: date) -> pd.Series | None:
        endpoint = _FACTORS.get(kind_of(symbol) or "")
        if endpoint is None:
            return None
        try:
            factors = self._history(endpoint, "trade_date,adj_factor", symbol, FIRST_DAY, last)["adj_factor"]
        except (NotOfferedError, ServiceError):
            return None  # pre_close stands in
        return factors if len(factors) else None

    def name(self, symbol: str) -> str | None:
        if global_index(symbol):
            return None
        rows = self._call(_NAMES[kind_of(symbol) or "stock"], "ts_code,name", ts_code=symbol)
        names = rows["name"][rows["ts_code"] == symbol].dropna()
        return str(names.iloc[0]) if len(names) else None

    def sessions(self, first: date, last: date) -> pd.Series:
        rows = self._call("trade_cal", "cal_date,is_open", exchange="SSE", **_span(first, last))
        return by_date(rows, "cal_date", "%Y%m%d", self.title)["is_open"] > 0

    def _history(self, endpoint: str, fields: str, symbol: str, first: date, last: date) -> pd.DataFrame:
        """A capped reply silently keeps the newest rows, so ask for what precedes it until little does."""
        pages: list[pd.DataFrame] = []
        while True:
            reply = self._call(endpoint, fields, ts_code=symbol, **_span(first, last))
            page = by_date(reply, "trade_date", "%Y%m%d", self.title).loc[str(first) : str(last)]
            pages.insert(0, page)
            longest = max(map(len, pages))
            if len(page) < max(_SMALLEST_CAP, longest) or page.index[0].date() <= first:
                return pd.concat(pages)
            last = page.index[0].date() - timedelta(days=1)

    def _key(self, endpoint: str) -> str:
        return f"refused-{self._account}-{endpoint}"

    def _call(self, endpoint: str, fields: str, **parameters: str) -> pd.DataFrame:
        needed = endpoint in (*_BARS.values(), "index_global", "index_weight")
        # Someone who insists on Tushare may have just bought the points.
        insists = self._settings.source == "tushare" and needed
        why, fresh = self._store.recall(self._key(endpoint))
        if fresh and not insists:
            raise _not_offered(endpoint, why)
        # An endpoint that a fetch can do without must not make the others seem to be down.
        address = self._url if needed else f"{self._url}/{endpoint}"
        return with_retries(lambda: self._ask(endpoint, fields, parameters), address, self._settings)

    def _refusal(self, endpoint: str, why: str) -> NotOfferedError:
        self._store.remember(self._key(endpoint), why, _QUOTA_RESTS if why == _SPENT else _REFUSAL_LASTS)
        return _not_offered(endpoint, why)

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
        if quota := _QUOTA.search(said):
            calls = quota["calls"] or quota["count"]
            if calls and int(calls) <= _FEW_CALLS:
                return self._refusal(endpoint, _THROTTLED)
            if "分钟" not in (quota["per"], quota["unit"]):
                return self._refusal(endpoint, _SPENT)
            return TransientError(
                f"Too many calls a minute to Tushare's {endpoint}. Lower data.tushare_calls_per_minute.",
                _AFTER_RATE_LIMIT,
            )
        if re.search(r"权限|积分", said):
            return self._refusal(endpoint, _REFUSED)
        if "token" in said.lower():
            return SettingsError(
                "Tushare does not accept the token. Correct TUSHARE_TOKEN, or set data.source to baostock."
            )
        return ServiceError(f"Tushare refused {endpoint}: {said}")


def _span(first: date, last: date) -> dict[str, str]:
    return {"start_date": f"{first:%Y%m%d}", "end_date": f"{last:%Y%m%d}"}


def _endpoint(symbol: str) -> str:
    return "index_global" if global_index(symbol) else _BARS[kind_of(symbol) or "stock"]


def _in_shares(rows: pd.DataFrame) -> pd.DataFrame:
    """From lots of 100 shares, and thousands of yuan."""
    return rows.assign(volume=rows["vol"] * 100, amount=rows["amount"] * 1000)


def _not_offered(endpoint: str, why: str) -> NotOfferedError:
    if why == _SPENT:
        return QuotaError(
            f"The Tushare token has used up its hourly or daily calls to {endpoint}. Try again later."
        )
    lack = "is allowed too few calls to" if why == _THROTTLED else "has too few points for"
    other = "give a file" if endpoint == "index_global" else "use baostock (data.source)"
    return NotOfferedError(f"The Tushare token {lack} {endpoint}. Earn more points, or {other}.")
