"""baostock, which needs no token and serves Shanghai and Shenzhen."""

import os
import re
from datetime import date, timedelta

import pandas as pd

from imfcast.data.settings import DataSettings
from imfcast.data.sources.baostock_session import Address, Ban, query
from imfcast.data.sources.pacing import take_turn, with_retries
from imfcast.data.sources.source import COLUMNS, QuotaError, UnknownCodeError, by_date, dated
from imfcast.data.sources.store import Store
from imfcast.data.symbols import kind_of, parse_code
from imfcast.errors import ServiceError, SettingsError

ADDRESS_VARIABLE = "IMFCAST_BAOSTOCK_ADDRESS"
_UNADJUSTED = "3"
_BAR_FIELDS = "date,open,high,low,close,preclose,volume,amount"
_LISTS = {"csi300": "query_hs300_stocks", "csi500": "query_zz500_stocks", "sse50": "query_sz50_stocks"}
_QUERIES_A_DAY = 10_000  # it bans at 50,000 requests, and a whole history takes up to five


def address_of(settings: DataSettings) -> Address:
    given = settings.baostock_address or os.environ.get(ADDRESS_VARIABLE)
    if not given:
        from baostock.common import contants

        return contants.BAOSTOCK_SERVER_IP, contants.BAOSTOCK_SERVER_PORT
    match = re.fullmatch(r"\[?([\w.:-]+?)\]?:([0-9]{1,5})", given)
    if not match or int(match[2]) >= 2**16:
        raise SettingsError(f"data.baostock_address is {given!r}. Write it as HOST:PORT.")
    return match[1], int(match[2])


def _code(symbol: str) -> str:
    digits, venue = symbol.split(".")
    if venue not in ("SH", "SZ"):
        raise UnknownCodeError(
            f"baostock serves Shanghai and Shenzhen only, not {symbol}. "
            "Set TUSHARE_TOKEN to a token that may read it, or give a file."
        )
    return f"{venue.lower()}.{digits}"


def _traded(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[rows["tradestatus"] != 0] if "tradestatus" in rows else rows
    return rows.rename(columns={"preclose": "pre_close"})


class Baostock:
    title = "baostock"
    members_every = timedelta(days=7)

    def __init__(self, settings: DataSettings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._address = address_of(settings)
        self._server = "baostock-{}-{}".format(*self._address)
        self._ban = Ban(store, self._server)

    def is_throttled(self, symbol: str) -> bool:
        return False

    def bars(self, symbol: str, first: date, last: date) -> pd.DataFrame:
        fields = _BAR_FIELDS + ("" if kind_of(symbol) == "index" else ",tradestatus")
        arguments = (_code(symbol), fields, str(first), str(last), "d", _UNADJUSTED)
        reply = self._query(fields, "query_history_k_data_plus", *arguments)
        return _traded(by_date(reply, "date", "%Y-%m-%d", self.title).loc[str(first) : str(last)])[COLUMNS]

    def market(self, day: date) -> pd.DataFrame:
        reply = self._query(f"code,{_BAR_FIELDS},tradestatus", "query_daily_history_k_AStock", str(day))
        rows = _traded(dated(reply, "date", "%Y-%m-%d", self.title, ["code"]))
        return rows.assign(symbol=rows["code"].map(parse_code))[["symbol", *COLUMNS]]

    def members(self, index: str, day: date) -> pd.DataFrame:
        reply = self._query("updateDate,code,code_name", _LISTS[index], str(day))
        rows = dated(reply, "updateDate", "%Y-%m-%d", self.title, ["code", "code_name"])
        return pd.DataFrame({"symbol": rows["code"].map(parse_code), "name": rows["code_name"]})

    def factors(self, symbol: str, last: date) -> None:
        """baostock derives its own factors from pre_close, so asking for them would add nothing."""

    def name(self, symbol: str) -> str | None:
        names = self._query("code_name", "query_stock_basic", _code(symbol))["code_name"]
        return str(names.iloc[0]) if len(names) else None

    def sessions(self, first: date, last: date) -> pd.Series:
        reply = self._query("calendar_date,is_trading_day", "query_trade_dates", str(first), str(last))
        return by_date(reply, "calendar_date", "%Y-%m-%d", self.title)["is_trading_day"] > 0

    def _query(self, fields: str, method: str, *arguments: str) -> pd.DataFrame:
        def ask() -> pd.DataFrame:
            if take_turn(self._store.path("calls", self._server, ".times"), _QUERIES_A_DAY, 86_400):
                raise QuotaError("baostock was asked as often as it allows in a day. Try again tomorrow.")
            return query(self._address, self._settings.timeout, method, *arguments, ban=self._ban)

        reply = with_retries(ask, str(self._address), self._settings)
        if reply.empty:
            return reply.reindex(columns=fields.split(","))
        if not set(fields.split(",")) <= set(reply.columns):
            raise ServiceError(f"baostock's reply to {method} lacks some of its columns. Try again later.")
        return reply[fields.split(",")]
