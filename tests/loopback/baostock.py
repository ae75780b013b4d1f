"""A server that speaks baostock's protocol, with its pages, its compression and its ways of failing.

with BaostockServer(Market({"000300.SH": walk(600)})) as server:
    settings = DataSettings(**server.settings)
"""

import json
import socketserver
import zlib
from contextlib import suppress

import pandas as pd

from loopback.market import kind_of
from loopback.serving import LoopbackServer

SEPARATOR, END, HEADER_LENGTH, COMPRESSED = "\1", b"<![CDATA[]]>\n", 21, ("96", "99")
DAY_FIELDS = "date,code,open,high,low,close,preclose,volume,amount,tradestatus"
LISTS = {"query_hs300_stocks": "csi300", "query_zz500_stocks": "csi500", "query_sz50_stocks": "sse50"}
FIRST_DAYS = {"fund": "2026-01-05", "index": "2006-01-04"}


def spelt(code):
    return f"{code[-2:].lower()}.{code[:6]}"


class BaostockServer(LoopbackServer):
    """A failure is "drop", "half", "hang", "garbage", "error", "expire" or None. Logging in and out takes none.

    `calls` holds the method and its arguments; `logins` counts the sessions, and `sessions` has the open ones.
    A second one at a time gets the user `banned`.
    """

    def __init__(self, market):
        super().__init__(_Handler, market)
        self.logins, self.sessions, self.banned = 0, set(), False
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.settings = {"baostock_address": self.address, "retry_wait": 0}

    @property
    def methods(self):
        return [call[0] for call in self.calls]

    def table(self, method, arguments):
        """The rows of a query, and what follows them in the reply."""
        if method == "query_trade_dates":
            days = [
                [f"{day:%Y-%m-%d}", str(int(opens))]
                for day, opens in self.market.sessions(*arguments).items()
            ]
            return days, [*arguments, "calendar_date,is_trading_day"]
        if method == "query_daily_history_k_AStock":
            rows = self.market.day(*arguments).rename(columns={"pre_close": "preclose"})
            rows = rows.assign(date=arguments[0], code=[spelt(code) for code in rows["code"]], tradestatus=1)
            return rows[DAY_FIELDS.split(",")].astype(str).to_numpy().tolist(), [DAY_FIELDS]
        if method in LISTS:
            day = pd.Timestamp(*arguments)
            monday = (day - pd.Timedelta(days=day.day_of_week)).date()
            codes = self.market.members_on(LISTS[method], monday)
            rows = [[str(monday), spelt(code), self.market.names.get(code, "")] for code in codes]
            return rows, [*arguments, "updateDate,code,code_name"]
        venue, digits = arguments[0].split(".")
        code = f"{digits}.{venue.upper()}"
        if method == "query_stock_basic":
            named = [[arguments[0], self.market.names[code]]] if code in self.market.names else []
            return named, [*arguments, "code,code_name"]
        _, fields, first, last, *_ = arguments
        rows = (
            self.market.rows(
                code if code != "000688.SH" else None, max(first, FIRST_DAYS.get(kind_of(code), "")), last
            )
            .rename(columns={"pre_close": "preclose"})
            .assign(tradestatus=1)
        )
        if len(rows) and "tradestatus" in fields:
            # A suspended day repeats the last close, with no volume and a status of 0.
            days = pd.bdate_range(rows.index[0], rows.index[-1]).difference(
                pd.to_datetime([*self.market.holidays])
            )
            rows = rows.reindex(days.union(rows.index))
            rows = rows.fillna(
                dict.fromkeys(["open", "high", "low", "close", "preclose"], rows["close"].ffill())
            )
            rows = rows.fillna({"tradestatus": 0}).astype({"tradestatus": int})
        rows = rows.assign(date=rows.index.strftime("%Y-%m-%d"))[fields.split(",")]
        return rows.astype(str).fillna("").to_numpy().tolist(), arguments


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            for line in self.rfile:
                if self.server.stopping.is_set() or not self._answer(line.decode()):
                    break
        self.server.sessions.discard(self)

    def _answer(self, message):
        """Reply to one request, and say whether the connection stays open."""
        kind = f"{int(message.split(SEPARATOR)[1]) + 1:02}"
        method, user, *rest = message[HEADER_LENGTH:].split(SEPARATOR)[:-1]
        body, failure = ["0", "success", method, user], "down" if self.server.down else None
        if method == "login":
            self.server.logins += 1
            self.server.banned |= bool(self.server.sessions - {self})
            self.server.sessions.add(self)
        elif method == "logout":
            self.server.sessions.discard(self)
        elif method == "query_daily_history_k_AStock":
            failure = self.server.record((method, *rest))
            rows, tail = self.server.table(method, rest)
            body += [json.dumps({"record": rows}), *tail]
        else:
            page, size, *arguments = rest
            failure = self.server.record((method, *arguments))
            rows, tail = self.server.table(method, arguments)
            rows = rows[(int(page) - 1) * int(size) : int(page) * int(size)]
            body += [page, size, json.dumps({"record": rows}), *tail]
        if failure == "error":
            body = ["10005001", "系统级别错误"]
        if failure == "expire" or (method != "logout" and self not in self.server.sessions):
            self.server.sessions.discard(self)
            body = ["10001001", "用户未登录"]
        if self.server.banned and method != "logout":
            body = ["10001011", "黑名单用户，请与管理员联系"]
        if failure in ("down", "drop", "hang", "half"):
            self.server.sessions.discard(self)
        payload = (SEPARATOR.join(body) + SEPARATOR).encode()
        if kind in COMPRESSED:
            payload = b"not compressed" if failure == "garbage" else zlib.compress(payload)
        reply = SEPARATOR.join(["00.9.40", kind, f"{len(payload):010}"]).encode() + payload + END
        if failure == "hang":
            self.server.stopping.wait()
        elif failure not in ("down", "drop"):
            self.wfile.write(reply[: len(reply) // 2] if failure == "half" else reply)
        return failure not in ("down", "drop", "hang", "half")
