"""A universe's ranked lists in the track record, and their live scores."""

from dataclasses import dataclass
from datetime import datetime

import pandas as pd

from imfcast.evaluation.ranking import QUINTILES, TESTED, daily_scores, score_grids, summarised
from imfcast.operations.record import Record, moment
from imfcast.panel.market import Market

_RANKS = ["symbol", "name", "score", "rank", "expected", "change", "limit"]
_FIGURES = [*TESTED, *QUINTILES, "turnover"]
_RESCORED = 45  # dates: the longest holding period, and a month in which the bars may still be corrected


@dataclass(frozen=True)
class Listed:
    """A published list."""

    universe: str
    model: str
    origin: pd.Timestamp
    date: pd.Timestamp  # the session at whose open it would be traded
    version: str
    live: bool
    table: pd.DataFrame  # best first


def has_list(record: Record, universe: str, model: str, origin: pd.Timestamp) -> bool:
    query = "SELECT 1 FROM lists WHERE universe = ? AND model = ? AND origin = ?"
    return bool(record.fetch(query, universe, model, f"{origin:%Y-%m-%d}"))


def enter_list(record: Record, listed: Listed, fit: str, now: datetime) -> None:
    days = (f"{day:%Y-%m-%d}" for day in (listed.origin, listed.date))
    with record.transaction() as database:
        number = database.execute(
            "INSERT INTO lists VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            (listed.universe, listed.model, *days, moment(now), listed.version, fit, listed.live),
        ).lastrowid
        record.write(f"INSERT INTO ranks VALUES ({number}, :{', :'.join(_RANKS)})", listed.table[_RANKS])


def latest_list(record: Record) -> Listed | None:
    for row in record.select("SELECT * FROM lists ORDER BY origin DESC, id DESC LIMIT 1").itertuples():
        table = record.select("SELECT * FROM ranks WHERE list = ? ORDER BY rank", row.id)
        table = table.drop(columns="list").fillna({"name": ""})
        return Listed(row.universe, row.model, row.origin, row.date, row.version, row.live, table)
    return None


def score_lists(record: Record, market: Market, now: datetime) -> None:
    """Score the recent live lists, and any that waits for its outcome, beside the baselines on the same stocks."""
    lists = record.select(
        """SELECT id, model, origin FROM lists WHERE universe = ? AND live AND origin >= ? AND origin < ?
        AND (origin >= ? OR NOT EXISTS (SELECT 1 FROM list_scores WHERE list = id AND holding = 20))""",
        market.name,
        *(str(day) for day in (market.panel.dates[0], market.last_day, market.panel.dates[-_RESCORED:][0])),
    )
    for model, own in lists.groupby("model"):
        ranks = record.select(
            f"""SELECT symbol, model, origin, score FROM ranks JOIN lists ON list = id
            WHERE id IN ({", ".join(map(str, own["id"]))})"""
        )
        daily = daily_scores(score_grids(ranks, market), market).dropna(subset="ic")
        rows = daily.rename(columns={"model": "ranking"}).merge(own, on="origin")
        with record.transaction():
            record.write(
                """INSERT INTO replaced_outcomes
                SELECT :universe, :model, 'IC, ' || entry, :origin, holding, 0, ic, :ic, :noticed, :reason
                FROM list_scores WHERE list = :id AND ranking = :model AND entry = :entry AND holding = :holding
                AND abs(ic - :ic) > 1e-3""",
                rows[rows["ranking"] == model].assign(
                    universe=market.name,
                    noticed=moment(now),
                    reason="members' bars came late, or were corrected",
                ),
            )
            record.write(
                f"INSERT OR REPLACE INTO list_scores VALUES (:id, :ranking, :entry, :holding, :{', :'.join(_FIGURES)})",
                rows,
            )


def live_list_scores(record: Record, listed: Listed | None) -> pd.DataFrame:
    """Of all the lists of this one's universe and model, as `score_ranks` gives them. Empty until one is scored."""
    if listed is None:
        return pd.DataFrame()
    daily = record.select(
        f"""SELECT ranking AS model, entry, holding, origin, {", ".join(_FIGURES)}
        FROM list_scores JOIN lists ON list = id WHERE universe = ? AND lists.model = ?
        ORDER BY ranking != lists.model, ranking, entry, holding, origin""",
        listed.universe,
        listed.model,
    )
    return summarised(daily) if len(daily) else pd.DataFrame()
