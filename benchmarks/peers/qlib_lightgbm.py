"""Qlib's LightGBM on Alpha158, at its benchmark's settings. Saves its scores, and prints its CPU seconds as JSON.

qlib_lightgbm.py FOLDER OUT START END YEAR... [--backtest]
It is fitted before each YEAR, and stops early on the two years before that.
"""

import json
import sys
import time

import pandas as pd
import qlib
from qlib.contrib.data.handler import Alpha158
from qlib.contrib.evaluate import backtest_daily
from qlib.contrib.model.gbdt import LGBModel
from qlib.contrib.strategy import TopkDropoutStrategy
from qlib.data.dataset import DatasetH
from qlib.workflow import R

TREES = {
    "loss": "mse", "colsample_bytree": 0.8879, "learning_rate": 0.2, "subsample": 0.8789, "lambda_l1": 205.6999,
    "lambda_l2": 580.9768, "max_depth": 8, "num_leaves": 210, "num_threads": 1,
}  # fmt: skip
EXCHANGE = {
    "limit_threshold": 0.095,
    "deal_price": "close",
    "open_cost": 0.0005,
    "close_cost": 0.0015,
    "min_cost": 5,
}

folder, out, start, end, *rest = sys.argv[1:]
years = [int(year) for year in rest if year.isdigit()]
tracking = {"uri": "sqlite:///mlflow.db", "default_exp_name": "benchmark"}
manager = {"class": "MLflowExpManager", "module_path": "qlib.workflow.expm", "kwargs": tracking}
qlib.init(provider_uri=folder, region="cn", kernels=1, exp_manager=manager)
R.start_exp()  # making its database is no part of the fit

marks = [time.process_time()]
handler = Alpha158("csi300", start, end, fit_start_time=start, fit_end_time=f"{years[0] - 3}-12-31")
marks.append(time.process_time())
found = []
for year, last in zip(years, [*(f"{year - 1}-12-31" for year in years[1:]), end], strict=True):
    segments = {
        "train": (start, f"{year - 3}-12-31"),
        "valid": (f"{year - 2}-01-01", f"{year - 1}-12-31"),
        "test": (f"{year}-01-01", last),
    }
    data, model = DatasetH(handler, segments), LGBModel(**TREES)
    model.fit(data)
    found.append(model.predict(data))
scores = pd.concat(found)
marks.append(time.process_time())
if "--backtest" in rest:
    strategy = TopkDropoutStrategy(signal=scores, topk=50, n_drop=5)
    backtest_daily(
        f"{years[0]}-01-01", end, strategy, account=1e8, benchmark="SH000300", exchange_kwargs=EXCHANGE
    )
marks.append(time.process_time())
scores.rename("score").rename_axis(["origin", "symbol"]).reset_index().to_parquet(out)
print(json.dumps(dict(zip(("features", "fit", "backtest"), pd.Series(marks).diff()[1:], strict=True))))
