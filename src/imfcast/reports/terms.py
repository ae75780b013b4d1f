"""The language of a report, and the words that several reports use."""

import locale
import os
import re
from typing import Literal

from imfcast.data.instrument import Instrument
from imfcast.errors import Notice

TARGETS = {
    "close": Notice("close", "收盘价"),
    "open": Notice("open", "开盘价"),
    "high": Notice("high", "最高价"),
    "low": Notice("low", "最低价"),
}
RIVALS = {"naive": Notice("naive forecast", "朴素预测"), "range": Notice("range baseline", " range 基准")}
ACTUAL = Notice("Actual", "实际值")
CHANCE_ABOVE = Notice("Chance above last close", "高于最新收盘价的概率")
CHANCE_UP = Notice("Chance of a rise", "上涨概率")
CHANGE = Notice("Change", "涨跌幅")
COMPONENT = Notice("Component", "分量")
DATE = Notice("Date", "日期")
DAYS = Notice("Days", "天数")
FORECAST = Notice("Forecast", "预测值")
HIT_RATE = Notice("Hit rate", "方向命中率")
LAST_BAR = Notice("Last bar", "数据截至")
MODEL = Notice("Model", "模型")
PINBALL = Notice("Pinball", "分位数损失")
STEP = Notice("Days ahead", "预测步长")
SYMBOL = Notice("Symbol", "代码")
TARGET = Notice("Target", "预测目标")
VERDICT = Notice("Verdict", "结论")
Language = Literal["en", "zh"]
Text = str | Notice  # a plain string, such as a number or a name, reads the same in both
# What XML or UTF-8 cannot hold, and a name from a file might.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def resolve_language(setting: Literal["auto", "en", "zh"]) -> Language:
    """`auto` follows the locale: "zh_CN.UTF-8" on Linux and macOS, "Chinese (Simplified)_China" on Windows."""
    if setting != "auto":
        return setting
    stated = filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG")))
    name = next(stated, None) or locale.setlocale(locale.LC_CTYPE)
    return "zh" if name.lower().startswith(("zh", "chinese")) else "en"


def spoken(text: Text, language: Language) -> str:
    said = text if isinstance(text, str) else text.zh if language == "zh" else text.en
    return _UNWRITABLE.sub("\ufffd", said)


def phrase(*parts: Text, between: str = " ") -> Notice:
    """The parts that are not empty, joined in each language."""
    said = [part for part in parts if part]
    return Notice(between.join(spoken(p, "en") for p in said), between.join(spoken(p, "zh") for p in said))


def day_ahead(step: int) -> Notice:
    return Notice(f"Day {step}", f"第 {step} 天")


def forecast_of(target: str) -> Notice:
    return Notice(f"Forecast {target}", f"{TARGETS[target].zh}预测")


def interval(band: int) -> Notice:
    return Notice(f"{band}% interval", f"{band}% 区间")


def held(band: int) -> Notice:
    return Notice(f"{band}% held", f"{band}% 区间覆盖率")


def rmse_against(rival: str) -> Notice:
    return Notice(f"RMSE / {rival}", f"RMSE / {RIVALS[rival].zh.strip()}")


def target_title(target: str) -> Notice:
    return Notice(target.capitalize(), TARGETS[target].zh)


def part_name(part: str) -> Text:
    named = {"residue": Notice("Residue", "残差项"), "series": Notice("Whole series", "整个序列")}
    if part.startswith("band"):
        return Notice(f"Band {part[4:]}", f"频段 {part[4:]}")
    return named.get(part, part.replace("imf", "IMF "))


def title_of(series: Instrument) -> str:
    return " · ".join(filter(None, [series.symbol, series.name]))
