"""imfcast daily"""

from pathlib import Path
from typing import TYPE_CHECKING

from imfcast.cli import options

if TYPE_CHECKING:
    from imfcast.operations.evening import Evening


def daily(
    series: options.Series = None,
    pooled: options.Pooled = False,
    morning: options.Morning = False,
    config: options.Config = None,
    pairs: options.Set = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Do one evening's work and exit: publish new forecasts, and score the earlier ones."""
    from imfcast.cli import running
    from imfcast.cli.config import daily_settings
    from imfcast.errors import SettingsError
    from imfcast.operations.evening import EveningError
    from imfcast.operations.notification import alarm_on_failure

    pairs = [*(pairs or ()), *["pooled=true"] * pooled, *["morning=true"] * morning]
    with alarm_on_failure():
        settings, parameters = daily_settings("daily", config, series, pairs, out)
        if not settings.watchlist and not settings.universe:
            raise SettingsError(
                "No series was given. Name one, or write a watchlist with `imfcast init SERIES`."
            )
        with running.flow_session("imfcast.flows.daily", trains=bool(settings.recipe().networks)):
            from imfcast.flows.daily import daily as flow

            # A config's `morning` is for the other commands: the evening reads the same config.
            is_asked = any(pair.partition("=")[0].strip() == "morning" for pair in pairs)
            try:
                evening = flow(**parameters, morning=settings.morning and is_asked)
            except EveningError as error:
                _show(error.evening, out, as_json)
                raise
    _show(evening, out, as_json)


def _show(evening: "Evening", out: Path | None, as_json: bool) -> None:
    from imfcast.cli import terminal
    from imfcast.cli.history_view import public, say_digest
    from imfcast.results import Saved

    say_digest(evening.digest, evening.has_news and not as_json, as_json)
    for version, reason in evening.trained.items():
        terminal.say(f"Trained {version}: {reason}.", as_json)
    terminal.say_notices(evening.notices, as_json)
    terminal.say(evening.summary, as_json)
    terminal.deliver(public(evening.published), out, as_json)
    if evening.report:
        terminal.say_saved(Saved(evening.report.parent, evening.report, evening.mlflow_run), out, as_json)
