import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from synthetic import QUICK, autoregressive, plan_of
from torch import nn

import imfcast
from imfcast import registry
from imfcast.pipeline import graph
from imfcast.pipeline.runner import Runner
from imfcast.tracking.model_files import load_model, save_model, stored_model
from imfcast.workspace.cache import Cache

EXAMPLES = Path(__file__).parents[1] / "examples"
BARS = autoregressive(400, strength=0.6)[0]


@pytest.fixture(autouse=True)
def no_plugins():
    yield
    registry.plugins.clear()
    registry._load_file.cache_clear()


def backtest(bars, model, workers=2):
    settings = QUICK | {"runner": {"workers": workers}}
    table = imfcast.backtest(bars, [model], BARS.index[370], settings=settings)
    return table[table.model == model]


def test_the_examples_learn_without_looking_ahead_and_repeat_themselves_despite_dropout():
    for example in ("vmd.py", "attention.py"):
        runpy.run_path(EXAMPLES / example)
    state, table = torch.get_rng_state(), backtest(BARS, "pca-vmd-attention", workers=3)
    assert np.corrcoef(table.raw_forecast / table.reference, table.actual / table.reference)[0, 1] > 0.2
    assert torch.equal(state, torch.get_rng_state())
    torch.rand(5)
    shorter = backtest(BARS.iloc[:390], "pca-vmd-attention", workers=1)
    pd.testing.assert_frame_equal(shorter, table.iloc[:20], check_exact=True)


def test_the_example_of_vmd_separates_two_tones():
    vmd, days = runpy.run_path(EXAMPLES / "vmd.py")["vmd"], np.arange(256)
    tones = np.sin(2 * np.pi * days / np.array([[5], [16]]))
    np.testing.assert_allclose(vmd(tones.sum(axis=0), 2)[:, 30:-30], tones[:, 30:-30], atol=0.1)


class Returning(nn.Linear):
    def __init__(self, inputs, hidden, change):
        super().__init__(inputs, hidden)
        self.change = change

    def forward(self, inputs):
        return self.change(super().forward(inputs))


@pytest.mark.parametrize(
    ("kind", "function", "message"),
    [
        ("decomposition", lambda window, imfs: window, r"decomposition bad returned the shape \(64,\)"),
        ("decomposition", lambda window, imfs: [window] * (imfs + 1), r"the shape \(3, 64\).*at most 2"),
        ("decomposition", lambda window, imfs: [window[1:]], r"the shape \(1, 63\)"),
        ("decomposition", lambda window, imfs: [window * np.nan], "decomposition bad .* not finite"),
        ("decomposition", lambda window, imfs: "modes", "decomposition bad returned no array"),
        ("network", lambda *sizes: Returning(*sizes, lambda x: x), r"network bad returned \(\d+, 10, 16\)"),
        ("network", lambda *sizes: Returning(*sizes, lambda x: x[:, -1] / 0), "network bad .* not finite"),
        ("network", nn.GRU, "network bad returned a tuple"),
        ("network", max, "network bad must be a torch module"),
    ],
)
def test_a_wrong_result_is_refused_by_name(kind, function, message):
    getattr(imfcast, f"register_{kind}")("bad", function)
    with pytest.raises(imfcast.SettingsError, match=message):
        imfcast.forecast(BARS, model="bad" if kind == "network" else "bad-lstm", settings=QUICK)


@pytest.mark.parametrize("name", ["lstm", "pca", "range", "my-net", "", "os.system"])
def test_a_name_that_would_confuse_the_grammar_is_refused(name):
    with pytest.raises(imfcast.SettingsError, match="needs a name of its own"):
        imfcast.register_network(name, nn.Linear)


def test_an_edited_plugin_gets_no_stale_result_and_an_unchanged_one_is_not_run_again(tmp_path, monkeypatch):
    file, calls = tmp_path / "mine.py", tmp_path / "calls"
    monkeypatch.setenv(registry.PLUGIN_FILES, str(file))

    def components(share):
        file.write_text(
            f"import imfcast, pathlib\ndef part(window, imfs):\n    pathlib.Path({str(calls)!r}).touch()\n"
            f"    return [{share} * window]\nimfcast.register_decomposition('part', part)"
        )
        calls.unlink(missing_ok=True)
        registry.plugins.clear()  # as in a new process
        registry._load_file.cache_clear()
        with Runner(1, Cache(tmp_path / "cache")) as runner:
            plan = plan_of(BARS, imfcast.Settings(**QUICK, model="part-lstm"))
            return graph.prepare(runner, plan).panel.inputs["components"][-1, 0], calls.exists()

    (first, ran), (again, ran_again), (edited, _) = components(0.25), components(0.25), components(0.5)
    assert (ran, ran_again) == (True, False)
    np.testing.assert_array_equal(again, first)
    np.testing.assert_array_equal(edited, 2 * first)


def test_a_stored_model_finds_its_plugin_by_entry_point_and_imports_nothing_by_itself(tmp_path):
    runpy.run_path(EXAMPLES / "attention.py")
    plan = plan_of(BARS, imfcast.Settings(**QUICK, model="attention"))
    with Runner(2) as runner:
        fit = graph.fit(runner, graph.prepare(runner, plan), plan.folds[0])
        save_model(
            stored_model(plan, fit.fitted.result(), graph.score_held_out(runner, fit).result()), tmp_path
        )
    registry.plugins.clear()
    (tmp_path / "attention.py").write_text((EXAMPLES / "attention.py").read_text())
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(imfcast.DataError, match="no model 'attention'"),
    ):
        patch.syspath_prepend(tmp_path)
        load_model(tmp_path)

    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text("[imfcast.plugins]\nmine = attention\n")
    BARS.to_parquet(tmp_path / "bars.parquet")
    script = (
        "import pandas\nfrom imfcast.tracking.pyfunc import _load_pyfunc\n"
        "_load_pyfunc('.').predict(pandas.read_parquet('bars.parquet')).to_parquet('table.parquet')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    served = pd.read_parquet(tmp_path / "table.parquet")
    assert (served.forecast != served.reference).any()
    np.testing.assert_allclose(served.forecast, fit.table.result().forecast, rtol=1e-6)


def test_the_notebook_goes_from_a_file_to_an_ablation_and_shows_its_report():
    import nbclient
    import nbformat

    notebook = nbformat.read(EXAMPLES / "ablation.ipynb", 4)
    nbclient.execute(notebook, cwd=EXAMPLES)
    *_, parts, report = (
        cell.outputs[-1].data["text/html"] for cell in notebook.cells if cell.cell_type == "code"
    )
    assert all(f"<td>{part}</td>" in parts for part in ("pca", "decomposition", "indicators"))
    assert report.startswith("<iframe") and "What each part adds" in report and "Each component" in report
