"""Forecasting with the champions, retraining those that are due, and adding to the track record."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import pandas as pd

from imfcast.errors import DataError, ImfcastError, ServiceError, SettingsError
from imfcast.flows import steps
from imfcast.flows.context import Run
from imfcast.flows.forecast import fit_and_score
from imfcast.operations import champion, provenance
from imfcast.operations.champion import Version
from imfcast.operations.evening import Evening
from imfcast.operations.record import Record
from imfcast.operations.versions import Versions
from imfcast.operations.watchlist import Due
from imfcast.pipeline.plan import Plan
from imfcast.tasks.fanout import progress


@dataclass(frozen=True)
class _Job:
    due: Due
    version: Version | None
    retrain: str | None  # the reason

    @property
    def plan(self) -> Plan:
        return self.due.plan


@dataclass(frozen=True)
class Publisher:
    run: Run
    evening: Evening
    record: Record
    versions: Versions
    clock: Callable[[], datetime]

    def publish(self, work: Sequence[Due]) -> None:
        """Batch by batch, so that an interrupted evening keeps what it has done."""
        done, whole = 0, not self.evening.failures
        for batch in steps.batches(self.run, work, [len(due.plan.pool) for due in work]):
            jobs = []
            for due in batch:
                with self.evening.set_aside(_subject(due.plan)):
                    jobs.append(self._job(due, whole))
            self._isolated(self._predict, [job for job in jobs if not job.retrain])
            self._isolated(self._retrain, [job for job in jobs if job.retrain])
            done += len(batch)
            progress.info("%d of %d models done", done, len(work))

    def _job(self, due: Due, whole: bool) -> _Job:
        version = self.versions.serving(due.plan)
        # Without the registry, an old champion serves on: a new one could not be cited.
        every = sys.maxsize if self.versions.tracker.outage else self.run.settings.daily.retrain_every
        return _Job(
            due, version, champion.reason_to_retrain(version, due.plan, every, self.run.now.date(), whole)
        )

    def _isolated(self, work: Callable[[Sequence[_Job]], None], jobs: Sequence[_Job]) -> None:
        """Side by side; after an error one at a time, to find whose it is. What was done is in the cache."""
        try:
            work(jobs)
        except (ServiceError, SettingsError, OSError):
            raise  # the disk or the cluster, which is nobody's in particular
        except Exception:
            for job in jobs:
                with self.evening.set_aside(_subject(job.plan)):
                    series, target = job.due.series[0], job.plan.recipe.target[-1]
                    if not self.record.count(series.symbol, job.plan.label, target, series.bars.index[-1]):
                        work([job])

    def _predict(self, jobs: Sequence[_Job]) -> None:
        served = [(job.due, job.version) for job in jobs if job.version]
        # A pinned version may have other settings, and must be given the inputs that it knows.
        plans = [replace(due.plan, recipe=version.model.recipe, refits=False) for due, version in served]
        fits = [(p, rows, p.folds[0]) for p, rows in zip(plans, steps.prepare(self.run, plans), strict=True)]
        tables = steps.predict(self.run, fits, [version.model for _, version in served])
        for (due, version), table in zip(served, tables, strict=True):
            if flaw := champion.flaw_in_forecast(table):
                raise DataError(f"{version.citation} is not published: {flaw}. Check the latest bars.")
            self._enter(due, table, version)

    def _retrain(self, jobs: Sequence[_Job]) -> None:
        plans = [job.plan for job in jobs]
        rows = steps.prepare(self.run, plans)
        fitted = fit_and_score(self.run, plans, rows)
        fits = [(plan, own, plan.folds[0]) for plan, own in zip(plans, rows, strict=True)]
        tables = steps.predict(self.run, fits, [stored.model for stored in fitted])
        for job, stored, table in zip(jobs, fitted, tables, strict=True):
            if flaw := champion.flaw_in_forecast(table) or champion.flaw_in_scores(
                stored.scores, stored.label
            ):
                self._turn_down(job, flaw)
                continue
            # A fit to an earlier day serves that day alone, and does not turn the champion back.
            version = self.versions.add(job.plan, stored, promote=job.retrain != champion.SEEN_LATER)
            self.evening.trained[version.citation or version.name] = str(job.retrain)
            self._enter(job.due, table, version)

    def _turn_down(self, job: _Job, flaw: str) -> None:
        old = job.version
        serves = old and old.model.recipe == job.plan.recipe and not champion.has_seen_later(old, job.plan)
        outcome = "The old champion serves on" if serves else "Nothing is published"
        self.evening.failures[_subject(job.plan)] = ImfcastError(
            f"The new model is not promoted: {flaw}. {outcome}. Check the bars and the settings."
        )
        if serves:
            self._predict([job])

    def _enter(self, due: Due, table: pd.DataFrame, version: Version) -> None:
        tables = [(series, table[table["symbol"] == series.symbol]) for series in due.series]
        provenance.enter(self.record, due.plan, version, tables, self.clock())
        self.evening.notices += [notice for series in due.series for notice in series.notices]
        self.evening.notices += champion.partial_pool_notices(version, due.plan)


def _subject(plan: Plan) -> str:
    return "The pooled model" if plan.recipe.pooled else plan.pool[0].symbol
