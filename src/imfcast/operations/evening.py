"""What an evening's run came to."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import pandas as pd

from imfcast.errors import ImfcastError, InputError, Notice, ServiceError
from imfcast.operations.digest import Digest
from imfcast.operations.status import Watched, failure_of
from imfcast.pipeline.runner import progress

_WAITED_FOR = 10  # sessions; a series that has been silent for longer is no longer expected tonight


@dataclass
class Evening:
    """Filled in as the run goes."""

    published: pd.DataFrame = field(default_factory=pd.DataFrame)  # the rows added to the record
    scored: int = 0  # live rows that got an outcome, or another
    corrected: int = 0  # bars
    listed: int = 0  # the stocks in a newly published ranking
    assessed: bool = False  # whether the risk of the holdings was published
    trained: dict[str, str] = field(default_factory=dict)  # by version, why
    failures: dict[str, Exception] = field(default_factory=dict)  # by symbol, file or service
    notices: list[Notice] = field(default_factory=list)
    read: dict[str, Watched] = field(default_factory=dict)  # by symbol
    markets_behind: dict[str, int] = field(default_factory=dict)  # by universe, the sessions that it lacks
    waiting_until: datetime | None = None  # the deadline of a morning that lacks the night's bars
    digest: Digest = field(default_factory=Digest)
    report: Path | None = None
    mlflow_run: str | None = None

    @contextmanager
    def set_aside(self, subject: str, but: tuple[type[Exception], ...] = ()) -> Iterator[None]:
        """An error in the block is the subject's failure, and the evening goes on."""
        try:
            yield
        except but:
            raise
        except Exception as error:
            self.failures[subject] = error
            if not isinstance(error, ImfcastError):
                progress.exception("%s failed", subject)

    @property
    def behind(self) -> dict[str, int]:
        """By symbol or universe, the finished sessions that have no bar."""
        return {symbol: watched.behind for symbol, watched in self.read.items()} | self.markets_behind

    @property
    def late(self) -> list[str]:
        """The symbols whose last session has no bar, and may still get one."""
        late = [symbol for symbol, behind in self.behind.items() if 0 < behind <= _WAITED_FOR]
        return [symbol for symbol in late if symbol not in self.failures]

    @property
    def worth_retrying(self) -> bool:
        """Bad input counts too: a file may be in the middle of its export."""
        return bool(self.late or self.failures)

    @property
    def has_news(self) -> bool:
        return bool(len(self.published) or self.listed or self.assessed)

    @property
    def summary(self) -> str:
        parts = []
        if len(self.published) or self.scored or self.corrected:
            parts.append(
                f"Published {len(self.published)} rows for {self.published['symbol'].nunique()} symbol(s), "
                f"scored {self.scored} live rows, and trained {len(self.trained)} model(s)."
            )
        if self.corrected:
            parts.append(f"{self.corrected} earlier bar(s) had been corrected.")
        if self.listed:
            parts.append(f"Ranked {self.listed} stocks.")
        if self.assessed:
            parts.append("Published the risk of the holdings.")
        if not parts and (self.failures or self.waiting_until):
            return "Nothing was published."
        return " ".join(parts) or "No new bar has arrived, so there is nothing to do."

    @property
    def failure(self) -> str:
        """A line for each thing that failed."""
        return "\n".join(f"{subject} {failure_of(error)}" for subject, error in self.failures.items())

    def raise_failures(self) -> None:
        if self.failures:
            of_input = all(isinstance(error, InputError) for error in self.failures.values())
            raise (_BadInputError if of_input else _BrokenServiceError)(self)


class EveningError(ImfcastError):
    """Part of the evening failed. The rest is published, and `evening` has it."""

    def __init__(self, evening: Evening) -> None:
        super().__init__(evening)
        self.evening = evening

    def __str__(self) -> str:
        return self.evening.failure


class _BadInputError(EveningError, InputError):
    pass


class _BrokenServiceError(EveningError, ServiceError):
    pass
