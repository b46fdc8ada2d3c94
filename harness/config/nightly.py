"""When the nightly loads run, and what to observe of them."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BeforeValidator, Field, field_validator, model_validator

from harness.config.values import ColumnNames, Settings
from harness.model.durations import parse_duration
from harness.model.problems import did_you_mean

_TIME_OF_DAY = re.compile(r"(\d\d?):([0-5]\d)")


def _from_midnight(typed: object) -> timedelta:
    found = _TIME_OF_DAY.fullmatch(str(typed).strip())
    if not found or int(found[1]) >= 48:
        raise ValueError(f"'{typed}' is not a time, such as 18:00, or 24:00 for the next midnight")
    return timedelta(hours=int(found[1]), minutes=int(found[2]))


Duration = Annotated[timedelta, BeforeValidator(parse_duration)]


@dataclass(frozen=True)
class Night:
    """A business date, and the time in which its loads run."""

    date: date
    start: datetime
    end: datetime
    zone: ZoneInfo

    def shown(self, instant: datetime) -> str:
        return f"{instant.astimezone(self.zone):%Y-%m-%d %H:%M %Z}"


class NightlySettings(Settings):
    timezone: str = "UTC"
    day_starts: Annotated[timedelta, BeforeValidator(_from_midnight)] = timedelta()
    time_limit: Duration = timedelta(hours=1)
    quiet: Duration = timedelta(minutes=5)  # a live table that changed since may be in mid-load

    @field_validator("timezone")
    @classmethod
    def _known(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            hint = did_you_mean(name, available_timezones())
            raise ValueError(f"'{name}' is not a time zone, such as Europe/London.{hint}") from None
        return name

    def business_date(self, instant: datetime) -> date:
        return (instant.astimezone(ZoneInfo(self.timezone)) - self.day_starts).date()

    def night(self, business_date: date) -> Night:
        zone = ZoneInfo(self.timezone)
        start = datetime.combine(business_date, time(), zone) + self.day_starts
        return Night(business_date, start.astimezone(UTC), (start + timedelta(days=1)).astimezone(UTC), zone)


class Snapshots(Settings):
    """Folders of files that stand for a side's tables. `${business_date}` is filled in."""

    source: str = ""
    target: str = ""


class Signal(Settings):
    """How a side shows that it has finished. With neither key, its tables' last change does."""

    watermark: str = ""
    job: str = ""

    @model_validator(mode="after")
    def _only_one(self) -> Self:
        if self.watermark and self.job:
            raise ValueError("give `watermark` or `job`, not both")
        return self


class Ready(Settings):
    source: Signal = Field(default_factory=Signal)
    target: Signal = Field(default_factory=Signal)


class Window(Settings):
    column: str
    days: int = Field(ge=1, le=36_500)


class TableSettings(Settings):
    target: str = ""  # by default, the name that `schemas` and `tables` give
    window: Window | None = None
    changes: Literal["nightly", "sometimes"] = "nightly"
    clock: ColumnNames = ()
    run_id: ColumnNames = ()
    exact: ColumnNames = ()  # compared by value, whatever the lineage says


class ObserveSettings(Settings):
    tables: dict[str, TableSettings] = {}  # by the original's name
    skip: ColumnNames = ()  # outputs of the original that are not observed
    ready: Ready = Field(default_factory=Ready)

    @field_validator("tables", mode="before")
    @classmethod
    def _in_any_form(cls, tables: Any) -> Any:
        """A name, `source: target` or `source: {settings}`, alone or in a list."""
        found: dict[Any, Any] = {}
        for entry in tables if isinstance(tables, list) else [tables]:
            if not entry:
                raise ValueError("write each table as `NAME` or `NAME: ITS NAME ON THE TARGET`")
            for name, given in (entry if isinstance(entry, dict) else {str(entry): ""}).items():
                if name in found:
                    raise ValueError(f"'{name}' is given twice")
                found[name] = {"target": given} if isinstance(given, str) else given
        return found
