"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Frozen, so that it can key a cache; strict about keys, so that a typing slip is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
