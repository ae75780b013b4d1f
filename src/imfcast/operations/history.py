"""What the track record says: the latest forecasts, and how the earlier ones did."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from imfcast.data.symbols import parse_code, readings
from imfcast.errors import DataError
from imfcast.evaluation.scores import EXTREMES, score
from imfcast.evaluation.significance import LEVEL
from imfcast.notice import Notice

ENOUGH = 60  # scored days; with fewer, the coverage of an 80% band is not known within ten points


@dataclass(frozen=True)
class History:
    """`record` and `latest` have the forecast table's columns, and these:

    issued   when the row was published, in UTC
    version  the registered model that made it, as NAME/VERSION; empty if the registry was out of reach
    live     whether it was issued before its day's open. No other row is scored.
    """

    record: pd.DataFrame
    scores: pd.DataFrame  # of the live rows, as `score` gives them, with `enough`: whether n allows a verdict
    latest: pd.DataFrame  # each symbol's rows from its last origin
    notices: tuple[Notice, ...]

    def verdict(self, symbol: str, model: str, target: str) -> Notice:
        """One sentence on the live forecasts of the next day."""
        scores = self.scores.set_index(["symbol", "model", "target", "step"])
        row = scores.loc[(symbol, model, target, 1)] if (symbol, model, target, 1) in scores.index else None
        if row is None or not row["enough"]:
            count = 0 if row is None else row["n"]
            return Notice(
                f"too few to judge ({count} of {ENOUGH} days)", f"样本太少，无法判断（{count}/{ENOUGH} 天）"
            )
        if target in EXTREMES:
            return Notice(
                "judge by coverage: any model beats naive here", "请看覆盖率：任何模型在此都优于朴素预测"
            )
        if row["beats_naive"]:
            return Notice("better than naive", "显著优于朴素预测")
        if row["dm_p_adjusted"] < LEVEL:
            return Notice("worse than naive", "显著差于朴素预测")
        return Notice("no real difference from naive", "与朴素预测没有显著差异")


def of_symbols(record: pd.DataFrame, asked: Sequence[str]) -> pd.DataFrame:
    """The rows of these symbols, however a code is spelt; all rows if none is given."""
    known, chosen = list(record["symbol"].unique()), []
    for text in asked:
        code = parse_code(text)
        spellings = {
            text,
            text.removeprefix("sample:").upper(),
            code,
            *(readings(code) if code and code.isdigit() else ()),
        }
        if not (found := [symbol for symbol in known if symbol in spellings]):
            examples = ", ".join(known[:8]) + ", ..." * (len(known) > 8)
            raise DataError(f"The track record has no forecast of {text}. It has {examples}.")
        chosen += found
    return record[record["symbol"].isin(chosen or known)]


def history_of(record: pd.DataFrame, notices: tuple[Notice, ...] = ()) -> History:
    # Each model is scored on all its own days, since one that replaces another shares none with it.
    live = record[record["live"]]
    parts = [score(rows) for _, rows in live.groupby("model")] or [score(live)]
    scores = pd.concat(parts, ignore_index=True)
    latest = record[record["origin"] == record.groupby("symbol")["origin"].transform("max")]
    if late := int((~record["live"]).sum()):
        notice = Notice(
            f"{late} of {len(record)} rows were issued after their day's open, and are not scored.",
            f"{len(record)} 行中有 {late} 行是在其交易日开盘之后发布的，不计入成绩。",
        )
        notices = (*notices, notice)
    return History(record, scores.assign(enough=scores["n"] >= ENOUGH), latest, notices)
