import io
import os
import subprocess
import sys

import pandas as pd
import pytest
from markets import QUICK_RANKING, stocks, write_market

import imfcast
from imfcast.cli.views import say_ranking, say_ranking_backtest
from imfcast.flows.rank import backtest_universe, rank
from imfcast.settings.loading import load_settings

BARS = stocks(8, 170, momentum=0.3) | {"000300.SH": stocks(1, 170, seed=1)["600000.SH"]}


@pytest.fixture
def files(tmp_path):
    return write_market(tmp_path, BARS, "csi300")


def test_the_flow_runs_the_papers_graph_and_gives_the_list_that_python_does(
    files, store, graph_of, stages_of, capsys
):
    settings = load_settings(QUICK_RANKING | {"universe": "csi300", "bars": str(files[0])})
    result, saved = rank(settings)
    expected = imfcast.rank(imfcast.read_market(*files), settings=QUICK_RANKING)
    pd.testing.assert_frame_equal(result.table, expected, check_exact=True)
    trained = [node for node in graph_of(saved.mlflow_run) if node["stage"] == "train"]
    assert sorted(node["name"].split()[1] for node in trained) == ["bars", "imf1", "residue", "trees"]
    assert all({"pca", "features"} <= {parent["stage"] for parent in node["parents"]} for node in trained)
    logged = store.client.get_run(saved.mlflow_run).data
    assert logged.params["universe"] == "csi300"
    assert logged.metrics["next_open.day1.rank_ic"] == result.scores["rank_ic"][0]
    assert "next_open.day1.rank_ic_of_low_volatility" in logged.metrics
    stages = {path.stem: pd.read_parquet(path) for path in (saved.folder / "stages").iterdir()}
    assert {name: len(table) for name, table in stages.items()} == dict.fromkeys(
        ["features", "principal_components", "imfs", "members"], 8
    )
    assert "member-days had no bar" in saved.report.read_text("utf-8")
    assert result.notices[0].en.startswith("This list is of 2021-08-27")
    say_ranking(result, 3)
    said = capsys.readouterr().out
    assert [symbol in said for symbol in result.table["symbol"][:4]] == [True, True, True, False]
    assert set(stages_of(rank(settings)[1].mlflow_run)) <= {"ingest", "gather"}


def test_a_backtest_scores_trades_and_ablates_and_the_command_runs_it_again(
    files, store, prefect_api, tmp_path, capsys
):
    ranking = QUICK_RANKING["ranking"] | {"model": "pca-iceemdan-lstm+trees"}
    chosen = {"universe": str(files[1]), "bars": str(files[0]), "ranking": ranking}
    result, saved = backtest_universe(
        load_settings(chosen | {"backtest": {"test_start": "2021-07-19", "ablate": True}})
    )
    market = imfcast.read_market(*files)
    pd.testing.assert_frame_equal(result.scores, imfcast.score_ranks(result.table, market))
    own = result.days[result.days["model"] == result.leader].drop(columns="model")
    pd.testing.assert_frame_equal(own, imfcast.simulate(result.table, market))
    assert len(result.performance) == 3 * 2
    ablation = result.ablation.set_index("part")
    assert ablation["without"].tolist() == ["trees", "pca-iceemdan-lstm", "iceemdan-lstm", "pca-lstm"]
    whole = result.scores.query("entry == 'qlib' and holding == 1")["ic"].iloc[0]
    assert ablation.loc["trees", ["ic_without", "ic_added"]].sum() == pytest.approx(whole)
    assert ablation.loc["trees", "ic_without"] == ablation.loc["pca-iceemdan-lstm", "ic_alone"]
    assert list(pd.read_csv(saved.folder / "ranking.csv")) == [
        "ranking", "entry", "days", "rank_ic", "rank_ic_error", "top_minus_bottom", "top_minus_bottom_error",
    ]  # fmt: skip
    metrics = store.client.get_run(saved.mlflow_run).data.metrics
    assert metrics["portfolio.benchmark.excess"] == result.performance["excess"][0]
    say_ranking_backtest(result)
    said = capsys.readouterr().out
    assert all(word in said for word in ["lowest volatility", "reversal", "equally weighted", "PCA"])

    rerun = store.client.download_artifacts(saved.mlflow_run, "rerun.toml", str(tmp_path))
    done = subprocess.run(
        [sys.executable, "-m", "imfcast", "backtest", "--config", rerun, "--json"],
        env=os.environ | {"PREFECT_API_URL": prefect_api},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert pd.read_json(io.StringIO(done.stdout))["score"].tolist() == pytest.approx(
        result.table["score"].tolist()
    )
    assert "member-days had no bar" in done.stderr
