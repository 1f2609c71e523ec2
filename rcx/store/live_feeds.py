"""A stream's lines as the data that a saved model takes next, without the bad ones.

`data(lines)` yields what some lines complete, and `rest()` what the stream's end does.
"""

from collections.abc import Iterable, Iterator, Sequence

from rcx.data.base import Data
from rcx.readers import stream
from rcx.readers.grid import Grid
from rcx.readers.stream import Line, Skipping, StrayError
from rcx.readers.ucr import Example
from rcx.store.sequence_feed import SequenceFeed
from rcx.store.series_feed import BRIDGED, SeriesFeed


class LiveSeries:
    """Lines to rows for a feed. A stray row waits for the next one of its id to judge it."""

    def __init__(self, feed: SeriesFeed, skipping: Skipping) -> None:
        self.feed, self.skipping = feed, skipping
        self._cells = stream.Cells(feed.layout, skipping)
        self._bins = stream.OpenBins(feed.layout, skipping)
        ids = feed.model.checkpoints
        self._unnamed = next(iter(ids)) if len(ids) == 1 else ""
        self._full = True  # until the stream ends, a bin comes only after a row of the next
        self._strays: dict[str, tuple[Grid, StrayError]] = {}

    def data(self, lines: Sequence[Line]) -> Iterator[Data]:
        for grid in self._cells.grids(lines):
            if not self.feed.binned:
                yield from stream.sifted(grid, self._take_any, self.skipping)
                continue
            for rows in self._bins.closed(grid):
                yield from self._take_alone(rows)

    def rest(self) -> Iterator[Data]:
        self._full = False
        for rows in self._bins.rest():
            yield from self._take_alone(rows)
        for id in list(self._strays):
            self._dismiss(id)

    def _take(self, grid: Grid, moved: bool = False) -> Data:
        data = self.feed.take(grid, self._unnamed, live=True, moved=moved, full=self._full or moved)
        for recording in data.recordings if self._strays else ():
            self._dismiss(recording.id)
        return data

    def _take_any(self, grid: Grid) -> Iterable[Data]:
        return [self._take(grid)] if len(grid) > 1 else self._take_alone(grid)

    def _take_alone(self, grid: Grid) -> Iterator[Data]:
        """The data of one row or one bin, after that of a stray row which it confirms."""
        with self.skipping():
            try:
                yield self._take(grid)
            except StrayError as stray:
                if self.feed.layout.missing == "error":
                    raise
                if self._confirms(stray):
                    yield self._take(self._strays.pop(stray.id)[0], moved=True)
                    yield self._take(grid)
                else:
                    self._dismiss(stray.id)
                    self._strays[stray.id] = grid, stray

    def _confirms(self, stray: StrayError) -> bool:
        clock, before = self.feed.layout.clock, self._strays.get(stray.id)
        return bool(
            clock and before and stream.keeps_step(clock.steps(before[1].time, stray.time), BRIDGED)
        )

    def _dismiss(self, id: str) -> None:
        if id in self._strays:
            with self.skipping():
                raise self._strays.pop(id)[1]


class LiveSequences:
    """Lines to sequences for a feed."""

    def __init__(self, feed: SequenceFeed, skipping: Skipping) -> None:
        self.feed, self.skipping = feed, skipping
        self._lines = stream.SequenceLines(feed.layout, skipping)

    def data(self, lines: Sequence[Line]) -> Iterator[Data]:
        return self._taken(self._lines.examples(lines))

    def rest(self) -> Iterator[Data]:
        return self._taken(self._lines.rest())

    def _taken(self, examples: Iterator[Example]) -> Iterator[Data]:
        for example in examples:
            with self.skipping():
                yield self.feed.take([example])
