"""How a model did on the last block of its sample, which it neither trained on nor was selected on."""

import numpy as np
import pandas as pd

from imfcast.distribution.table import COLUMNS
from imfcast.evaluation.scores import EXTREMES, score
from imfcast.models.fitted import Fitted
from imfcast.models.model import TrainingSet
from imfcast.models.prices import BaselineModel
from imfcast.settings.recipe import Recipe


def rivals_of(recipe: Recipe) -> list[str]:
    """The baselines that a model's skill is claimed against."""
    rivals = ["naive", "range"] if set(recipe.target) & set(EXTREMES) else ["naive"]
    return [*rivals, "regression"] if recipe.morning and recipe.extras else rivals


def held_out_scores(model: BaselineModel, data: TrainingSet, fitted: Fitted, label: str) -> pd.DataFrame:
    """The scores of the model and its rivals, with all that is calibrated refitted without that block."""
    recipe, learned, earlier = model.recipe, fitted.learned, data.until(data.stop_end)
    rows = data.after(max(data.stop_end, recipe.training.tuned_until or data.stop_end)).rows
    if not rows.size:
        return score(pd.DataFrame(columns=COLUMNS))
    projection, networks = (learned.projection, learned.networks) if learned else (None, {})
    refitted = model.combine(earlier, projection, networks)
    tables = [model.forecast(refitted, data.panel, np.intersect1d(rows, model.origins(data.panel)), label)]
    for name in (name for name in rivals_of(recipe) if name != label):
        rival = BaselineModel(recipe.model_copy(update={"model": name}))
        tables.append(rival.forecast(rival.combine(earlier, None, {}), data.panel, rows, name))
    return score(pd.concat([table[COLUMNS] for table in tables]))
