"""baostock, which needs no token and serves Shanghai and Shenzhen."""

import os
import re
from datetime import date

import pandas as pd

from imfcast.data.settings import DataSettings
from imfcast.data.sources.baostock_session import Address, query
from imfcast.data.sources.retrying import with_retries
from imfcast.data.sources.source import COLUMNS, NotOfferedError, by_date
from imfcast.data.symbols import kind_of
from imfcast.errors import ServiceError, SettingsError

ADDRESS_VARIABLE = "IMFCAST_BAOSTOCK_ADDRESS"
_UNADJUSTED = "3"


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
        raise NotOfferedError(
            f"baostock serves Shanghai and Shenzhen only, not {symbol}. "
            "Set TUSHARE_TOKEN to a token that may read it, or give a file."
        )
    return f"{venue.lower()}.{digits}"


class Baostock:
    title = "baostock"

    def __init__(self, settings: DataSettings) -> None:
        self._settings = settings
        self._address = address_of(settings)

    def bars(self, symbol: str, first: date, last: date) -> pd.DataFrame:
        fields = "date,open,high,low,close,preclose,volume,amount"
        fields += "" if kind_of(symbol) == "index" else ",tradestatus"
        arguments = (_code(symbol), fields, str(first), str(last), "d", _UNADJUSTED)
        reply = self._query(fields, "query_history_k_data_plus", *arguments)
        rows = by_date(reply, "date", "%Y-%m-%d", self.title).loc[str(first) : str(last)]
        if "tradestatus" in rows:
            rows = rows[rows["tradestatus"] != 0]
        return rows.rename(columns={"preclose": "pre_close"})[COLUMNS]

    def factors(self, symbol: str, last: date) -> None:
        """baostock derives its own factors from pre_close, so asking for them would add nothing."""

    def name(self, symbol: str) -> str | None:
        names = self._query("code_name", "query_stock_basic", _code(symbol))["code_name"]
        return str(names.iloc[0]) if len(names) else None

    def sessions(self, first: date, last: date) -> pd.Series:
        reply = self._query("calendar_date,is_trading_day", "query_trade_dates", str(first), str(last))
        return by_date(reply, "calendar_date", "%Y-%m-%d", self.title)["is_trading_day"] > 0

    def _query(self, fields: str, method: str, *arguments: str) -> pd.DataFrame:
        reply = with_retries(
            lambda: query(self._address, self._settings.timeout, method, *arguments),
            str(self._address),
            self._settings,
        )
        if not set(fields.split(",")) <= set(reply.columns):
            raise ServiceError(f"baostock's reply to {method} lacks some of its columns. Try again later.")
        return reply[fields.split(",")]
