"""The table of column names, by which a header row is found and understood."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from imfcast.data.settings import Role

# In order of preference, without case, spaces, punctuation or a unit in brackets.
_NAMES = {
    "date": (
        "date tradedate tradingdate tradingday tradeday trddt 日期 交易日期 交易日 datetime 交易时间 "
        "timestamp day dt datum 时间 time"
    ),
    "symbol": (
        "tscode symbol ticker stkcd windcode thscode orderbookid stockcode seccode 证券代码 股票代码 "
        "指数代码 基金代码 indexcd idxcd code 代码 instrument"
    ),
    "name": (
        "name secname codename lstknm idxnm 证券名称 证券简称 股票名称 股票简称 "
        "指数中文简称 指数名称 基金简称 名称 简称"
    ),
    "open": (
        "open openprice openingprice opnprc oppr opnindex idxtrd02 pxopen 开盘价 开盘 今开 今开盘 开盘点位 "
        "开盘指数 日开盘价 开 開盤價 開盤 開市"
    ),
    "high": (
        "high highprice highestprice hiprc hipr hiindex idxtrd03 pxhigh 最高价 最高 最高点位 最高指数 "
        "日最高价 高 最高價"
    ),
    "low": (
        "low lowprice lowestprice loprc lopr loindex idxtrd04 pxlow 最低价 最低 最低点位 最低指数 日最低价 低 "
        "最低價"
    ),
    "close": (
        "close closeprice closingprice clsprc clpr clsindex idxtrd05 closelast pxlast 收盘价 收盘 今收 今收盘 "
        "收盘点位 收盘指数 日收盘价 收 收盤價 收盤 收市 last lastprice 最新价 price"
    ),
    "volume": (
        "volume vol tradevolume turnovervol dnshrtrd trdvol pxvolume 成交量 交易量 总手 成交股数 成交数量 总量 "
        "日个股交易股数"
    ),
    "pre_close": (
        "preclose prevclose previousclose precloseprice prevclpr 前收盘价 前收盘 前收 昨收 昨收价 昨收盘 昨收盘价"
    ),
    "adj_close": "adjprcwd adjclpr2 adjclpr1 考虑现金红利再投资的收盘价的可比价格",
    "factor": ("adjfactor factor adjustfactor backadjustfactor hfqfactor 复权因子 后复权因子 累计复权因子"),
    "status": "tradestatus 交易状态",
    "paused": "paused suspended issuspended 是否停牌",
    "bridged": "bridged",
}
_ROLES = {name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())}
_ADJUSTED = re.compile(r"(?<!un)(?<!non-)(?<!not )adj(usted)?|[qh]fq|(?<![不未])[前后]?复权")
_OF_THE_DAY = re.compile(r"^(当日|当天|今日|本日|每日|日)")
_TENCENT = ["open", "close", "high", "low", "amount"]
_STOCK_CODE, _INDEX_CODE = re.compile(r"stkcd|stock|股票"), re.compile(r"index|idx|指数")


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=4096)
def _recognise(name: str) -> tuple[str, int] | None:
    """What a column of this name holds, and the name's rank among those for the same thing."""
    text = unicodedata.normalize("NFKC", name).casefold()
    if "%" in text:
        return None
    bare = plain(re.sub(r"\(.*?\)|\[.*?\]", "", text))
    # A bilingual name, such as 收盘Close, is known by its Chinese.
    bilingual = re.fullmatch(r"([^\x00-\x7f]+)[a-z]+", bare)
    adjusted = _ADJUSTED.search(text) is not None
    for key in (bare, _ADJUSTED.sub("", bare), bilingual[1] if bilingual else "", _OF_THE_DAY.sub("", bare)):
        if key in _ROLES:
            role, rank = _ROLES[key]
            if adjusted and role in ("open", "high", "low", "close"):
                return f"adj_{role}", rank
            return role, rank if key == bare else len(_ROLES) + rank
    return None


def roles_of(names: Sequence[str], chosen: Mapping[Role, str]) -> dict[str, list[int]]:
    """For each role, the position of the best name for it: several where that name is repeated."""
    by_user = {plain(name): (str(role), -1) for role, name in chosen.items()}
    ranked: dict[str, dict[int, list[int]]] = {}
    for position, name in enumerate(names):
        if found := by_user.get(plain(name)) or _recognise(name):
            ranked.setdefault(found[0], {}).setdefault(found[1], []).append(position)
    roles = {role: positions[min(positions)] for role, positions in ranked.items()}
    if "volume" not in roles and "open" in roles:
        # Tencent's bars, known by this order, call the volume "amount".
        at = roles["open"][0]
        if [plain(name) for name in names[at : at + len(_TENCENT)]] == _TENCENT:
            roles["volume"] = [at + len(_TENCENT) - 1]
    return roles


def venue_by_header(name: str) -> str | None:
    """The exchange of a 000xxx code, where its column's name says that it is a stock's or an index's."""
    key = plain(name)
    return "SH" if _INDEX_CODE.search(key) else "SZ" if _STOCK_CODE.search(key) else None
