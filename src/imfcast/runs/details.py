"""What lies behind a table that the Python API returned, kept for its report for as long as the table lives.

`DataFrame.attrs` would be copied by every operation, and written into Parquet files.
"""

import weakref
from collections.abc import Callable
from typing import Literal

import pandas as pd

LanguageSetting = Literal["auto", "en", "zh"]
_kept: dict[int, tuple[pd.DataFrame, Callable[[pd.DataFrame], object], LanguageSetting]] = {}


def with_details(
    table: pd.DataFrame, details: Callable[[pd.DataFrame], object], language: LanguageSetting
) -> pd.DataFrame:
    """`details` is given the table when a report needs it, and must not hold it meanwhile."""
    _kept[id(table)] = table.copy(deep=False), details, language
    weakref.finalize(table, _kept.pop, id(table))
    return table


def details_of(table: pd.DataFrame) -> tuple[object, LanguageSetting]:
    """With the call's language. None for any other table, and for one whose values have been changed since."""
    if id(table) not in _kept:
        return None, "auto"
    returned, details, language = _kept[id(table)]
    return details(returned) if table.reindex(columns=returned.columns).equals(returned) else None, language
