"""The config keys that say how to read a file. They also serve to read more of the same."""

import re
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, ConfigDict, Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from rcx.component import Settings
from rcx.errors import DataError
from rcx.readers.clock import DAY, SECOND

DURATIONS = {"w": 7 * DAY, "d": DAY, "h": DAY // 24, "min": 60 * SECOND, "s": SECOND, "ms": 1000}
Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else (value,)),
]

# No key of the user's: the task says which.
TargetType = SkipJsonSchema[Literal["numbers", "classes"]]


class NeedsKey(DataError):
    """A fault in a file that `key: value` would settle, as `rcx init` then proposes."""

    def __init__(self, message: str, key: str = "", value: str | None = None) -> None:
        super().__init__(message)
        self.key, self.value = key, value


class FileKeys(Settings):
    """How a file is written. Whatever is left out is worked out from the file."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    missing: Literal["error", "carry", "skip", "zero"] = Field(
        "error",
        description="At empty cells and absent times: `error`, `carry` the last known value, "
        "`skip` them, or take them as `zero`.",
    )
    missing_values: Names = Field((), description="More spellings of an empty cell, like -999.")
    unreadable: Literal["error", "missing"] = Field(
        "error", description="A cell that is no number, or no time: `error` or `missing`."
    )
    header: int | None = Field(
        None, ge=0, strict=True, description="The line of the column names; 0 if there is none."
    )
    names: Names = Field((), description="Names for all the columns, in place of the file's.")
    separator: Literal[",", ";", "|", "tab", "space"] | None = Field(
        None, description="What stands between fields."
    )
    decimal: Literal["point", "comma"] | None = Field(None, description="The decimal mark.")
    encoding: str = Field("utf-8-sig", description="A text file's encoding, like cp1252.")
    sheet: str | None = Field(None, description="The workbook's sheet.")
    time: Names | Literal[False] = Field(
        (),
        description="The time column, or the columns of its parts; `false` takes the rows as "
        "they come.",
    )
    date_format: str | None = Field(
        None, description="A strptime format, or `number`, `unix`, `unix_ms` or `excel`."
    )
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is 1 February.")
    id: str | None = Field(None, description="The column that tells series apart.")

    @field_validator("id", mode="before")
    @classmethod
    def _join_columns(cls, value: Any) -> Any:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


class TableKeys(FileKeys):
    """What a table's columns are for."""

    targets: Names = Field((), description="The columns to predict: by default all of numbers.")
    inputs: Names = Field((), description="Columns that help; a forecast sees only their past.")
    known_inputs: Names = Field(
        (), description="Columns known ahead, from last rows whose targets are empty."
    )
    categories: Names = Field((), description="Inputs whose numbers are codes, not amounts.")
    wide: bool | None = Field(None, description="Whether each row is a series, and not a time.")
    timezone: str | None = Field(
        None, description="The zone of local times that follow daylight saving: Europe/Berlin."
    )
    local_seasons: bool = Field(
        False,
        description="Give every day in `timezone` 24 hours, as a forecast does by default.",
    )
    duplicates: Literal["error", "first", "last", "mean", "sum"] = Field(
        "error", description="What to make of rows that share a time, or a bin."
    )
    resample: str | None = Field(
        None, description="Bins uneven rows, like `5min`. A bin is dated by its end."
    )
    target_type: TargetType = Field("numbers", exclude=True)

    @field_validator("timezone")
    @classmethod
    def _check_zone(cls, zone: str | None) -> str | None:
        try:
            return zone and ZoneInfo(zone).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{zone!r} is unknown; a zone is like Europe/Berlin") from None

    @field_validator("resample")
    @classmethod
    def _check_bins(cls, text: str | None) -> str | None:
        if text is not None and not 0 < bin_width(text) < 1e16:
            raise ValueError(f"give a number, in {', '.join(DURATIONS)} if the times are dates")
        return text


def bin_width(text: str) -> float:
    """A duration like `5min` in microseconds, or a plain number; 0 if it is neither."""
    match = re.fullmatch(r"(\d*\.?\d+(?:e[-+]\d+)?)? ?(w|d|h|min|s|ms)?", text, re.IGNORECASE)
    if not match or not text.strip():
        return 0
    number = float(match[1] or 1)
    return round(number * DURATIONS[match[2].lower()], 0) if match[2] else number


class SequenceKeys(FileKeys):
    """Where the labels and channels of sequences are."""

    label: str | None = Field(None, description="The column, or the array, of the labels.")
    channels: Names = Field((), description="A long table's columns: by default all of numbers.")
    channels_first: bool = Field(
        False, description="An array's axes are (sequences, channels, steps), as in aeon."
    )
    bands: int = Field(
        24, ge=0, le=256, description="A WAV file's log-mel bands; 0 keeps its samples."
    )
    target_type: TargetType = Field("classes", exclude=True)

    def of_table(self) -> TableKeys:
        """The keys that read a table of sequences, whose channels stand for the targets."""
        written = {key: getattr(self, key) for key in FileKeys.model_fields}
        return TableKeys(**written, targets=self.channels, wide=False)
