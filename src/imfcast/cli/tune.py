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
    from imfcast.cli.config import config_or_default, read_settings
    from imfcast.results import SEARCHED
    from imfcast.runs.tuning import plan_tuning
    from imfcast.settings.loading import to_toml
    from imfcast.workspace.outputs import write_text

    flags = {
        "watchlist": series or None, "tune.end": end, "tune.trials": trials, "horizon": horizon, "target": target,
        "model": model, "pooled": pooled or None, "data.symbol": symbol, "experiment": experiment, "name": name,
    }  # fmt: skip
    config = config if series else config_or_default(config)
    settings = read_settings("tune", config, flags, pairs, out)
    running.check_early(settings, [settings.model], settings.as_of, plan_tuning)
    with running.flow_session("imfcast.flows.tune", trains=True):
        from imfcast.flows.tune import tune as flow

        result, saved = flow(settings)
    lines = []
    for component, tried in result.trials.groupby("component", sort=False):
        best = tried.loc[tried["loss"].idxmin()]
        ratio = best["loss"] / tried["loss"].iloc[0]
        lines.append([str(component), *(f"{best[key]:.3g}" for key in SEARCHED), f"{ratio:.3f}"])
    terminal.say(f"\n{terminal.grid(['component', *SEARCHED, 'loss vs before'], lines)}")
    if out is not None:
        write_text(to_toml(result.settings, only_changes=True), out)
    terminal.say(
        f"\nThose losses are of the days that chose them, up to {result.settings.training.tuned_until}. For a fair "
        f'figure, run: imfcast backtest --config "{out or saved.folder / "tuned.toml"}"\n'
    )
    terminal.say_saved(saved)
