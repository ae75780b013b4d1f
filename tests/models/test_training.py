from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from imfcast.errors import SettingsError
from imfcast.models.network import Examples, TrainingJob
from imfcast.models.training import train
from imfcast.settings.recipe import NetworkSettings


def examples(count, seed, signal=1.0):
    rng = np.random.default_rng(seed)
    inputs = rng.standard_normal((count, 4, 3), dtype=np.float32)
    return Examples(
        inputs, signal * inputs[:, -2, :2] + 0.1 * rng.standard_normal((count, 2), dtype=np.float32)
    )


def job(cell="lstm", signal=1.0, **settings):
    chosen = NetworkSettings(**{"epochs": 20, "batch_size": 32} | settings)
    return TrainingJob("imf1", cell, chosen, 7, "cpu", examples(300, 0, signal), examples(100, 1, signal))


@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("cell", ["lstm", "bilstm", "gru", "elman"])
def test_the_stored_arrays_have_the_loss_of_the_best_epoch(cell, layers):
    work = job(cell, layers=layers)
    network = train(work)
    loss = np.mean((network(work.stop.inputs) - work.stop.targets) ** 2)
    assert loss == pytest.approx(network.stop_loss.min(), rel=1e-4)
    assert loss < 0.1 * network.stop_loss[0]


def test_weights_are_the_same_alone_and_among_other_threads():
    work = job(dropout=0.3, epochs=3)
    alone = train(work)
    with ThreadPoolExecutor(4) as threads:
        for network in threads.map(train, [work] * 4):
            np.testing.assert_equal(network.weights, alone.weights)
    assert not np.array_equal(train(job(epochs=3)).weights["head_weight"], alone.weights["head_weight"])


def test_a_rows_output_does_not_depend_on_how_many_rows_follow_it():
    work = job(epochs=2)
    network = train(work)
    for count in (1, 7, 129):
        np.testing.assert_array_equal(network(work.train.inputs[:count]), network(work.train.inputs)[:count])


def test_a_network_that_only_gets_worse_stops_early_and_says_no_change():
    work = replace(job(patience=3), stop=examples(100, 1, signal=-1.0))
    network = train(work)
    assert len(network.train_loss) == 3
    assert not network(work.stop.inputs).any()


def test_unknown_targets_are_not_learnt_as_zero():
    work = job(signal=0.0)
    targets = np.where(np.arange(300)[:, None] % 2, np.nan, 1 + work.train.targets)
    network = train(replace(work, train=Examples(work.train.inputs, targets), stop=None))
    assert network(work.stop.inputs).mean() == pytest.approx(1, abs=0.1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("cell", ["lstm", "gru", "elman"])
def test_cuda_learns_what_the_cpu_does(cell):
    work = job(cell, dropout=0.1)
    on_gpu = train(replace(work, device="cuda"))
    np.testing.assert_allclose(on_gpu(work.stop.inputs), train(work)(work.stop.inputs), atol=0.2)


def test_cuda_without_a_device_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SettingsError, match="no CUDA device"):
        train(replace(job(), device="cuda"))
