"""The logged model, as MLflow loads it."""

import json
import re
import subprocess
import sys
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import mlflow.pyfunc
import pytest
from mlflow.artifacts import download_artifacts
from prefect.settings import PREFECT_API_URL, temporary_settings

import imfcast
from imfcast.distribution.table import COLUMNS, QUANTILE_COLUMNS
from imfcast.errors import DataError
from operations.desk import FIRST, A, B, Desk, bars_of, name_of

BARS = bars_of(A).iloc[: FIRST + 1]
TUSHARE = {"date": "trade_date", "volume": "vol"}
CHINESE = {"date": "日期", "open": "开盘", "high": "最高", "low": "最低", "close": "收盘", "volume": "成交量"}
# Run where the libraries that it must not need cannot be imported.
PREDICT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))
import mlflow.pyfunc
model = mlflow.pyfunc.load_model(sys.argv[1])
print(len(model.predict(model.input_example)))
"""


@pytest.fixture(scope="module")
def logged(tmp_path_factory, prefect_api, template):
    desk = Desk(tmp_path_factory.mktemp("served"))
    with pytest.MonkeyPatch.context() as patch, temporary_settings({PREFECT_API_URL: prefect_api}):
        desk.open(template, patch)
        published = desk.evening(FIRST, A).published
        folder = download_artifacts(desk.client.get_model_version(name_of(A), "1").source)
    return Path(folder), published


@pytest.fixture(scope="module")
def model(logged):
    return mlflow.pyfunc.load_model(str(logged[0]))


@pytest.mark.parametrize(
    "bars",
    [
        BARS,
        BARS.reset_index().assign(symbol="sh600001").astype({"volume": int, "date": str}),
        BARS.reset_index()
        .assign(date=BARS.index.strftime("%Y%m%d").astype(int), ts_code=A)
        .rename(columns=TUSHARE),
        BARS.reset_index().rename(columns=CHINESE),
        BARS.reset_index().rename(columns=str.title),
    ],
    ids=["date index", "whole numbers", "Tushare", "Chinese", "Yahoo"],
)
def test_the_signature_admits_the_usual_exports_and_describes_the_answer(model, logged, bars):
    table = model.predict(bars)
    assert list(table) == model.metadata.get_output_schema().input_names() == COLUMNS
    assert set(table["symbol"]) == {A}
    assert table[QUANTILE_COLUMNS].to_numpy() == pytest.approx(
        logged[1][QUANTILE_COLUMNS].to_numpy(), rel=1e-6
    )
    json.dumps(table.to_dict("records"), default=str, allow_nan=False)


def test_its_own_bars_are_known_after_a_restatement_and_a_correction(model):
    later = (bars_of(A).iloc[: FIRST + 30] * [0.5, 0.5, 0.5, 0.5, 1]).round(2)
    later.iloc[FIRST - 3, :4] *= 1.02
    assert set(model.predict(later)["symbol"]) == {A}


@pytest.mark.parametrize(
    ("bars", "reason"),
    [
        (bars_of(B), f"not those of {A}"),
        (bars_of(B).assign(symbol=A), f"not those of {A}"),
        (bars_of(B).assign(symbol=B), f"fitted on {A}, not on {B}"),
        (bars_of(B).iloc[FIRST:], "name no symbol"),
        (BARS.rename(columns={"volume": "总手"}), "reads the volume"),
    ],
    ids=["nameless", "misnamed", "named", "no overlap", "a column that MLflow drops"],
)
def test_bars_that_are_not_the_models_own_are_refused(model, bars, reason):
    with pytest.raises(DataError, match=reason):
        model.predict(bars)


def test_it_predicts_its_example_without_the_libraries_that_it_does_not_require(logged):
    def names(lines):
        return {re.split(r"[^\w-]", line)[0].lower() for line in lines if "extra ==" not in line}

    required = names((logged[0] / "requirements.txt").read_text().splitlines())
    assert not required & {"imfcast", "prefect", "optuna", "tushare", "baostock", "apprise", "typer", "arch"}
    brought = {name for library in required for name in names(requires(library) or ())}
    spare = (
        names(requires(imfcast.__name__))
        - required
        - brought
        - {"pyarrow", "requests", "starlette", "uvicorn"}
    )
    modules = [module for module, owners in packages_distributions().items() if names(owners) & spare]
    done = subprocess.run(
        [sys.executable, "-c", PREDICT, logged[0], *modules], capture_output=True, text=True
    )
    assert done.stdout.split() == ["2"], done.stderr
