"""The one stage that the papers do not share with a forecast."""

import pandas as pd

from imfcast.papers.catalogue import Paper
from imfcast.papers.whole_sample import WholeSample, prepare_whole_sample
from imfcast.settings.recipe import DecompositionSettings
from imfcast.tasks.stages import stage


@stage
def prepare_with_look_ahead(bars: pd.DataFrame, paper: Paper, settings: DecompositionSettings) -> WholeSample:
    return prepare_whole_sample(bars, paper, settings)
