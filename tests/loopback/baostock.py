"""A server that speaks baostock's protocol, with its pages, its compression and its ways of failing.

with BaostockServer(Market({"000300.SH": walk(600)})) as server:
    settings = DataSettings(**server.settings)
"""

import json
import socketserver
import zlib
from contextlib import suppress

import pandas as pd

from loopback.serving import LoopbackServer

SEPARATOR, END, HEADER_LENGTH, COMPRESSED = "\1", b"<![CDATA[]]>\n", 21, "96"


class BaostockServer(LoopbackServer):
    """A failure is "drop", "half", "hang", "garbage", "error" or None. Logging in and out takes none.

    `calls` holds the method and its arguments; `logins` counts the sessions.
    """

    def __init__(self, market):
        super().__init__(_Handler, market)
        self.logins = 0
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
        venue, digits = arguments[0].split(".")
        code = f"{digits}.{venue.upper()}"
        if method == "query_stock_basic":
            named = [[arguments[0], self.market.names[code]]] if code in self.market.names else []
            return named, [*arguments, "code,code_name"]
        _, fields, first, last, *_ = arguments
        rows = (
            self.market.rows(code, first, last)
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
                    return

    def _answer(self, message):
        """Reply to one request, and say whether the connection stays open."""
        kind = f"{int(message.split(SEPARATOR)[1]) + 1:02}"
        method, user, *rest = message[HEADER_LENGTH:].split(SEPARATOR)[:-1]
        body, failure = ["0", "success", method, user], "down" if self.server.down else None
        if method == "login":
            self.server.logins += 1
        elif method != "logout":
            page, size, *arguments = rest
            failure = self.server.record((method, *arguments))
            rows, tail = self.server.table(method, arguments)
            rows = rows[(int(page) - 1) * int(size) : int(page) * int(size)]
            body += [page, size, json.dumps({"record": rows}), *tail]
        if failure == "error":
            body = ["10005001", "系统级别错误"]
        payload = (SEPARATOR.join(body) + SEPARATOR).encode()
        if kind == COMPRESSED:
            payload = b"not compressed" if failure == "garbage" else zlib.compress(payload)
        reply = SEPARATOR.join(["00.9.40", kind, f"{len(payload):010}"]).encode() + payload + END
        if failure == "hang":
            self.server.stopping.wait()
        elif failure not in ("down", "drop"):
            self.wfile.write(reply[: len(reply) // 2] if failure == "half" else reply)
        return failure not in ("down", "drop", "hang", "half")
