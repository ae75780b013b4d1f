"""Real bars that are installed with the package's dependencies, for a first run without a network."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from imfcast.data.files.reader import read_quotes
from imfcast.data.files.sheet import from_dataframe
from imfcast.data.quotes import Quotes
from imfcast.data.settings import DataSettings
from imfcast.errors import DataError, ServiceError

PREFIX = "sample:"
SP500 = "sample:sp500"


def require_sample(spec: str) -> None:
    if spec != SP500:
        raise DataError(f"There is no {spec}. The one sample is {SP500}.")


def read_sample(spec: str) -> Quotes:
    require_sample(spec)
    # Importing arch to get at its data would load statsmodels too, which takes seconds.
    package = find_spec("arch")
    if package is None or package.origin is None:
        raise ServiceError("The sample comes with the package arch, which is missing. Run: pip install arch")
    frame = pd.read_csv(Path(package.origin).parent / "data" / "sp500" / "sp500.csv.gz")
    (quotes,) = read_quotes(from_dataframe(frame, spec), "SP500", DataSettings(), stem="", source="sample")
    return replace(quotes, name="S&P 500")
