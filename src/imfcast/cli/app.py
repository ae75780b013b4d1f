"""The commands, in the order that --help lists them."""

from typing import Annotated

import typer

from imfcast import __version__
from imfcast.cli.backtest import backtest
from imfcast.cli.daily import daily
from imfcast.cli.decompose import decompose
from imfcast.cli.forecast import forecast
from imfcast.cli.history import history
from imfcast.cli.init import init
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


app.command()(forecast)
app.command()(backtest)
app.command()(reproduce)
app.command()(decompose)
app.command()(tune)
app.command()(init)
app.command()(daily)
app.command()(serve)
app.command()(history)
app.command()(replay)
