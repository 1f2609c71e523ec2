"""A user's labelled sequences."""

from pathlib import Path
from typing import ClassVar

from pydantic import Field

from rcx.data.base import Sequences, Source
from rcx.readers.keys import SequenceKeys


class Labelled(Source, SequenceKeys):
    """A UCR or UEA .ts or .tsv file, a table with labels, an .npz file, or a folder with a
    subfolder of WAV or CSV recordings for each class."""

    kind: ClassVar[str] = "sequences"
    tasks: ClassVar[tuple[str, ...]] = ("classify", "regress")
    from_user: ClassVar[bool] = True

    path: Path = Field(description="The file or folder.")
    test_path: Path | None = Field(
        None, description="A file or folder to test on; without one, the split is stratified."
    )

    def load(self) -> Sequences:
        from rcx.readers.files import File
        from rcx.readers.labelled import read_training

        return read_training(File(self.path, self.of_table()), self.test_path, self)
