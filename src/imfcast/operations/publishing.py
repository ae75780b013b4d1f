"""Forecasting with the champions, retraining those that are due, and adding to the track record."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import pandas as pd

from imfcast.errors import DataError, ImfcastError, ServiceError
from imfcast.operations import champion, provenance
from imfcast.operations.champion import Version
from imfcast.operations.evening import Evening
from imfcast.operations.record import Record
from imfcast.operations.versions import Versions
from imfcast.operations.watchlist import Due
from imfcast.pipeline import graph
from imfcast.pipeline.plan import Plan
from imfcast.pipeline.runner import Node
from imfcast.runs.run import Run
from imfcast.runs.stage_tables import StageTables
from imfcast.tracking.model_files import stored_model


@dataclass(frozen=True)
class _Serving:
    """A registered version's forecast, under way."""

    due: Due
    version: Version
    prepared: graph.Prepared
    table: Node[pd.DataFrame]


@dataclass(frozen=True)
class _Retraining:
    due: Due
    old: Version | None
    reason: str
    fit: graph.Fit
    scores: Node[pd.DataFrame]


@dataclass(frozen=True)
class Publisher:
    run: Run
    evening: Evening
    record: Record
    versions: Versions
    clock: Callable[[], datetime]
    tables: StageTables

    def publish(self, work: Sequence[Due]) -> None:
        """The plans' stages overlap, and each is published as it ends, so an interrupted evening keeps those."""
        for job in graph.ahead(self.run.runner, self._submit(work), len(work), "models"):
            # A failure of the disk or the cluster is nobody's in particular.
            with self.evening.set_aside(_subject(job.due.plan), but=(ServiceError, OSError)):
                if isinstance(job, _Retraining):
                    self._promote(job)
                else:
                    self._serve(job)

    def _submit(self, work: Sequence[Due]) -> Iterator[_Serving | _Retraining]:
        runner, whole = self.run.runner, not self.evening.failures
        for due in work:
            job: _Serving | _Retraining | None = None
            with self.evening.set_aside(_subject(due.plan)):
                version = self.versions.serving(due.plan)
                # Without the registry, an old champion serves on: a new one could not be cited.
                every = sys.maxsize if self.versions.tracker.outage else self.run.settings.daily.retrain_every
                if reason := champion.reason_to_retrain(version, due.plan, every, self.run.now.date(), whole):
                    fit = graph.fit(runner, graph.prepare(runner, due.plan, len(work)), due.plan.folds[0])
                    job = _Retraining(due, version, reason, fit, graph.score_held_out(runner, fit))
                elif version:
                    job = self._predict(due, version)
            if job:
                yield job

    def _predict(self, due: Due, version: Version) -> _Serving:
        # A pinned version may have other settings, and must be given the inputs that it knows.
        plan, runner = replace(due.plan, recipe=version.model.recipe, refits=False), self.run.runner
        prepared = graph.prepare(runner, plan)
        return _Serving(due, version, prepared, graph.predict(runner, prepared, plan.folds[0], version.model))

    def _serve(self, job: _Serving) -> None:
        due, version, table = job.due, job.version, job.table.result()
        if flaw := champion.flaw_in_forecast(table):
            raise DataError(f"{version.citation} is not published: {flaw}. Check the latest bars.")
        tables = [(series, table[table["symbol"] == series.symbol]) for series in due.series]
        provenance.enter(self.record, due.plan, version, tables, self.clock())
        self.tables.add(job.prepared.panel, version.model, table)
        self.evening.notices += [notice for series in due.series for notice in series.notices]
        self.evening.notices += champion.partial_pool_notices(version, due.plan)

    def _promote(self, job: _Retraining) -> None:
        plan, table = job.due.plan, job.fit.table.result()
        stored = stored_model(plan, job.fit.fitted.result(), job.scores.result())
        if flaw := champion.flaw_in_forecast(table) or champion.flaw_in_scores(stored.scores, stored.label):
            self._turn_down(job, flaw)
            return
        # A fit to an earlier day serves that day alone, and does not turn the champion back.
        version = self.versions.add(plan, stored, promote=job.reason != champion.SEEN_LATER)
        self.evening.trained[version.citation or version.name] = job.reason
        self._serve(_Serving(job.due, version, job.fit.prepared, job.fit.table))

    def _turn_down(self, job: _Retraining, flaw: str) -> None:
        old, plan = job.old, job.due.plan
        serves = old and old.model.recipe == plan.recipe and not champion.has_seen_later(old, plan)
        outcome = "The old champion serves on" if serves else "Nothing is published"
        self.evening.failures[_subject(plan)] = ImfcastError(
            f"The new model is not promoted: {flaw}. {outcome}. Check the bars and the settings."
        )
        if old and serves:
            self._serve(self._predict(job.due, old))


def _subject(plan: Plan) -> str:
    return "The pooled model" if plan.recipe.pooled else plan.pool[0].symbol
