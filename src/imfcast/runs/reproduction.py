"""A paper's experiment as written, beside naive and the leak-free model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from imfcast.data.instrument import Instrument
from imfcast.models.model import Fold
from imfcast.models.network import Network, TrainingJob
from imfcast.papers.catalogue import LEAK_FREE, OWN_LAGS, Paper, modifications, paper_of
from imfcast.papers.findings import claims, leak_notices, paper_scores
from imfcast.papers.whole_sample import WholeSample, lessons, prepare_whole_sample, shuffled
from imfcast.pipeline import graph
from imfcast.pipeline.plan import Plan
from imfcast.pipeline.requirements import bars_needed
from imfcast.pipeline.runner import Node, Runner, Stage
from imfcast.results import Reproduction
from imfcast.settings.features import FeatureSettings
from imfcast.settings.run import Settings


def _train(job: TrainingJob) -> Network:
    from imfcast.models.training import train

    return train(job)


_PREPARE = Stage(
    "look-ahead",
    prepare_whole_sample,
    "Preparing the whole sample, as the paper does",
    2,
    ("ta", "scikit-learn"),
)
_TRAIN = Stage("train-as-written", _train, "Training the paper's networks", 1, ("torch",))


def reproduction_of(runner: Runner, real: Instrument, settings: Settings) -> Reproduction:
    paper, subjects = paper_of(settings), {"real": real}
    if paper.decomposes:
        subjects["shuffled"] = shuffled(real, paper, settings.seed)
    ingested = runner.sources_of([real.symbol])
    wholes = {
        name: runner.submit(_PREPARE, name, series.bars, paper, settings.decomposition, after=ingested)
        for name, series in subjects.items()
    }
    tables, modes = [], []
    for name, series in subjects.items():
        for table, parts in _as_written(runner, settings, name, series, wholes[name]):
            tables.append(table)
            modes.append(parts)
        tables += _without_look_ahead(runner, settings, name, series)
    predictions = pd.concat(tables, ignore_index=True).sort_values(["series", "split"], kind="stable")
    scores, whole, days = paper_scores(predictions), wholes["real"].result(), _days(real, paper).index
    return Reproduction(
        paper=paper,
        symbol=real.symbol,
        prices=pd.Series(whole.prices, days),
        modes=pd.DataFrame(whole.modes.T, days, whole.mode_names),
        explained=whole.explained,
        kept=whole.principal.shape[1],
        predictions=predictions.reset_index(drop=True),
        mode_predictions=pd.concat(modes, ignore_index=True),
        scores=scores,
        claims=tuple(claims(paper, whole, scores)),
        modifications=tuple(modifications(settings, real)),
        notices=(*leak_notices(paper, scores), *real.notices),
    )


def _days(series: Instrument, paper: Paper) -> pd.DataFrame:
    return series.bars.loc[pd.Timestamp(paper.start) :]


def _seeds(settings: Settings) -> range:
    return range(settings.seed, settings.seed + settings.reproduce.seeds)


def _test_days(series: Instrument, paper: Paper, name: str, split: str) -> pd.DataFrame:
    bars = _days(series, paper)
    columns = {
        "date": bars.index,
        "reference": bars["close"].shift().to_numpy(),
        "actual": bars[paper.target].to_numpy(),
    }
    return pd.DataFrame({"series": name, "split": split, **columns}).iloc[paper.splits(len(bars))[split] :]


def _as_written(
    runner: Runner, settings: Settings, name: str, series: Instrument, prepared: Node[WholeSample]
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each case's forecasts, and for the real series' first seed, those of its components."""
    paper, whole = paper_of(settings), prepared.result()
    models = [
        paper.name,
        *(paper.rivals if name == "real" else ()),
        *([OWN_LAGS] if paper.decomposes else ()),
    ]
    cases = list(product(paper.splits(len(whole.prices)).items(), models, _seeds(settings)))
    device = settings.training.device
    trained = [
        [
            (lesson, runner.submit(_TRAIN, f"{lesson.job.component} {model}", lesson.job, after=[prepared]))
            for lesson in lessons(whole, paper, model, days, seed, device)
        ]
        for (_, days), model, seed in cases
    ]
    actual = dict(zip(whole.mode_names, whole.modes, strict=True))
    for ((split, days), model, seed), own in zip(cases, trained, strict=True):
        parts = {lesson.job.component: lesson.forecast(network.result()) for lesson, network in own}
        test = _test_days(series, paper, name, split).assign(model=model)
        shown = [part for part in parts if part in actual and name == "real" and seed == settings.seed]
        drawn = [
            test.assign(component=part, forecast=parts[part], actual=actual[part][days:]) for part in shown
        ]
        total = test.assign(looked_ahead=True, seed=seed, forecast=np.sum(list(parts.values()), axis=0))
        yield total, pd.concat(drawn).drop(columns=["series", "reference"]) if drawn else pd.DataFrame()


def _without_look_ahead(
    runner: Runner, settings: Settings, name: str, series: Instrument
) -> Iterator[pd.DataFrame]:
    paper = paper_of(settings)
    for split, days in paper.splits(len(_days(series, paper))).items():
        test = _test_days(series, paper, name, split).assign(looked_ahead=False)
        plans = [_leak_free_plan(series, paper, settings, days, seed) for seed in _seeds(settings)]
        for plan, fit in zip(plans, graph.walk(runner, plans), strict=True):
            yield test.assign(
                model=plan.label, seed=plan.recipe.seed, forecast=fit.table.result()["forecast"].to_numpy()
            )
        yield test.assign(model="naive", seed=settings.seed, forecast=test["reference"])


def _leak_free_plan(
    series: Instrument, paper: Paper, settings: Settings, training_days: int, seed: int
) -> Plan:
    """Fitted once on the paper's training days, like the paper's model, and with a window that fits into them."""
    series = replace(series, bars=series.bars.loc[pd.Timestamp(paper.start) :])
    recipe = settings.recipe(paper.name)
    window = recipe.decomposition.window - max(0, bars_needed(recipe) - training_days)
    changes = {
        "horizon": 1,
        "target": (paper.target,),
        "pooled": False,
        "seed": seed,
        "features": FeatureSettings(),
        "decomposition": recipe.decomposition.model_copy(update={"window": window}),
    }
    fold = Fold(series.bars.index[training_days - 1].date(), series.bars.index[-2].date())
    return Plan(LEAK_FREE + paper.name, recipe.model_copy(update=changes), (series,), (fold,))
