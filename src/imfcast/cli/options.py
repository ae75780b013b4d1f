"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Series = Annotated[
    list[str] | None,
    Argument(
        metavar="SERIES...",
        help="Codes (600519.SH, sh000300), files, folders, or sample:sp500. Default: the config's watchlist.",
        show_default=False,
    ),
]
Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting; may be repeated.")
]
Plugin = Annotated[
    list[Path] | None,
    Option(
        "--plugin", metavar="FILE.py", help="Load decompositions or networks of your own; may be repeated."
    ),
]
Symbol = Annotated[
    str | None, Option(metavar="CODE", help="The symbol of a file, or the one to take from it.")
]
Horizon = Annotated[int | None, Option(metavar="N", help="Trading days to forecast, up to 20.")]
Target = Annotated[
    str | None, Option(metavar="A,B", help="Any of close, open, high and low. Default: close.")
]
Model = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="[pca-][iceemdan-]lstm|gru|elman, a baseline or a variant. Default: pca-iceemdan-lstm.",
    ),
]
Pooled = Annotated[bool, Option("--pooled", help="Train one set of networks on all the series together.")]
Morning = Annotated[
    bool, Option("--morning", help="Forecast before the next open, from the extra series' move overnight.")
]
Start = Annotated[str | None, Option(metavar="DATE", help="Ignore the bars before this date.")]
End = Annotated[str | None, Option(metavar="DATE", help="Ignore the bars after this date.")]
Seeds = Annotated[int | None, Option(metavar="N", help="Repeat with this many seeds, and show the spread.")]
Experiment = Annotated[str | None, Option(metavar="NAME", help="The MLflow experiment.")]
Name = Annotated[str | None, Option("--name", metavar="NAME", help="The MLflow run's name.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Write the table to a .csv or .parquet file.")]
Json = Annotated[bool, Option("--json", help="Print the table as JSON.")]
