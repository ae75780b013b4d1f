"""Going on without MLflow when it fails."""

import re
from collections.abc import Callable
from typing import TypeVar

from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from imfcast.tracking.store import Store

T = TypeVar("T")


class Tracker:
    """The store, until its first failure. A dead server takes a while to time out, so it is not asked twice."""

    def __init__(self, connect: Callable[[], Store]) -> None:
        self._connect = connect
        self.outage: str | None = None

    def attempt(self, work: Callable[[Store], T]) -> T | None:
        """None if MLflow fails, or has failed. `outage` then says how."""
        if self.outage:
            return None
        try:
            return work(self._connect())
        except (MlflowException, SQLAlchemyError, OSError) as error:
            cause = re.sub(r"//\S*@", "//", " ".join(str(error).split()))  # a URL may hold a password
            self.outage = cause[:200]
            return None
