"""imfcast daily"""

from imfcast.cli import options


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
    from imfcast.cli import running, terminal, views
    from imfcast.cli.config import daily_settings
    from imfcast.errors import SettingsError
    from imfcast.operations.evening import EveningError
    from imfcast.operations.notification import alarm_on_failure
    from imfcast.operations.record import public
    from imfcast.results import Saved

    pairs = [*(pairs or ()), *["pooled=true"] * pooled, *["morning=true"] * morning]
    with alarm_on_failure():
        settings, parameters = daily_settings("daily", config, series, pairs, out)
        if not settings.watchlist and not settings.universe:
            raise SettingsError(
                "No series was given. Name one, or write a watchlist with `imfcast init SERIES`."
            )
        # A config's `morning` is for the other commands: the evening reads the same config.
        is_asked = any(pair.partition("=")[0].strip() == "morning" for pair in pairs)
        parameters["morning"] = settings.morning and is_asked
        try:
            evening = running.run_flow("daily.daily", **parameters)
        except EveningError as error:
            evening = error.evening
    views.say_digest(evening.digest, evening.has_news and not as_json, as_json)
    trained = [f"Trained {version}: {reason}." for version, reason in evening.trained.items()]
    terminal.say("\n".join(["", *trained, evening.summary]), as_json)
    saved = evening.report and Saved(evening.report.parent, evening.mlflow_run)
    terminal.deliver(public(evening.published), out, as_json, saved, evening.notices)
    evening.raise_failures()
