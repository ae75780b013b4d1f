"""A server that speaks Tushare's protocol, with its row caps, its points and its ways of failing.

with TushareServer(Market({"600519.SH": walk(600)})) as server:
    settings = DataSettings(**server.settings)  # and TUSHARE_TOKEN=server.token in the environment
"""

import json
from http.server import BaseHTTPRequestHandler

import pandas as pd

from loopback.market import kind_of
from loopback.serving import LoopbackServer

CAPS = {"daily": 6000, "index_daily": 8000, "adj_factor": 6000, "fund_daily": 2000, "fund_adj": 2000}
CAPS["index_global"] = 4000
REFUSALS = {
    "minute-limit": "抱歉，您每分钟最多访问该接口50次，权限的具体详情访问：https://tushare.pro/document/1",
    "minute-limit-reworded": "抱歉，您访问接口(daily)频率超限(50次/分钟)",
    "day-limit": "抱歉，您每天最多访问该接口8000次，权限的具体详情访问：https://tushare.pro/document/1",
}


class TushareServer(LoopbackServer):
    """A failure is an HTTP status, a key of REFUSALS, "drop", "hang", "garbage", "empty" or "echo".

    With `free`, the token may read `daily` only. With `throttle`, such as "1次/小时", it gets that many calls
    to each other endpoint. `calls` holds (endpoint, parameters).
    """

    def __init__(self, market, token="made-up-token-0123456789abcdef", free=False):
        super().__init__(_Handler, market)
        self.token, self.free, self.caps = token, free, dict(CAPS)
        self.throttle = None
        self.url = f"http://127.0.0.1:{self.server_address[1]}/dataapi"
        self.settings = {"tushare_url": self.url, "tushare_calls_per_minute": 100_000, "retry_wait": 0}

    @property
    def endpoints(self):
        return [endpoint for endpoint, _ in self.calls]

    def table(self, endpoint, asked):
        code = asked.get("ts_code")
        if endpoint.endswith("_basic"):
            named = [[code, self.market.names[code]]] if code in self.market.names else []
            return pd.DataFrame(named, columns=["ts_code", "name"])
        if "trade_date" in asked:
            return self.bars(
                self.market.day(asked["trade_date"])[int(asked.get("offset", 0)) :].head(self.caps["daily"])
            )
        span = (asked["start_date"], asked["end_date"])
        if endpoint == "index_weight":
            index = {"399300.SZ": "csi300", "000905.SH": "csi500", "000016.SH": "sse50"}[asked["index_code"]]
            months = pd.date_range(*span, freq="BME")[::-1]
            lists = [
                [f"{day:%Y%m%d}", code]
                for day in months
                for code in self.market.members_on(index, day.date())
            ]
            return pd.DataFrame(lists, columns=["trade_date", "con_code"])
        if endpoint == "trade_cal":
            days = [[f"{day:%Y%m%d}", int(opens)] for day, opens in self.market.sessions(*span).items()]
            return pd.DataFrame(days[::-1], columns=["cal_date", "is_open"])
        code = f"{code}.GI" if endpoint == "index_global" else code
        served = kind_of(code) == {
            "index_global": "global",
            "index_daily": "index",
            "fund_daily": "fund",
            "fund_adj": "fund",
        }.get(endpoint, "stock")
        return self.bars(
            self.market.rows(code if served else None, *span)[::-1]
            .head(self.caps[endpoint])
            .assign(code=code)
        )

    def bars(self, rows):
        return rows.assign(
            ts_code=rows["code"],
            trade_date=rows.index.strftime("%Y%m%d"),
            vol=rows["volume"] / 100,
            amount=rows["amount"] / 1000,
            adj_factor=rows["factor"],
        )

    def answer(self, request, failure):
        endpoint = request["api_name"]
        if request["token"] != self.token:
            return {"code": 40101, "msg": "您的token不对，请确认。"}
        if failure == "echo":
            return {"code": -1, "msg": f"内部错误 {request['token']}"}
        if failure in REFUSALS:
            return {"code": 40203, "msg": REFUSALS[failure]}
        if self.free and endpoint != "daily":
            return {"code": 40203, "msg": f"抱歉，您没有接口({endpoint})访问权限"}
        if self.throttle and endpoint != "daily" and self.endpoints.count(endpoint) > int(self.throttle[0]):
            return {"code": 40203, "msg": f"抱歉，您访问接口({endpoint})频率超限({self.throttle})"}
        fields = request["fields"].split(",")
        items = json.loads(
            self.table(endpoint, request["params"])[fields].to_json(orient="values", date_format="iso")
        )
        return {
            "code": 0,
            "msg": "",
            "data": {"fields": fields, "items": [] if failure == "empty" else items},
        }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        failure = self.server.record((request["api_name"], request["params"]))
        if self.path != f"/dataapi/{request['api_name']}":
            self._send(404, b"")
        elif failure == "hang":
            self.server.stopping.wait()
        elif failure == "down" or isinstance(failure, int):
            self._send(503 if failure == "down" else failure, b"")
        elif failure == "garbage":
            self._send(200, b"<html>Please sign in to this network</html>")
        elif failure != "drop":
            self._send(200, json.dumps(self.server.answer(request, failure)).encode())

    def _send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Keep the tests' output clean."""
