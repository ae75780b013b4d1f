"""The way in: from a code, a file, a folder, the sample or a DataFrame to series."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from imfcast.data.adjustment import HeldBackError
from imfcast.data.assembly import NoBarsError, assemble
from imfcast.data.files.reader import FACTOR_MARK, read_file, read_number, read_quotes
from imfcast.data.files.sheet import SUFFIXES, from_dataframe
from imfcast.data.files.sizes import require_readable
from imfcast.data.files.table import listed
from imfcast.data.instrument import Instrument
from imfcast.data.market.qlib import QlibFolder, is_qlib
from imfcast.data.quotes import Quotes
from imfcast.data.settings import DataSettings
from imfcast.data.symbols import global_index, is_ambiguous, is_code, kind_of, parse_code, readings
from imfcast.errors import DataError, Notice, ServiceError, SettingsError

SAMPLE, _SP500 = "sample:", "sample:sp500"


def _full_code(spec: str) -> str:
    if abroad := global_index(spec):
        return abroad
    code = parse_code(spec) or spec
    if is_ambiguous(code):
        index, stock = readings(code)
        raise DataError(
            f"{spec} may be an index or a stock. Write {index} for the index, {stock} for the stock."
        )
    if kind_of(code) is None:
        others = " or ".join(readings(code[:6]))
        remedy = f"Did you mean {others}?" if others else "Write one such as 600519.SH or 000300.SH."
        raise DataError(f"{spec} is not the code of a mainland stock, index or fund. {remedy}")
    return code


def _path(spec: str | os.PathLike[str]) -> Path:
    # Unlike Path's own methods, these accept any text: an unknown ~name, or a name that is too long.
    path = Path(os.path.expanduser(spec)).absolute()  # noqa: PTH111
    if not str(spec).strip() or not os.path.exists(path):  # noqa: PTH110
        raise DataError(
            f"There is no file or folder {spec}. Check the path, or give a mainland code such as 600519.SH."
        )
    return path


def files_in(path: Path) -> list[Path]:
    if not path.is_dir() or is_qlib(path):
        return [path]
    files = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in SUFFIXES
        and file.is_file()
        and not file.name.startswith((".", "~$"))
        and not file.stem.endswith(FACTOR_MARK)
    ]
    if not files:
        raise DataError(
            f"The folder {path} has no {', '.join(SUFFIXES)} files. Put the exports directly in it."
        )
    return files


def expand(specs: Sequence[str], settings: DataSettings) -> list[str]:
    """Full codes, absolute paths of files and samples, each once. Reads no file and calls no source."""
    expanded = []
    for spec in specs:
        if is_code(spec):
            expanded.append(_full_code(spec))
        elif spec.startswith(SAMPLE):
            _require_sample(spec)
            expanded.append(spec)
        else:
            try:
                for file in files_in(_path(spec)):
                    if not is_qlib(file):
                        require_readable(file)
                    expanded.append(str(file))
            except OSError as error:
                raise DataError(f"Cannot open {spec}: {error.strerror}. Check its permissions.") from None
    expanded = list(dict.fromkeys(expanded))
    if settings.symbol and len(expanded) > 1:
        raise SettingsError(
            f"--symbol is for one file, not {len(expanded)} series. Put each code in its file's name."
        )
    return expanded


def _quotes(spec: str | os.PathLike[str], symbol: str | None, settings: DataSettings) -> list[Quotes]:
    if isinstance(spec, str) and spec.startswith(SAMPLE):
        return [_read_sample(spec)]
    path = _path(spec)
    if not is_qlib(path):
        return read_file(path, symbol, settings)
    if not symbol:
        raise DataError(
            f"{spec} is a Qlib folder. Choose one of its codes with --symbol, or set data.qlib and give codes."
        )
    return [QlibFolder(path).quotes(_full_code(symbol) if is_code(symbol) else symbol.upper())]


def load(
    spec: str,
    settings: DataSettings,
    store: Path,
    now: datetime,
    as_of: date | None = None,
    held_back: list[HeldBackError] | None = None,
) -> list[Instrument]:
    """The series of a code, a file or the sample, as they stood on `as_of`.

    `held_back` collects the errors of a file's symbols whose last bar is refused, and lets the others through.
    Safe to call from several threads and processes with one `store`.
    """
    if now.utcoffset() is None:
        raise ValueError("now must have a time zone")
    if settings.qlib and parse_code(spec):
        if not is_qlib(_path(settings.qlib)):
            raise SettingsError(
                f"data.qlib must be a folder with calendars and features, not {settings.qlib}."
            )
        spec, settings = settings.qlib, settings.model_copy(update={"symbol": spec})
    elif is_code(spec):
        from imfcast.data.sources.fetch import fetch

        return [fetch(_full_code(spec), settings, store, now, as_of)]
    series, absent = [], []
    for quotes in _quotes(spec, settings.symbol, settings):
        try:
            series.append(assemble(quotes, settings, now, as_of))
        except NoBarsError as error:
            absent.append((quotes.symbol, error))
        except HeldBackError as error:
            if held_back is None:
                raise
            held_back.append(error)
    if not series and not held_back:
        raise absent[0][1]
    if absent and series:
        symbols = listed([symbol for symbol, _ in absent])
        notice = Notice(f"Left out for having no bars: {symbols}.", f"以下代码没有K线，已略过：{symbols}。")
        series[0] = replace(series[0], notices=(*series[0].notices, notice))
    return series


def _only(found: list[Quotes], label: str) -> Quotes:
    if len(found) > 1:
        raise DataError(
            f"{label} holds {len(found)} symbols: {listed([quotes.symbol for quotes in found])}. "
            "Choose one with symbol=."
        )
    return found[0]


def from_frame(
    frame: pd.DataFrame,
    symbol: str | None,
    settings: DataSettings,
    as_of: date | None = None,
    now: datetime | None = None,
) -> Instrument:
    """A series from a DataFrame with a date index or column: a user's own, or bars read earlier."""
    if not isinstance(frame, pd.DataFrame):
        raise DataError(
            f"Bars must be a DataFrame, not a {type(frame).__name__}. Use imfcast.read_bars(path)."
        )
    sheet = from_dataframe(frame, symbol or "The DataFrame")
    found = read_quotes(sheet, symbol or settings.symbol, settings, stem="", source="frame")
    return assemble(_only(found, sheet.label), settings, now or datetime.now(UTC), as_of)


