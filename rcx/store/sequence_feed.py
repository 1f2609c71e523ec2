"""New sequences for a saved classifier."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from rcx.data.base import Sequences
from rcx.errors import ConfigError, DataError
from rcx.models.classes import ClassModel
from rcx.readers.grid import counted, listing
from rcx.readers.labelled import SequenceLayout, fingerprints, pack, read_examples
from rcx.readers.ucr import Example
from rcx.record import ClassPredictions
from rcx.store import runs
from rcx.store.saved import Saved

log = logging.getLogger("rcx")
REMEMBERED = 100_000  # sequences; a stream may never end


class SequenceFeed:
    """Feeds sequences to a saved classifier."""

    def __init__(self, saved: Saved) -> None:
        if saved.resume is not None:
            raise ConfigError(
                "a model of whole sequences keeps no state: leave out --continue and --afresh"
            )
        self.saved, self.model = saved, cast(ClassModel, saved.model)
        self.tally: Counter[str] = Counter()  # what `report` is to say
        self._trained = SequenceLayout(**saved.model.layout)
        self.layout = self._trained.replace(**saved.reading)
        if table := self.layout.table:
            typed = {key: value for key, value in saved.reading.items() if hasattr(table, key)}
            self.layout = self.layout.replace(table=table.replace(**typed))
        self._known = dict.fromkeys(_learnt(saved, self.layout) if saved.learning else ())

    def read(self, path: Path, ahead: bool = False) -> Sequences:
        examples = read_examples(path, self.layout)
        if self.saved.learning and not any(example.label for example in examples):
            raise DataError(f"{path} has no labels to learn from: use `rcx predict`")
        return self.take(examples)

    def take(self, examples: Sequence[Example]) -> Sequences:
        """The sequences that are to be run."""
        first, classes = self.model.first, self.model.classes
        if first.views > 1:
            raise DataError(
                f"the model reads {first.views} scans of each image, and a file holds one: "
                "use it from Python, with rcx.load"
            )
        if classes and (unknown := {example.label for example in examples} - {"", *classes}):
            problem = f"the model has no class {listing(sorted(unknown))}"
            if self.saved.learning:
                where = next(e for e in examples if e.label in unknown).place(0, 0)
                raise DataError(f"{where}: {problem}. To add a class, train again with `rcx run`")
            log.warning(f"Some labels are left empty: {problem}.")
        data = pack(examples, classes, self.layout, first.network.channels)
        if not self.saved.learning:
            return data
        new = []
        for row, (name, label) in enumerate(zip(fingerprints(data), data.labels, strict=True)):
            if name not in self._known:
                new.append(row)
                if label >= 0:
                    self._known[name] = None
        while len(self._known) > REMEMBERED:
            del self._known[next(iter(self._known))]
        self.tally["repeated"] += len(data) - len(new)
        return data.take(np.array(new, int))

    def report(self) -> None:
        if count := self.tally.pop("repeated", 0):
            log.info(f"Left out {counted(count, 'sequence')} that the model has already learnt.")

    def apply(self, data: Sequences) -> ClassPredictions | None:
        if not len(data):
            return None
        rows, self.model = self.saved.config.task.apply(self.model, self.saved.phase, data)
        return rows

    def features(self, data: Sequences, states_only: bool) -> np.ndarray:
        return self.model.features(data, states_only)

    def learnt(self) -> ClassModel:
        layout = self._trained.replace(learnt=tuple(self._known), prints={}, test_prints={})
        return replace(self.model, layout=layout.model_dump(mode="json"))


def _learnt(saved: Saved, layout: SequenceLayout) -> Sequence[str]:
    """The run's own predictions tell which of its files' sequences it learnt."""
    if not layout.prints:
        return layout.learnt
    phases = runs.read(saved.folder).predictions
    sources = {"train": layout.prints, "online": layout.test_prints or layout.prints}
    return [
        prints[id]
        for phase, prints in sources.items()
        if phase in phases
        for id in phases[phase].id.tolist()
        if id in prints
    ]
