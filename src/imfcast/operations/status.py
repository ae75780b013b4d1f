"""What the last evening found of each symbol, noted in the track record so that `history` can say it too."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import TypeAdapter

from imfcast.data.adjustment import HeldBackError
from imfcast.errors import DataError, ImfcastError, Notice, ServiceError, SettingsError
from imfcast.operations.record import Record
from imfcast.settings.run import Settings

_NOTE = "status"
_SUBJECTS = {
    "The run": "本次运行",
    "The morning": "早间预测",
    "The report": "报告",
    "The pooled model": "合并模型",
    "The holdings": "持仓",
    "The ranking": "排名",
}
# For an error that has no Chinese of its own.
_CAUSES = {
    DataError: "数据无法读取或不可用，请检查后重新导出",
    SettingsError: "设置有误，请修改配置文件",
    ServiceError: "数据源、服务器或磁盘出现故障，请稍后重试",
    Exception: "程序出错",
}


@dataclass(frozen=True)
class Watched:
    """A symbol as it was last read."""

    entry: str  # in the watchlist
    spec: str  # the code or the file that the entry led to
    name: str | None
    behind: int  # the finished sessions after its last bar
    day_ends: float  # hours from a date's midnight in UTC to the end of its session


@dataclass(frozen=True)
class Status:
    checked: datetime | None = None
    watchlist: tuple[str, ...] = ()
    symbols: dict[str, Watched] = field(default_factory=dict)  # with those that have left
    # By symbol, file or service: what followed its name.
    failures: dict[str, Notice] = field(default_factory=dict)
    held_back: tuple[str, ...] = ()
    universe: str | None = None


_STATUS = TypeAdapter(Status)


def read_status(record: Record) -> Status:
    return _STATUS.validate_json(record.recall(_NOTE) or "{}")


def status_after(
    record: Record,
    now: datetime,
    settings: Settings,
    read: Mapping[str, Watched],
    failures: Mapping[str, Exception],
) -> Status:
    return Status(
        now,
        settings.watchlist,
        {**read_status(record).symbols, **read},
        {subject: failure_of(error) for subject, error in failures.items()},
        tuple(subject for subject, error in failures.items() if isinstance(error, HeldBackError)),
        settings.universe,
    )


def note_status(record: Record, status: Status) -> None:
    record.note(_NOTE, _STATUS.dump_json(status).decode())


def explained(error: Exception) -> str:
    return str(error) if isinstance(error, ImfcastError) else f"{type(error).__name__}: {error}"


def failure_of(error: Exception) -> Notice:
    """What follows the name of the symbol, the file or the service that failed."""
    if isinstance(error, HeldBackError):
        return Notice(f"is held back: {error}", f"已暂缓发布：{error.notice.zh}")
    cause = next(text for kind, text in _CAUSES.items() if isinstance(error, kind))
    own = next((argument.zh for argument in error.args if isinstance(argument, Notice)), None)
    return Notice(f"failed: {explained(error)}", f"失败：{own or f'{cause}。英文详情：{explained(error)}'}")


def subject_in_chinese(subject: str) -> str:
    return _SUBJECTS.get(subject, subject)
