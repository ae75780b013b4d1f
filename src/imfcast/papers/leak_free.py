"""The same models as imfcast runs them, on a paper's days."""

from dataclasses import replace

import pandas as pd

from imfcast.data.instrument import Instrument
from imfcast.models.model import Fold
from imfcast.papers.catalogue import LEAK_FREE, Paper
from imfcast.pipeline.plan import Plan
from imfcast.pipeline.requirements import bars_needed
from imfcast.settings.features import FeatureSettings
from imfcast.settings.run import Settings


def leak_free_plan(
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
