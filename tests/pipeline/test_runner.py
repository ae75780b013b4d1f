import gc
import threading
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import QUICK, plan_of, random_walk
from threadpoolctl import threadpool_info, threadpool_limits

import imfcast
from imfcast.pipeline import graph, stages
from imfcast.pipeline.runner import Runner, Stage
from imfcast.workspace.cache import Cache
from imfcast.workspace.records import fingerprint


def stage(function, name="stage"):
    return Stage(name, function, "Working")


@given(st.lists(st.lists(st.integers(0, 100), max_size=3), max_size=12), st.integers(1, 4))
def test_any_graph_gives_what_a_loop_would(links, workers):
    add, nodes, expected = stage(lambda *values: sum(values)), [], []
    with Runner(workers) as runner:
        for number, upstream in enumerate(links):
            picked = [at % number for at in upstream if number]
            nodes.append(runner.submit(add, "", number, *(nodes[at] for at in picked)))
            expected.append(number + sum(expected[at] for at in picked))
        assert [node.result(10) for node in nodes] == expected


def test_a_product_rounds_alike_whatever_the_callers_threads_and_those_are_given_back():
    year, products = np.random.default_rng(0).standard_normal((240, 800), np.float32), []
    for threads in (1, 2):
        with threadpool_limits(threads, "blas"):
            before = threadpool_info()
            with Runner(1) as runner:
                products.append(runner.submit(stage(lambda: year.T @ year), "").result())
            assert threadpool_info() == before
    np.testing.assert_array_equal(*products)


def test_a_stage_that_waits_for_its_input_holds_up_no_other():
    released = threading.Event()
    with Runner(2) as runner:
        slow = runner.submit(stage(lambda: released.wait(30), "slow"), "")
        waiting = [runner.submit(stage(lambda done, n: done), "", slow, n) for n in range(3)]
        runner.submit(stage(released.set, "later"), "")
        assert all(node.result() for node in waiting)


def test_a_failure_reaches_what_depends_on_it_and_nothing_else():
    with Runner(1) as runner:
        broken = runner.submit(stage(lambda: 1 / 0, "broken"), "")
        after, beside = runner.submit(stage(str), "", broken), runner.submit(stage(str), "", 1)
        assert beside.result() == "1"
        with pytest.raises(ZeroDivisionError):
            after.result()


def test_an_output_is_stored_under_its_stages_version_and_inputs_but_not_its_code(tmp_path):
    def run(chosen, value):
        with Runner(1, Cache(tmp_path)) as runner:
            return runner.submit(chosen, "", value).result().at[0, "a"]

    first = stage(lambda value: pd.DataFrame({"a": [value]}))
    edited = replace(first, function=lambda value: pd.DataFrame({"a": [-value]}))
    assert [run(first, 1), run(edited, 1), run(edited, 2), run(replace(edited, version=2), 1)] == [
        1,
        1,
        -2,
        -1,
    ]


def test_a_long_walk_holds_only_a_few_panels():
    settings, panels, most = imfcast.Settings(model="naive"), [], 0
    plans = [plan_of({f"S{seed}": random_walk(130, seed)}, settings) for seed in range(12)]
    with Runner(1) as runner:
        for fit in graph.walk(runner, plans):
            panels.append(weakref.ref(fit.prepared.panel))
            gc.collect()
            most = max(most, sum(panel() is not None for panel in panels))
    assert (len(panels), most) == (12, 1)


def test_features_are_computed_while_windows_are_decomposed(monkeypatch):
    meeting, met = threading.Barrier(2, timeout=60), set()

    def once_both_have_started(chosen):
        def function(*inputs):
            if chosen.name not in met:
                met.add(chosen.name)
                meeting.wait()
            return chosen.function(*inputs)

        return replace(chosen, function=function)

    for name in ("features", "decompose"):
        monkeypatch.setattr(stages, name, once_both_have_started(getattr(stages, name)))
    table = imfcast.forecast(random_walk(320), settings=QUICK | {"runner": {"workers": 2}})
    assert met == {"features", "decompose"}
    assert np.isfinite(table.forecast).all()


def test_trials_that_share_a_decomposition_decompose_each_window_once(monkeypatch):
    bars, batches, original = random_walk(900), [], stages.decompose

    def counted(decomposer, batch, *rest):
        batches.append(fingerprint(batch))
        return original.function(decomposer, batch, *rest)

    monkeypatch.setattr(stages, "decompose", replace(original, function=counted))
    imfcast.tune(bars, trials=4, end=bars.index[-1], settings=QUICK | {"training": {"origins": 600}})
    assert len(batches) == len(set(batches)) > 1
