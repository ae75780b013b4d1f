"""A peer's one-step forecasts: python forecasts.py chronos|neuralforecast CLOSES.parquet FIRST_DAY OUT.parquet

Runs in the peers' environment. Both peers are given log returns, and give their seven quantiles.
"""

import logging
import sys
import time
import warnings

import numpy as np
import pandas as pd
import torch

COLUMNS = ["lo95", "lo80", "lo50", "forecast", "hi50", "hi80", "hi95"]
CONTEXT = 512
REFIT_EVERY = 63
TRAINING_DAYS = 1250
TAIL_RATIO = 1.81  # the 97.5% over the 90% quantile of Student's t with 4 degrees of freedom


def chronos(bars: pd.DataFrame, first_day: pd.Timestamp) -> np.ndarray:
    """Zero-shot. It is trained on the deciles only, so the 95% band is extrapolated from its 80% band."""
    from chronos import BaseChronosPipeline

    pipeline = BaseChronosPipeline.from_pretrained("amazon/chronos-bolt-small")
    contexts = [
        torch.tensor(rows["y"].to_numpy()[max(0, at - CONTEXT) : at], dtype=torch.float32)
        for _, rows in bars.groupby("symbol")
        for at in np.flatnonzero(rows["date"] >= first_day)
    ]
    levels = [0.1, 0.25, 0.5, 0.75, 0.9]
    batches = (contexts[at : at + 64] for at in range(0, len(contexts), 64))
    inner = np.concatenate([pipeline.predict_quantiles(batch, 1, levels)[0][:, 0] for batch in batches])
    outer = inner[:, [2]] + TAIL_RATIO * (inner[:, [0, -1]] - inner[:, [2]])
    return np.column_stack([outer[:, 0], inner, outer[:, 1]])


def neuralforecast(bars: pd.DataFrame, first_day: pd.Timestamp) -> np.ndarray:
    """One LSTM for all the series, as the library is meant to be used, refitted as often as imfcast is."""
    from neuralforecast import NeuralForecast
    from neuralforecast.losses.pytorch import MQLoss
    from neuralforecast.models import LSTM

    lookback = 66
    table = bars.assign(unique_id=bars["symbol"], ds=bars.groupby("symbol").cumcount())
    days = np.unique(table.loc[table["date"] >= first_day, "date"])
    quantiles = pd.DataFrame(np.nan, table.index[table["date"] >= first_day], COLUMNS)
    for at in range(0, len(days), REFIT_EVERY):
        model = LSTM(
            h=1, input_size=lookback, loss=MQLoss(level=[50, 80, 95]), scaler_type="identity",
            encoder_n_layers=1, encoder_hidden_size=32, decoder_hidden_size=32, learning_rate=0.005,
            windows_batch_size=256, max_steps=600, val_check_steps=100, early_stop_patience_steps=2,
            batch_size=512, enable_progress_bar=False, enable_model_summary=False, logger=False,
            enable_checkpointing=False, accelerator="cpu",
        )  # fmt: skip
        forecaster = NeuralForecast([model], freq=1)
        past = table[table["date"] < days[at]].groupby("symbol").tail(TRAINING_DAYS)
        forecaster.fit(past[["unique_id", "ds", "y"]], val_size=125)
        # Each day to forecast becomes a series of its own, which ends on the day before it.
        wanted = table.index[table["date"].isin(days[at : at + REFIT_EVERY])].to_numpy()
        history = table["y"].to_numpy()[wanted[:, None] + np.arange(-lookback, 0)]
        windows = {"unique_id": wanted.repeat(lookback), "ds": np.tile(range(lookback), len(wanted))}
        found = forecaster.predict(pd.DataFrame(windows).assign(y=history.ravel())).set_index("unique_id")
        quantiles.loc[wanted] = found.drop(columns="ds").loc[wanted].to_numpy()
    return quantiles.to_numpy()


def main(peer: str, closes: str, first: str, out: str) -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    bars = pd.read_parquet(closes).sort_values(["symbol", "date"])
    before = bars.groupby("symbol")[["date", "close"]].shift()
    bars = bars.assign(origin=before["date"], reference=before["close"]).dropna().reset_index(drop=True)
    bars["y"] = 100 * np.log(bars["close"] / bars["reference"])
    started = time.process_time()
    quantiles = np.sort(
        {"chronos": chronos, "neuralforecast": neuralforecast}[peer](bars, pd.Timestamp(first))
    )
    table = bars[bars["date"] >= first].rename(columns={"close": "actual"}).drop(columns="y")
    table[COLUMNS] = table[["reference"]].to_numpy() * np.exp(quantiles / 100)
    table.assign(model=peer, target="close", step=1).to_parquet(out)
    print(time.process_time() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
