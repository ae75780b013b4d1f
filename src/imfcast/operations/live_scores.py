"""What the track record says: the latest forecasts, and how the earlier ones did."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import pandas as pd

from imfcast.data.files.table import listed
from imfcast.data.symbols import parse_code, readings
from imfcast.errors import DataError, Notice
from imfcast.evaluation.scores import EXTREMES, score
from imfcast.evaluation.significance import LEVEL
from imfcast.operations.books import book_rows, live_risk_scores
from imfcast.operations.digest import Digest, digest_of, is_over
from imfcast.operations.lists import latest_list, live_list_scores
from imfcast.operations.record import Record, counted
from imfcast.operations.status import read_status

ENOUGH = 60  # scored days; with fewer, the coverage of an 80% band is not known within ten points


@dataclass(frozen=True)
class History:
    """`record` and `latest` have the forecast table's columns, and those that docs/record.md lists."""

    record: pd.DataFrame
    scores: pd.DataFrame  # of the live rows, as `score` gives them, with `enough`: whether n allows a verdict
    latest: pd.DataFrame  # each symbol's rows from its last origin, for the days that are not over
    digest: Digest
    notices: tuple[Notice, ...]
    # The corrected bars, then the replaced outcomes.
    corrections: pd.DataFrame = field(default_factory=pd.DataFrame)
    # Of the live lists, as `score_ranks` gives them.
    list_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    book_rows: pd.DataFrame = field(default_factory=pd.DataFrame)  # every published figure of the holdings
    book_scores: pd.DataFrame = field(default_factory=pd.DataFrame)  # as `score_risk` gives them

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


def spelt_as(known: Sequence[str], asked: Sequence[str]) -> list[str]:
    """The record's symbols that are asked for, however a code is spelt."""
    chosen = []
    for text in asked:
        code = parse_code(text)
        spellings = {
            text,
            text.removeprefix("sample:").upper(),
            code,
            *(readings(code) if code and code.isdigit() else ()),
        }
        if not (found := [symbol for symbol in known if symbol in spellings]):
            raise DataError(
                f"The track record has no forecast of {text}. It has {listed(known) or 'none yet'}."
            )
        chosen += found
    return list(dict.fromkeys(chosen))


def read_history(record: Record, now: datetime, notices: tuple[Notice, ...], digest: Digest) -> History:
    """Of the digest's symbols."""
    symbols = [line.symbol for line in digest.lines]
    whole = len(symbols) == len(record.symbols())
    rows = record.rows() if whole else pd.concat(map(record.rows, sorted(symbols)), ignore_index=True)
    bars, outcomes = (
        table if whole else table[table["symbol"].isin(symbols)]
        for table in (record.corrected_bars(), record.replaced_outcomes())
    )
    if len(bars) or len(outcomes):
        count = len(
            rows[rows["superseded"].notna()].drop_duplicates(["symbol", "model", "origin", "revision"])
        )
        notice = Notice(
            f"{len(bars)} bar(s) have been corrected: {count} forecast(s) were superseded, and {len(outcomes)} "
            "outcome(s) scored again. The record keeps them all.",
            f"共有 {len(bars)} 根K线被更正：{count} 条预测被取代，{len(outcomes)} 个结果已重新评分。原记录均保留。",
        )
        notices = (*notices, notice)
    history, watched = history_of(rows, notices, digest), read_status(record).symbols
    over = [is_over(row.date, watched.get(row.symbol), now) for row in history.latest.itertuples()]
    latest = history.latest[~np.array(over, bool)]
    history = replace(history, latest=latest, corrections=pd.concat([bars, outcomes], ignore_index=True))
    if not whole:
        return history
    books = book_rows(record)
    scores = live_list_scores(record, latest_list(record))
    return replace(history, list_scores=scores, book_rows=books, book_scores=live_risk_scores(books))


def history_of(
    record: pd.DataFrame, notices: tuple[Notice, ...] = (), digest: Digest | None = None
) -> History:
    record = record.assign(counted=counted(record))
    # Each model is scored on all its own days, since one that replaces another shares none with it.
    live = record[record["counted"]]
    parts = [score(rows) for _, rows in live.groupby("model")] or [score(live)]
    scores = pd.concat(parts, ignore_index=True)
    standing = record[record["superseded"].isna()] if "superseded" in record else record
    latest = standing[standing["origin"] == standing.groupby("symbol")["origin"].transform("max")]
    if late := int((~record["live"]).sum()):
        notice = Notice(
            f"{late} of {len(record)} rows were issued after their day's open, and are not scored.",
            f"{len(record)} 行中有 {late} 行是在其交易日开盘之后发布的，不计入成绩。",
        )
        notices = (*notices, notice)
    return History(
        record, scores.assign(enough=scores["n"] >= ENOUGH), latest, digest or digest_of(record), notices
    )
