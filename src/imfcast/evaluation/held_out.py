"""How a model did on the last block of its sample, which it neither trained on nor was selected on."""

import pandas as pd

from imfcast.distribution.table import COLUMNS
from imfcast.evaluation.scores import EXTREMES, score
from imfcast.models.combine import combine
from imfcast.models.fitted import Fitted
from imfcast.models.predict import predict
from imfcast.models.sample import Sample
from imfcast.settings.recipe import Recipe


def rivals_of(recipe: Recipe) -> list[str]:
    """The baselines that a model's skill is claimed against."""
    return ["naive", "range"] if set(recipe.target) & set(EXTREMES) else ["naive"]


def held_out_scores(sample: Sample, model: Fitted, label: str) -> pd.DataFrame:
    """The scores of the model and its rivals, with all that is calibrated refitted without that block."""
    earlier = sample.until(sample.stop_end)
    learned = model.learned
    models = {
        label: combine(earlier, learned.projection, learned.networks)
        if learned
        else combine(earlier, None, {})
    }
    for name in rivals_of(sample.recipe):
        models.setdefault(name, combine(earlier.with_model(name), None, {}))
    selected_until = max(sample.stop_end, sample.recipe.training.tuned_until or sample.stop_end)
    tables = [
        predict(fitted, rows, index, name)
        for rows, index in sample.block(selected_until, sample.cutoff)
        for name, fitted in models.items()
    ]
    return score(pd.concat(tables) if tables else pd.DataFrame(columns=COLUMNS))
