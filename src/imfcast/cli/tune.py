"""imfcast tune"""

from pathlib import Path
from typing import Annotated

from typer import Option

from imfcast.cli import options


def tune(
    series: options.Series = None,
    end: Annotated[
        str | None,
        Option(metavar="DATE", help="The last day to see. Default: the eve of the default backtest."),
    ] = None,
    trials: Annotated[int | None, Option(metavar="N", help="Trials for each component. Default: 20.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Where to write the tuned settings.")
    ] = None,
    horizon: options.Horizon = None,
    target: options.Target = None,
    model: options.Model = None,
    pooled: options.Pooled = False,
    symbol: options.Symbol = None,
    config: options.Config = None,
    pairs: options.Set = None,
    experiment: options.Experiment = None,
    name: options.Name = None,
) -> None:
    """Search each component's hyperparameters on validation days, and write a file for --config."""
    from imfcast.cli import running, terminal
    from imfcast.cli.config import read_settings
    from imfcast.reports.tuning import best_table
    from imfcast.runs.tuning import plan_tuning
    from imfcast.settings.loading import to_toml
    from imfcast.workspace.outputs import write_text

    flags = {
        "watchlist": series or None, "tune.end": end, "tune.trials": trials, "horizon": horizon, "target": target,
        "model": model, "pooled": pooled or None, "data.symbol": symbol, "experiment": experiment, "name": name,
    }  # fmt: skip
    settings = read_settings("tune", config, flags, pairs, out)
    running.check_early(settings, [settings.model], settings.as_of, plan_tuning)
    result, saved = running.run_flow("tune.tune", settings)
    terminal.say_table(best_table(result))
    if out is not None:
        write_text(to_toml(result.settings, only_changes=True), out)
    terminal.say(f'For that, run: imfcast backtest --config "{out or saved.folder / "tuned.toml"}"')
    terminal.deliver(result.trials, None, False, saved)
