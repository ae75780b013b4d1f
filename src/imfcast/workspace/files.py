"""Writing files so that a crash leaves the old content or the new, and naming them safely."""

import errno
import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from imfcast.errors import ServiceError

_DEVICE_NAMES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has ended without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        if sync:  # a file with a checksum, which can be made again, need not wait for the disk
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def safe_name(text: str) -> str:
    """A file name for `text` that is valid on every platform, and differs for different texts."""
    name = re.sub(r"[^\w.-]", "_", text)[:60].strip(".")
    if name and name == text and not _DEVICE_NAMES.fullmatch(name):
        return name
    return f"{name.replace('.', '_')}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def write_private(text: str, path: Path) -> None:
    """Write a file that only its owner can read, at any moment."""
    with atomic(path) as scratch:
        scratch.touch(0o600)
        scratch.write_text(text, encoding="utf-8")


def disk_failure(error: OSError, path: Path) -> ServiceError | None:
    """What to tell the user, if the disk is at fault. `path` is named where the error names no file."""
    remedies = {
        errno.ENOSPC: "the disk is full. Free some space; the workspace's cache is safe to delete.",
        errno.EDQUOT: "your disk quota is used up. Free some space; the workspace's cache is safe to delete.",
        errno.EROFS: "the disk is read-only. Mount it for writing, or set IMFCAST_HOME to another folder.",
        errno.EACCES: "permission is denied. Correct its owner and mode, or set IMFCAST_HOME to another folder.",
    }
    remedy = remedies.get(error.errno or 0)
    return ServiceError(f"Cannot use {error.filename or path}: {remedy}") if remedy else None
