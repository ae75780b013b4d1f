"""Writing files so that a crash leaves the old content or the new, and naming them safely."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_DEVICE_NAMES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has ended without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}")
    try:
        yield scratch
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
