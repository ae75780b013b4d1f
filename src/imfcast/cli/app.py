"""The commands, in the order that --help lists them."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from imfcast import __version__
from imfcast.cli import options
from imfcast.cli.backtest import backtest
from imfcast.cli.daily import daily
from imfcast.cli.decompose import decompose
from imfcast.cli.forecast import forecast
from imfcast.cli.history import history
from imfcast.cli.init import init
from imfcast.cli.rank import rank
from imfcast.cli.replay import replay
from imfcast.cli.reproduce import reproduce
from imfcast.cli.serve import serve
from imfcast.cli.tune import tune

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"imfcast {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Daily forecasts of Chinese stocks and indices by PCA, ICEEMDAN and one LSTM per component.

    Try: imfcast forecast sample:sp500
    """


def _prepared(command: Callable[..., None]) -> Callable[..., None]:
    """The command with a head start for Prefect, and with --plugin, which takes effect before settings are read."""

    @wraps(command)
    def run(context: typer.Context, plugin_files: list[Path] | None, **arguments: Any) -> None:
        if command in (forecast, rank, backtest, reproduce, tune, daily):
            from imfcast.servers.prefect_server import PrefectSession

            context.with_resource(PrefectSession()).start_early()
        if plugin_files:
            from imfcast.registry import add_plugin_files

            add_plugin_files(plugin_files)
        command(**arguments)

    option = Parameter("plugin_files", Parameter.KEYWORD_ONLY, default=None, annotation=options.Plugin)
    context = Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)
    run.__signature__ = Signature([*signature(command).parameters.values(), option, context])  # type: ignore[attr-defined]
    return run


for _command in (forecast, rank, backtest, reproduce, decompose, tune, init, daily, serve, history, replay):
    app.command()(_prepared(_command))
