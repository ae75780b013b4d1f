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
from imfcast.flows.watchlist import set_aside, unpublished
from imfcast.operations import champion, entries
from imfcast.operations.champion import Version
from imfcast.operations.evening import Evening
from imfcast.operations.record import Record
from imfcast.operations.versions import Versions
from imfcast.pipeline.plan import Plan
from imfcast.tasks.fanout import progress


@dataclass(frozen=True)
class _Job:
    plan: Plan
    version: Version | None
    retrain: str | None  # the reason


@dataclass(frozen=True)
class Publisher:
    run: Run
    evening: Evening
    record: Record
    versions: Versions
    clock: Callable[[], datetime]

    def publish(self, plans: Sequence[Plan]) -> None:
        """Batch by batch, so that an interrupted evening keeps what it has done."""
        done, whole = 0, not self.evening.failures
        for batch in steps.batches(self.run, plans, [len(plan.pool) for plan in plans]):
            jobs = []
            for plan in batch:
                with set_aside(self.evening, _subject(plan)):
                    jobs.append(self._job(plan, whole))
            self._isolated(self._predict, [job for job in jobs if not job.retrain])
            self._isolated(self._retrain, [job for job in jobs if job.retrain])
            done += len(batch)
            progress.info("%d of %d models done", done, len(plans))

    def _job(self, plan: Plan, whole: bool) -> _Job:
        version = self.versions.serving(plan)
        # Without the registry, an old champion serves on: a new one could not be cited.
        every = sys.maxsize if self.versions.tracker.outage else self.run.settings.daily.retrain_every
        return _Job(plan, version, champion.reason_to_retrain(version, plan, every, whole))

    def _isolated(self, work: Callable[[Sequence[_Job]], None], jobs: Sequence[_Job]) -> None:
        """Side by side; after an error one at a time, to find whose it is. What was done is in the cache."""
        try:
            work(jobs)
        except (ServiceError, SettingsError, OSError):
            raise  # the disk or the cluster, which is nobody's in particular
        except Exception:
            for job in jobs:
                with set_aside(self.evening, _subject(job.plan)):
                    if unpublished(job.plan, self.record):
                        work([job])

    def _predict(self, jobs: Sequence[_Job]) -> None:
        served = [(job.plan, job.version) for job in jobs if job.version]
        # A pinned version may have other settings, and must be given the inputs that it knows.
        plans = [replace(plan, recipe=version.model.recipe, refits=False) for plan, version in served]
        fits = [(p, rows, p.folds[0]) for p, rows in zip(plans, steps.prepare(self.run, plans), strict=True)]
        tables = steps.predict(self.run, fits, [version.model for _, version in served])
        for (plan, version), table in zip(served, tables, strict=True):
            if flaw := champion.flaw_in_forecast(table):
                raise DataError(f"{version.citation} is not published: {flaw}. Check the latest bars.")
            self._enter(plan, table, version)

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
            backdated = job.version is not None and champion.has_seen_later(job.version, job.plan)
            version = self.versions.add(job.plan, stored, promote=not backdated)
            self.evening.trained[version.citation or version.name] = str(job.retrain)
            self._enter(job.plan, table, version)

    def _turn_down(self, job: _Job, flaw: str) -> None:
        old = job.version
        serves = old and old.model.recipe == job.plan.recipe and not champion.has_seen_later(old, job.plan)
        outcome = "The old champion serves on" if serves else "Nothing is published"
        self.evening.failures[_subject(job.plan)] = ImfcastError(
            f"The new model is not promoted: {flaw}. {outcome}. Check the bars and the settings."
        )
        if serves:
            self._predict([job])

    def _enter(self, plan: Plan, table: pd.DataFrame, version: Version) -> None:
        now, due = self.clock(), unpublished(plan, self.record)
        rows = [entries.issued(table[table["symbol"] == s.symbol], s, now, version.citation) for s in due]
        self.record.publish(pd.concat(rows))
        self.evening.notices += [notice for series in due for notice in series.notices]


def _subject(plan: Plan) -> str:
    return "The pooled model" if plan.recipe.pooled else plan.pool[0].symbol
