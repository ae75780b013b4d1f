"""One evening's work. No other flow publishes a forecast or promotes a model."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from prefect import State, flow, get_run_logger
from prefect.client.schemas.objects import FlowRun

from imfcast.operations.daily_run import DailyRun, taking_turns
from imfcast.operations.evening import Evening
from imfcast.operations.live_scores import History
from imfcast.operations.notification import alarm_on_failure, raise_alarm
from imfcast.pipeline.runner import progress
from imfcast.reports.digest import digest_frame, latest_chart, message
from imfcast.reports.terms import Language, resolve_language, spoken
from imfcast.reports.track_record import history_page
from imfcast.servers.prefect_calls import send_to_block, take_token, try_again
from imfcast.settings.loading import load_settings
from imfcast.settings.run import Settings
from imfcast.tasks.artifacts import SAVING, show_run
from imfcast.tasks.context import FLOW_OPTIONS, start_run


def report_crash(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """Called by the process that started a scheduled run, when that was killed, as for want of memory."""
    if flow_run.deployment_id:
        raise_alarm(f"The evening's run was cut short. The next one finishes its work. ({state.message})")


@flow(name="imfcast-daily", on_crashed=[report_crash], **FLOW_OPTIONS)
def daily(
    config: str | None = None,
    watchlist: tuple[str, ...] = (),
    changes: tuple[str, ...] = (),
    morning: bool = False,
) -> Evening:
    """Publish a forecast for each series that has a new bar, and score the earlier ones.

    Args:
        config: The TOML file of settings, which is read afresh on every run.
        watchlist: Series to use in place of the config's.
        changes: Settings to change, each as key=value.
        morning: Publish the morning's forecasts, which know the night's move of the extra series.
    """
    with alarm_on_failure():
        flags, clock = {"watchlist": list(watchlist) or None}, lambda: datetime.now().astimezone()
        evening = work_evening(load_settings(config, flags | {"morning": morning}, changes), clock)
        if morning and evening.corrected:  # the evening's forecasts can still be issued anew before the open
            work_evening(load_settings(config, flags | {"morning": False}, changes), clock).raise_failures()
    evening.raise_failures()
    return evening


def work_evening(settings: Settings, clock: Callable[[], datetime]) -> Evening:
    """`clock` is no parameter of the flow, where anyone could backdate a forecast with it."""
    with taking_turns(settings.project), start_run("daily", settings, clock()) as run:
        work, language = DailyRun(run, clock), resolve_language(settings.language)
        with work.evening.set_aside("The run"):
            take_token(settings.daily.token_block)
            work.publish()
        with work.evening.set_aside("The report"):
            if history := work.unreported():
                _report(work, history, language)
            work.expire()
        compose = partial(message, project=settings.project, language=language)
        evening = work.finish(compose, partial(send_to_block, settings.daily.notify_block))
        try_again(work.next_try())
        for line in (evening.summary, *evening.digest.attention, *dict.fromkeys(evening.notices)):
            get_run_logger().info("%s", line)
        return evening


def _report(work: DailyRun, history: History, language: Language) -> None:
    progress.info(SAVING)
    work.report(history, history_page(history, language))
    chart = latest_chart(history, language) if len(history.latest) else None
    notes = [spoken(note, language) for note in (*history.digest.attention, *history.notices)]
    show_run(work.run, digest_frame(history.digest, language), chart, work.evening.mlflow_run, notes)
