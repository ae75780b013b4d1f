"""Prefect's database in the workspace. It holds nothing irreplaceable, so a damaged one is set aside."""

import errno
import logging
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from imfcast.errors import ServiceError
from imfcast.workspace.files import atomic

_STAMP = "schema-version.txt"
_ROOM = 5_000_000  # bytes; with less, the server would start and then fail in the middle of the run


def made_by(database: Path) -> str | None:
    """The version of Prefect whose schema it has. Empty while it is being made: one cut short holds nothing."""
    stamp = database.with_name(_STAMP)
    return stamp.read_text(errors="replace") if stamp.exists() else None


@contextmanager
def prepared(database: Path) -> Iterator[bool]:
    """Yields whether the server has to make or migrate the database. The block ends once the server answers."""
    folder, stamp = database.parent, database.with_name(_STAMP)
    if shutil.disk_usage(folder).free < _ROOM:
        raise OSError(errno.ENOSPC, "No space left", str(database))
    with ExitStack() as alone:
        # Two servers that create or migrate one database at the same time both fail.
        alone.enter_context(FileLock(folder / "create.lock"))
        if database.exists() and made_by(database) != "" and (damage := _damage(database)):
            _set_aside(database, damage)
        if not database.exists() or made_by(database) == "":
            stamp.write_text("")
            for leftover in folder.glob(f"{database.name}*"):
                leftover.unlink()
        if made_by(database) == version("prefect"):
            alone.close()
            yield False
        else:
            yield True
            with atomic(stamp) as scratch:
                scratch.write_text(version("prefect"))


def _damage(database: Path) -> str | None:
    database.open("rb+").close()  # a read-only file gets an error that names it
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
            connection.execute("SELECT 1 FROM alembic_version, flow_run LIMIT 1")
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            return str(error)
        raise ServiceError(
            f"Cannot open {database}: {error}. Check that its disk can be written to, or move the file away."
        ) from None
    return None if verdict == "ok" else " ".join(verdict.split())


def _set_aside(database: Path, damage: str) -> None:
    """Only the last damaged one is kept."""
    for ending in ("", "-wal", "-shm"):
        aside = database.with_name(f"damaged.db{ending}")
        aside.unlink(missing_ok=True)
        if (file := database.with_name(database.name + ending)).exists():
            file.replace(aside)
    logging.getLogger("imfcast.progress").warning(
        "%s was damaged (%s), and is set aside as damaged.db. No forecast or model is lost, but Prefect's past "
        "runs are, and any blocks have to be made again.",
        database,
        damage[:100],
    )
