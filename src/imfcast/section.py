"""The base of every group of settings."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    """Frozen, so that it can key a cache; strict about keys, so that a typing slip is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _a_closed_group_has_its_defaults(cls, values: Any) -> Any:
        """A run form sends None for it."""
        if not isinstance(values, dict):
            return values
        groups = [name for name, field in cls.model_fields.items() if isinstance(field.default, Section)]
        return {key: value for key, value in values.items() if value is not None or key not in groups}
