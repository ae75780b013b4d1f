"""The settings of the daily run and of `imfcast serve`."""

from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator

from imfcast.data.settings import Section


class DailySettings(Section):
    """The evening's run. Notification URLs hold secrets, and so come from IMFCAST_NOTIFY instead."""

    schedule: str = Field(
        default="30 19 * * 1-5", description="When it runs, as in cron: minute, hour, day, month, weekday."
    )
    morning_schedule: str = Field(
        default="30 8 * * 1-5", description="When the morning runs, if an extra series closes after Shanghai."
    )
    timezone: str = Field(default="Asia/Shanghai", description="The schedule's time zone.")
    retry_minutes: int = Field(
        default=60, ge=0, le=720, description="Minutes between tries for a late bar, until midnight. 0: none."
    )
    retrain_every: int = Field(default=63, ge=1, description="Bars after which a champion is retrained.")
    keep_days: int = Field(
        default=90, ge=1, le=36500, description="Days for which an evening's report and MLflow run are kept."
    )
    notify_block: str | None = Field(
        default=None,
        pattern=r"^[a-z0-9-]+/[a-z0-9-]+$",
        description="A Prefect notification block, as TYPE/NAME, that gets the forecasts or the failure.",
    )
    token_block: str | None = Field(
        default=None,
        pattern=r"^[a-z0-9-]+$",
        description="The name of a Prefect Secret block that holds the Tushare token.",
    )

    @field_validator("schedule", "morning_schedule")
    @classmethod
    def _is_cron(cls, schedule: str) -> str:
        try:
            if len(schedule.split()) == 5 and next(CronSim(schedule, datetime(2020, 1, 1)), None):
                return schedule
        except CronSimError:
            pass
        raise ValueError(f'{schedule!r} is no cron schedule. Weekdays at 19:30 are "30 19 * * 1-5"')

    @field_validator("timezone")
    @classmethod
    def _is_timezone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f"there is no time zone {name!r}. Write it like Asia/Shanghai") from None


class ServeSettings(Section):
    """The servers of `imfcast serve`, which listen on 127.0.0.1 only."""

    prefect_port: int = Field(default=4200, ge=0, le=65535, description="Prefect's port. 0: any free one.")
    mlflow_port: int = Field(default=5000, ge=0, le=65535, description="MLflow's port. 0: any free one.")
