"""The evening's ranking of the config's universe, by a champion of its own."""

import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from mlflow.entities.model_registry import ModelVersion

from imfcast.data.calendar import last_closed_day, packaged
from imfcast.data.symbols import MAINLAND
from imfcast.errors import ImfcastError, Notice
from imfcast.operations import champion, lists
from imfcast.operations.champion import RankerVersion
from imfcast.operations.publishing import Publisher
from imfcast.panel.market import Market
from imfcast.pipeline import ranking as plans
from imfcast.runs.market import read_market
from imfcast.runs.ranking import described, fit_tonight
from imfcast.settings.run import Settings
from imfcast.tracking.models import log_ranker
from imfcast.tracking.ranker_model import load_ranker
from imfcast.tracking.rankings import log_ranking
from imfcast.tracking.store import Store
from imfcast.workspace.records import fingerprint

_COMPLETE = 0.8  # of the members that traded the day before; with fewer, the day's bars are still arriving


def publish_list(publisher: Publisher) -> None:
    """Score the earlier lists, and publish that of the market's last evening if the record lacks it."""
    run, record, evening = publisher.run, publisher.record, publisher.evening
    market, calendar = _complete(read_market(run)), packaged(MAINLAND)
    lists.score_lists(record, market, run.now)
    model, origin = run.settings.ranking.model, plans.evening_of(market).cutoff
    behind = 0 if run.settings.as_of else calendar.sessions_between(origin, last_closed_day(run.now))
    evening.markets_behind[market.name] = behind
    if lists.has_list(record, market.name, model, pd.Timestamp(origin)):
        return
    version, table = _ranked(publisher, market, origin)
    day, now = calendar.session_after(origin), publisher.clock()
    live = now < calendar.opens_at(day)
    listed = lists.Listed(
        market.name, model, pd.Timestamp(origin), pd.Timestamp(day), version.citation, live, table
    )
    lists.enter_list(record, listed, version.fit, now)
    evening.listed = len(table)
    evening.notices += market.notices


def _complete(market: Market) -> Market:
    traded = (market.listed & market.panel.traded).sum(axis=1)
    if len(traded) > 1 and traded[-1] < _COMPLETE * traded[-2]:
        return market.known_on(market.panel.dates[-2].item())
    return market


def _ranked(publisher: Publisher, market: Market, origin: date) -> tuple[RankerVersion, pd.DataFrame]:
    run, versions = publisher.run, publisher.versions
    name = f"{champion.name_prefix(run.settings.project, market.name)}ranking.{run.settings.ranking.model}"
    recipe, train_on = plans.recipe_of(run.settings), ",".join(run.settings.train_on)
    version = versions.find(name, _read, recipe, origin)
    every = sys.maxsize if versions.tracker.outage else run.settings.daily.retrain_every
    reason = _reason_to_retrain(version, run.settings, market, origin, every)
    if version and not reason:
        if version.pinned:
            versions.notices.append(champion.pin_notice(version, recipe, origin))
        return version, _sane(plans.rank_with(run.runner, version.model, market))
    fit = fit_tonight(run.runner, market, run.settings)
    ranker = fit.fitted.result()
    table = _sane(plans.joined([plans.listed(fit.table.result(), fit.fold)], market))

    def log(store: Store, experiment: str, run_id: str) -> str:
        log_ranking(store, experiment, run_id, described(market, ranker, table))
        return log_ranker(store, experiment, run_id, ranker, market)

    new = RankerVersion(ranker, train_on, name=name, fit=fingerprint(ranker))
    new = versions.register(new, _read, log, reason != champion.SEEN_LATER, tags={"train_on": train_on})
    publisher.evening.trained[new.citation or name] = str(reason)
    return new, table


def _read(found: ModelVersion, folder: Path) -> RankerVersion:
    ranker = load_ranker(folder / "data" / "fitted")
    fit = found.tags.get("fit") or fingerprint(ranker)
    return RankerVersion(ranker, found.tags.get("train_on", ""), name=found.name, fit=fit)


def _reason_to_retrain(
    version: RankerVersion | None, settings: Settings, market: Market, origin: date, every: int
) -> str | None:
    if version is None:
        return "there is no champion yet"
    ranker, recipe = version.model, plans.recipe_of(settings)
    if ranker.cutoff > origin:
        return champion.SEEN_LATER
    if version.pinned:
        return None
    if (ranker.recipe, version.train_on) != (recipe, ",".join(settings.train_on)):
        return "the settings have changed"
    if ranker.digest != recipe.architecture.digest:
        return "a plug-in has changed"
    age = int((market.panel.dates > np.datetime64(ranker.cutoff)).sum())
    return f"the champion is {age} bars old" if age >= every else None


def _sane(table: pd.DataFrame) -> pd.DataFrame:
    if not np.isfinite(table["score"]).all() or table["score"].nunique() < 2:
        raise ImfcastError(
            Notice(
                "Its scores are not finite, or all alike, so no list is published. Check the bars and the settings.",
                "得分不是有限值或全部相同，因此未发布排名。请检查K线和设置。",
            )
        )
    return table
