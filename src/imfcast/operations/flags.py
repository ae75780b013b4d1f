"""What a symbol can be flagged for, and how the digest words it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from imfcast.errors import Notice
from imfcast.operations.status import subject_in_chinese

_MOST_NAMED = 8  # in one sentence; the others have their tags


@dataclass(frozen=True)
class Kind:
    tag: Notice  # in the symbol's line
    heading: Notice | None  # before the symbols that have it; a failure has a sentence of its own


def _kind(tag: str, heading: str, zh_tag: str, zh_heading: str) -> Kind:
    return Kind(Notice(tag, zh_tag), Notice(heading, zh_heading))


HELD_BACK = Kind(Notice("held back", "暂缓发布"), None)
FAILED = Kind(Notice("failed", "失败"), None)
MISSING = _kind("file missing", "The file is missing", "文件缺失", "文件缺失")
STALLED = _kind(
    "stalled", "Stalled or suspended, with no bar since", "未更新", "数据未更新或已停牌，最后一根K线"
)
EXPIRED = _kind("out of date", "Out of date, with forecasts for past days only", "已过期", "预测均已过期")
LIMIT_DOWN = _kind("limit-down", "Closed limit-down", "跌停", "收盘跌停")
LIMIT_UP = _kind("limit-up", "Closed limit-up", "涨停", "收盘涨停")
SPLIT = _kind(
    "split", "Shares were split or merged, and moves allow for it", "除权", "发生送转或合并，涨跌幅已复权"
)
BELOW = _kind("below 95%", "Below its 95% band", "跌破 95%", "跌破 95% 区间")
ABOVE = _kind("above 95%", "Above its 95% band", "突破 95%", "突破 95% 区间")
RISKIER = _kind("riskier", "The next day's band has widened", "风险上升", "次日区间明显变宽")
CORRECTED = _kind("corrected", "A bar was corrected", "已更正", "K线已更正")
LEFT = _kind("left", "No longer on the watchlist", "已移出", "已移出自选股")

_BY_URGENCY = [
    HELD_BACK, FAILED, MISSING, STALLED, EXPIRED, LIMIT_DOWN, LIMIT_UP, SPLIT, BELOW, ABOVE, RISKIER, CORRECTED, LEFT,
]  # fmt: skip
UNFLAGGED = len(_BY_URGENCY)


@dataclass(frozen=True)
class Flag:
    kind: Kind
    detail: str = ""  # figures, which read the same in both languages
    is_news: bool = True

    @property
    def urgency(self) -> int:
        return _BY_URGENCY.index(self.kind) if self.is_news else UNFLAGGED + 1


def sentences(flagged: Iterable[tuple[str, Flag]]) -> list[Notice]:
    """One for each kind, so that a day on which the whole market falls still fits on a screen."""
    names: dict[Kind, list[str]] = {kind: [] for kind in _BY_URGENCY}
    for symbol, flag in flagged:
        if flag.is_news:
            names[flag.kind].append(f"{symbol} ({flag.detail})" if flag.detail else symbol)
    return [
        Notice(f"{kind.heading.en}: {_listed(own).en}.", f"{kind.heading.zh}：{_listed(own).zh}。")
        for kind, own in names.items()
        if own and kind.heading
    ]


def failure_sentences(failures: Mapping[str, Notice]) -> list[Notice]:
    """Those that failed alike share one."""
    subjects = defaultdict(list)
    for subject, text in failures.items():
        subjects[text].append(PurePath(subject).name or subject)
    return [
        Notice(f"{_listed(own).en} {text.en}", f"{_listed(list(map(subject_in_chinese, own))).zh} {text.zh}")
        for text, own in subjects.items()
    ]


def _listed(names: Sequence[str]) -> Notice:
    shown, rest = names[:_MOST_NAMED], len(names) - _MOST_NAMED
    if rest <= 0:
        return Notice(", ".join(shown), "、".join(shown))
    return Notice(f"{', '.join(shown)} and {rest} more", f"{'、'.join(shown)} 等 {len(names)} 个")
