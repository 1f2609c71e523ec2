"""A user's table of values over time."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, model_validator

from rcx.data.base import Series, Source
from rcx.readers.keys import Names, TableKeys

if TYPE_CHECKING:
    from rcx.readers.grid import Grid


class Table(Source, TableKeys):
    """A text, Excel, Parquet, MATLAB, ARFF, .tsf or .npy file of values over time."""

    kind: ClassVar[str] = "table"
    tasks: ClassVar[tuple[str, ...]] = ("forecast", "regress", "label", "detect")
    from_user: ClassVar[bool] = True

    path: Path | tuple[Path, ...] = Field(description="The file, or one for each recording.")
    test_path: Path | tuple[Path, ...] | None = Field(None, description="Files to test on.")
    test_inputs: Names = Field((), description="Columns that stand in for the inputs in the test.")
    test_targets: Names = Field((), description="Columns that stand in for the targets.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.path:
            raise ValueError("path names no file")
        if self.test_inputs and not self.test_targets:
            raise ValueError("test_inputs needs test_targets")
        if self.test_path and self.test_targets:
            raise ValueError("test data comes from test_path or from test_targets, not both")
        return self

    def idle_keys(self) -> dict[str, str]:
        keys = ("date_format", "day_first", "timezone", "duplicates", "resample")
        untimed = dict.fromkeys(keys if self.time is False else (), "data.time is false")
        return untimed | ({} if self.timezone else {"local_seasons": "there is no data.timezone"})

    def load(self, frame: Any = None) -> Series:
        """A DataFrame or an array may stand in for the file."""
        from rcx.readers.series import to_training
        from rcx.readers.typed import frame_grid

        grids, tests = self.grids(None if frame is None else frame_grid(frame, self))
        return to_training(grids, tests, self.test_targets, self.test_inputs)

    def grids(self, first: "Grid | None" = None) -> tuple[list["Grid"], list["Grid"]]:
        """The tables of the training files, whose `first` may be at hand, and of the test files."""
        from rcx.readers.files import read_grid
        from rcx.readers.wide import melted

        train, test = ([p] if isinstance(p, Path) else p or () for p in (self.path, self.test_path))
        first = melted(first) if first else read_grid(train[0], self)
        keys = first.keys  # the other files are wide if the first is
        return [first, *(read_grid(p, keys) for p in train[1:])], [read_grid(p, keys) for p in test]
