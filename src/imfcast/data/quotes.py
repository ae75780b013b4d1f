"""One symbol's rows as a file or a source gave them, before any cleaning."""

from dataclasses import dataclass

import pandas as pd

from imfcast.notice import Notice

PRICES = ("open", "high", "low", "close")
# Columns that say how to clean and adjust the bars, and are used up by that.
EVIDENCE = ("pre_close", "adj_close", "factor", "bridged", "status")


@dataclass(frozen=True)
class Quotes:
    """`rows` is indexed by timestamp, in any order, and has float columns: close, and any others.

    `label` names the data in messages. `identified` says that `symbol` names a security, and is no
    mere file name. `adjusted` says that the data declares its prices to be adjusted already.
    `factors` are adjustment factors by date that came apart from the rows.
    """

    symbol: str
    rows: pd.DataFrame
    label: str
    source: str
    name: str | None = None
    identified: bool = True
    adjusted: bool = False
    factors: pd.Series | None = None
    notices: tuple[Notice, ...] = ()
