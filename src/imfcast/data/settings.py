"""The base of all settings, and those that say where bars come from and how files are read."""

from datetime import date
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

Role = Literal[
    "date", "symbol", "name", "open", "high", "low", "close", "volume",
    "pre_close", "adj_close", "factor", "status",
]  # fmt: skip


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


class DataSettings(Section):
    """Where bars come from, and how files are read. The Tushare token is never a setting."""

    symbol: str | None = Field(
        default=None,
        description="The symbol of a file that does not state it, or the one to take from a file of several.",
    )
    columns: dict[Role, str] = Field(
        default_factory=dict,
        description='Unusual column names, as what the column holds = its name: close = "结算价".',
    )
    date_order: Literal["auto", "dmy", "mdy", "ymd"] = Field(
        default="auto", description="How to read dates such as 01/02/2024 when the file does not settle it."
    )
    decimal: Literal["auto", "point", "comma"] = Field(
        default="auto", description="The decimal mark, when the file does not settle what 1,234 means."
    )
    holidays: tuple[date, ...] = Field(
        default=(),
        description="Weekdays on which the market is closed. List a year's holidays in full, or not at all.",
    )
    trusted_dates: tuple[date, ...] = Field(
        default=(),
        description="Dates on which a seemingly impossible bar is right, and is taken as a change of level.",
    )
    qlib: str | None = Field(
        default=None, description="A Qlib folder to read mainland codes from, in place of the data source."
    )
    source: Literal["auto", "tushare", "baostock"] = Field(
        default="auto",
        description="Who serves codes. auto: Tushare where a token may read the series, else baostock.",
    )
    tushare_url: str | None = Field(
        default=None,
        description="Tushare's base URL. Unset: IMFCAST_TUSHARE_URL, else https://api.tushare.pro/dataapi.",
    )
    tushare_allow_http: bool = Field(
        default=False, description="Send the token unencrypted to an http:// URL on another machine."
    )
    tushare_calls_per_minute: int = Field(
        default=50, ge=1, description="Calls a minute to each Tushare endpoint. A free token is allowed 50."
    )
    baostock_address: str | None = Field(
        default=None,
        description="baostock's HOST:PORT. Unset: IMFCAST_BAOSTOCK_ADDRESS, else its public server.",
    )
    timeout: float = Field(default=60, gt=0, le=3600, description="Seconds that a request may take.")
    retries: int = Field(default=3, ge=0, le=10, description="How often a failed request is tried again.")
    retry_wait: float = Field(
        default=1,
        ge=0,
        le=600,
        description="Seconds before the first retry, then doubling; 15 times that after a rate limit.",
    )

    @property
    def for_extras(self) -> "DataSettings":
        """`symbol` names the series that is forecast, and not one that is read beside it."""
        return self.model_copy(update={"symbol": None})
