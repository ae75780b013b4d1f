"""imfcast backtest"""

from typing import Annotated

from typer import Option

from imfcast.cli import options, rank


def backtest(
    series: options.Series = None,
    universe: rank.Universe = None,
    bars: rank.Bars = None,
    train_on: rank.TrainOn = None,
    models: Annotated[
        str | None,
        Option(metavar="A,B", help="Models, baselines or variants to compare. Naive is always added."),
    ] = None,
    start: options.Start = None,
    end: options.End = None,
    test_start: Annotated[
        str | None,
        Option(metavar="DATE", help="The first date that is forecast. Default: the last 252 bars are."),
    ] = None,
    horizon: options.Horizon = None,
    target: options.Target = None,
    seeds: options.Seeds = None,
    ablate: Annotated[
        bool,
        Option("--ablate", help="Run the first model with each part taken out, and show what each adds."),
    ] = False,
    pooled: options.Pooled = False,
    morning: options.Morning = False,
    symbol: options.Symbol = None,
    config: options.Config = None,
    pairs: options.Set = None,
    experiment: options.Experiment = None,
    name: options.Name = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Walk forward through the past, refitting as you go, and score each model beside naive (1 step by default).

    With --universe: rank its members on every evening, score the lists, and trade them.
    """
    from imfcast.cli import running, terminal, views
    from imfcast.cli.config import config_or_default, read_settings
    from imfcast.pipeline.backtesting import backtest_models, plan_backtest

    flags = {
        "watchlist": series or None, "backtest.models": models, "backtest.start": start, "backtest.end": end,
        "backtest.test_start": test_start, "backtest.seeds": seeds, "horizon": horizon, "target": target,
        "pooled": pooled or None, "data.symbol": symbol, "experiment": experiment, "name": name,
        "morning": morning or None, "backtest.ablate": ablate or None,
    }  # fmt: skip
    market = {"universe": universe, "bars": bars, "train_on": train_on and train_on.split(",")}
    if any(market.values()) or (not series and rank.has_only_a_universe(config_or_default(config), pairs)):
        return rank.backtest_universe(config, flags | market, pairs, out, as_json)
    settings = read_settings("backtest", config, flags, pairs, out, defaults={"horizon": 1})
    running.check_early(settings, backtest_models(settings), settings.last_backtest_day, plan_backtest)
    result, saved = running.run_flow("backtest.backtest", settings)
    if not as_json:
        views.say_backtest(result)
    terminal.deliver(result.table, out, as_json, saved, result.notices)
