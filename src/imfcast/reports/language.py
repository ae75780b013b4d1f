"""Which language a report is in."""

import locale
import os
import re
from typing import Literal

from imfcast.errors import Notice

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
