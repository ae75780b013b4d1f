"""A paper's experiment as written, beside naive and the leak-free model."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from prefect import flow

from imfcast.data.instrument import Instrument
from imfcast.flows import steps
from imfcast.flows.context import Run, start_run
from imfcast.flows.saving import save_reproduction
from imfcast.papers.catalogue import OWN_LAGS, Paper, modifications, paper_of, study_period
from imfcast.papers.findings import claims, leak_notices, paper_scores
from imfcast.papers.leak_free import leak_free_plan
from imfcast.papers.whole_sample import WholeSample, lessons, shuffled
from imfcast.results import Reproduction, Saved
from imfcast.settings.run import Settings
from imfcast.tasks import stages
from imfcast.tasks.papers import prepare_with_look_ahead


@flow(name="imfcast-reproduce", persist_result=False)
def reproduce(settings: Settings) -> tuple[Reproduction, Saved]:
    """Run the paper that `settings.reproduce` names. Its models look ahead, and are labelled so."""
    paper = paper_of(settings)
    with start_run("reproduce", settings.model_copy(update={"as_of": paper.end})) as run:
        real = study_period(steps.read_series(run, [settings.reproduce.series or paper.symbol]), paper)
        subjects = {"real": real} | (
            {"shuffled": shuffled(real, paper, settings.seed)} if paper.decomposes else {}
        )
        calls = ((name, (series.bars, paper, settings.decomposition)) for name, series in subjects.items())
        wholes = run.fanout.stored(
            prepare_with_look_ahead, calls, "Preparing the whole sample, as the paper does"
        )
        tables, modes = [], []
        for (name, series), whole in zip(subjects.items(), wholes, strict=True):
            for table, parts in _as_written(run, paper, name, series, whole):
                tables.append(table)
                modes.append(parts)
            tables += _without_look_ahead(run, paper, name, series)
        predictions = pd.concat(tables, ignore_index=True).sort_values(["series", "split"], kind="stable")
        scores, whole, days = paper_scores(predictions), wholes[0], _days(real, paper).index
        result = Reproduction(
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
        return result, save_reproduction(run, result, real)


def _days(series: Instrument, paper: Paper) -> pd.DataFrame:
    return series.bars.loc[pd.Timestamp(paper.start) :]


def _seeds(run: Run) -> range:
    return range(run.settings.seed, run.settings.seed + run.settings.reproduce.seeds)


def _test_days(series: Instrument, paper: Paper, name: str, split: str) -> pd.DataFrame:
    bars = _days(series, paper)
    columns = {
        "date": bars.index,
        "reference": bars["close"].shift().to_numpy(),
        "actual": bars[paper.target].to_numpy(),
    }
    return pd.DataFrame({"series": name, "split": split, **columns}).iloc[paper.splits(len(bars))[split] :]


def _as_written(
    run: Run, paper: Paper, name: str, series: Instrument, whole: WholeSample
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each case's forecasts, and for the real series' first seed, those of its components."""
    models = [
        paper.name,
        *(paper.rivals if name == "real" else ()),
        *([OWN_LAGS] if paper.decomposes else ()),
    ]
    cases = list(product(paper.splits(len(whole.prices)).items(), models, _seeds(run)))
    device = run.settings.training.device
    plans = [lessons(whole, paper, model, days, seed, device) for (_, days), model, seed in cases]
    calls = (
        (f"{lesson.job.component} {case[1]}", (lesson.job,))
        for case, own in zip(cases, plans, strict=True)
        for lesson in own
    )
    networks = iter(
        run.fanout.stored(stages.train_network, calls, f"Training the paper's networks on the {name} series")
    )
    actual = dict(zip(whole.mode_names, whole.modes, strict=True))
    for ((split, days), model, seed), own in zip(cases, plans, strict=True):
        parts = {lesson.job.component: lesson.forecast(next(networks)) for lesson in own}
        test = _test_days(series, paper, name, split).assign(model=model)
        shown = [part for part in parts if part in actual and name == "real" and seed == run.settings.seed]
        drawn = [
            test.assign(component=part, forecast=parts[part], actual=actual[part][days:]) for part in shown
        ]
        total = test.assign(looked_ahead=True, seed=seed, forecast=np.sum(list(parts.values()), axis=0))
        yield total, pd.concat(drawn).drop(columns=["series", "reference"]) if drawn else pd.DataFrame()


def _without_look_ahead(run: Run, paper: Paper, name: str, series: Instrument) -> Iterator[pd.DataFrame]:
    for split, days in paper.splits(len(_days(series, paper))).items():
        test = _test_days(series, paper, name, split).assign(looked_ahead=False)
        plans = [leak_free_plan(series, paper, run.settings, days, seed) for seed in _seeds(run)]
        for (plan, _, _), _, table in steps.walk(run, plans):
            yield test.assign(model=plan.label, seed=plan.recipe.seed, forecast=table["forecast"].to_numpy())
        yield test.assign(model="naive", seed=run.settings.seed, forecast=test["reference"])
