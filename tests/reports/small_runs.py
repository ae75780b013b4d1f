"""Runs each flow on a little data, and pickles the results and what they left in MLflow and Prefect.

A script, because a Prefect session changes its process for good.
"""

import pickle
import sys
from pathlib import Path

from synthetic import QUICK_FLAGS, cyclical, random_walk

from imfcast.servers.prefect_server import PrefectSession
from imfcast.settings.loading import load_settings
from imfcast.tracking.store import Store
from imfcast.workspace.home import open_workspace


def main(folder):
    def file(name, bars):
        bars.to_csv(folder / f"{name}.csv")
        return str(folder / f"{name}.csv")

    def settings(*pairs, **flags):
        quick = [flag.removeprefix("--set=") for flag in QUICK_FLAGS]
        return load_settings(None, flags, [*quick, "language=en", *pairs])

    cycle, walk = file("CYCLE", cyclical(620)[0]), file("WALK", random_walk(620, 1))
    closes = file("CLOSES", random_walk(200, 2)[["close"]])
    pool = [file(f"POOL{letter}", random_walk(520, seed)) for seed, letter in enumerate("ABCDE")]
    paper = [
        "reproduce.series=" + file("PAPER", random_walk(1040, 3, start="2018-01-02")),
        "reproduce.seeds=1",
    ]
    paper += ["reproduce.epochs=1", "reproduce.start=2018-01-02", "reproduce.end=2022-12-30"]
    with PrefectSession() as session:
        session.flows("forecast")
        from prefect.client.orchestration import get_client

        from imfcast.flows.backtest import backtest
        from imfcast.flows.forecast import forecast
        from imfcast.flows.reproduce import reproduce
        from imfcast.flows.tune import tune

        runs = {
            "watchlist": forecast(settings(watchlist=[cycle, walk, closes])),
            "lstm": forecast(settings("language=zh", watchlist=[walk], model="lstm", horizon=1, target="high,close")),
            "backtest": backtest(
                settings(
                    "backtest.models=pca-iceemdan-lstm", "backtest.refit_every=500",
                    watchlist=[cycle], horizon=2, target="close,high",
                )
            ),
            "pool": backtest(
                settings(
                    "backtest.models=lstm", "backtest.refit_every=500", "backtest.seeds=2",
                    watchlist=pool, horizon=1, pooled=True,
                )
            ),
            "first paper": reproduce(settings(*paper, "reproduce.paper=pca-lstm")),
            "second paper": reproduce(settings(*paper)),
            "tuning": tune(settings("tune.trials=2", watchlist=[walk], model="lstm")),
        }  # fmt: skip
        with get_client(sync_client=True) as client:
            shown = [(artifact.key, artifact.data) for artifact in client.read_artifacts()]
    client = Store(open_workspace()).client
    logged = {
        run.info.run_id: (run.info, [artifact.path for artifact in client.list_artifacts(run.info.run_id)])
        for run in client.search_runs(
            [experiment.experiment_id for experiment in client.search_experiments()]
        )
    }
    logged = {key: (info.experiment_id, info.run_name, files) for key, (info, files) in logged.items()}
    (folder / "runs.pickle").write_bytes(pickle.dumps((runs, logged, shown)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