def read_bars(
    path: str | os.PathLike[str], symbol: str | None = None, settings: DataSettings | None = None
) -> pd.DataFrame:
    """The daily bars of a file, or of "sample:sp500", ascending by date.

    Prices are as quoted, and adjusted = quoted * `factor`. `symbol` names a file that does not state
    one, or picks from a file of several. `attrs` holds the symbol, its name, and any `notices`.
    """
    settings = settings or DataSettings()
    quotes = _only(_quotes(path, symbol or settings.symbol, settings), Path(path).name)
    series = assemble(quotes, settings, datetime.now(UTC))
    series.bars.attrs["notices"] = [notice.en for notice in series.notices]
    return series.bars


def read_dated(
    path: str | os.PathLike[str], column: str | None, settings: DataSettings | None = None
) -> pd.Series:
    """One number by date, ascending, at any frequency: `column`, else the close, else the only one."""
    return read_number(_path(path), column, settings or DataSettings())


def _require_sample(spec: str) -> None:
    if spec != _SP500:
        raise DataError(f"There is no {spec}. The one sample is {_SP500}.")


def _read_sample(spec: str) -> Quotes:
    """Real bars that are installed with the dependencies, for a first run without a network."""
    _require_sample(spec)
    # Importing arch to get at its data would load statsmodels too, which takes seconds.
    package = find_spec("arch")
    if package is None or package.origin is None:
        raise ServiceError("The sample comes with the package arch, which is missing. Run: pip install arch")
    frame = pd.read_csv(Path(package.origin).parent / "data" / "sp500" / "sp500.csv.gz")
    (quotes,) = read_quotes(from_dataframe(frame, spec), "SP500", DataSettings(), stem="", source="sample")
    return replace(quotes, name="S&P 500")
