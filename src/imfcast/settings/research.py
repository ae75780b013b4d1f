"""The settings of `reproduce` and `tune`."""

from datetime import date
from typing import Literal

from pydantic import Field

from imfcast.data.settings import Section
from imfcast.settings.recipe import MAX_LOOKBACK

PaperName = Literal["pca-lstm", "pca-iceemdan-lstm"]


class ReproduceSettings(Section):
    """A paper's experiment. What is left unset is as in the paper; a change is labelled as modified."""

    paper: PaperName = Field(default="pca-iceemdan-lstm", description="Which paper.")
    series: str | None = Field(
        default=None, description="A file or a code. Unset: the paper's, from the source."
    )
    seeds: int = Field(default=3, ge=1, le=100, description="How many seeds each model is trained with.")
    start: date | None = Field(default=None, description="The first day.")
    end: date | None = Field(default=None, description="The last day.")
    hidden: int | None = Field(default=None, ge=1, le=512, description="Units in each network.")
    lookback: int | None = Field(
        default=None, ge=1, le=MAX_LOOKBACK, description="Days that a network reads."
    )
    learning_rate: float | None = Field(default=None, gt=0, le=1, description="Adam's learning rate.")
    batch_size: int | None = Field(default=None, ge=1, le=65536, description="Rows in a batch.")
    epochs: int | None = Field(default=None, ge=1, le=5000, description="Passes over the training rows.")


class TuneSettings(Section):
    """The search for each component's hyperparameters."""

    end: date | None = Field(
        default=None, description="The last day that it sees. Unset: the eve of the default backtest's days."
    )
    trials: int = Field(default=20, ge=1, le=1000, description="Trials for each component.")
    minutes: float = Field(default=30, gt=0, description="Start no more trials after this long.")
