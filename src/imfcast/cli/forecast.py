"""imfcast forecast"""

from typing import Annotated

from typer import Option

from imfcast.cli import options


def forecast(
    series: options.Series = None,
    horizon: options.Horizon = None,
    target: options.Target = None,
    model: options.Model = None,
    as_of: Annotated[str | None, Option(metavar="DATE", help="Forecast as on this evening.")] = None,
    pooled: options.Pooled = False,
    morning: options.Morning = False,
    touch: Annotated[
        list[float] | None,
        Option(
            metavar="PRICE", help="Give the chance of trading at this price by each day; may be repeated."
        ),
    ] = None,
    symbol: options.Symbol = None,
    config: options.Config = None,
    pairs: options.Set = None,
    experiment: options.Experiment = None,
    name: options.Name = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Forecast the next trading days (5 by default), with intervals."""
    from imfcast.cli import running, terminal, views
    from imfcast.cli.config import read_settings
    from imfcast.distribution.table import joined
    from imfcast.pipeline.plan import plan_forecast
    from imfcast.reports.risk import book_section

    flags = {
        "watchlist": series or None, "horizon": horizon, "target": target, "model": model, "as_of": as_of,
        "pooled": pooled or None, "data.symbol": symbol, "experiment": experiment, "name": name,
        "morning": morning or None, "touch": touch or None,
    }  # fmt: skip
    settings = read_settings("forecast", config, flags, pairs, out)
    running.check_early(settings, [settings.model], settings.as_of, plan_forecast)
    forecasts, saved = running.run_flow("forecast.forecast", settings)
    notices = [notice for found in forecasts for notice in found.series.notices]
    if not as_json:
        for found in forecasts:
            views.say_forecast(found)
        views.say_blocks(book_section(forecasts[0].book))
    terminal.deliver(joined(found.table for found in forecasts), out, as_json, saved, notices)
