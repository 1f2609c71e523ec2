"""New rows for a saved forecast or regression: where they join on, and which were learnt."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa

from rcx.data.base import Recording, Series
from rcx.errors import ConfigError, DataError
from rcx.models.series import Checkpoint, SeriesModel
from rcx.readers.bins import LastBins
from rcx.readers.clock import JITTER
from rcx.readers.files import read_grid
from rcx.readers.gaps import to_recordings
from rcx.readers.grid import Grid, counted
from rcx.readers.layout import Layout, Seen, fingerprint
from rcx.readers.rows import Rows, read_rows
from rcx.readers.series import to_series
from rcx.readers.stream import require_in_step
from rcx.record import FutureForecast, SeriesPredictions
from rcx.store.saved import Saved
from rcx.tasks.series import SeriesTask

log = logging.getLogger("rcx")
BRIDGED = 100  # the most absent times after the saved state that `missing: carry` fills
REMEMBERED = 1000  # undated files


class SeriesFeed:
    """Feeds tables to a saved model of series, each from the checkpoint that the last one left."""

    def __init__(self, saved: Saved) -> None:
        self.saved, self.learning, self.resume = saved, saved.learning, saved.resume
        self.model, self.task = cast(SeriesModel, saved.model), cast(SeriesTask, saved.config.task)
        self.tally: Counter[str] = Counter()  # what `report` is to say
        stored = saved.model.layout
        self._trained = Layout(**stored) if stored else _generators_layout(saved)
        self._waiting = {} if self.resume is False else dict(self._trained.waiting_rows)
        layout = self._trained.replace(**saved.reading)
        if "day_first" in saved.reading:
            layout = layout.replace(usual_date_format=None)
        self.layout = layout if layout.time else layout.replace(clock=None)
        self.binned = bool(layout.resample and layout.time)
        self.seen = _learnt_files(self.layout, self.model.checkpoints, saved.learnt_test)
        self.ends: dict[str, Recording] = {}  # of the ids in the new rows
        self._ahead = False
        self._met: set[str] = set()
        self._skipped: dict[str, int] = {}  # undated rows past a checkpoint that were not usable
        self._reason = ""  # why an id last started afresh

    def read(self, path: Path, ahead: bool = False) -> Series:
        """A file's rows that are to be run. If `ahead`, only a forecast past them is wanted."""
        self._ahead = ahead
        name = path.stem if path.stem in self.model.checkpoints else ""
        return self.take(read_grid(path, self.layout), name)

    def take(
        self,
        grid: Grid,
        unnamed: str = "",
        live: bool = False,
        moved: bool = False,
        full: bool = False,
    ) -> Series:
        """A table's rows that are to be run, numbered on from the saved state if they follow it.

        `live` rows must keep step with those before, unless their clock is known to have `moved`.
        The last bin of a `resample` is learnt only if it is seen, or known, to be `full`.
        """
        grid = self._completed(grid)
        points, needs_targets = self.model.checkpoints, self.task.reads_targets
        joined, offsets, stops, tally = [], {}, {}, Counter[str]()
        latest = {id: self._time(points.get(id)) for id in self._met} if live else None
        goes_on = self.binned and self.learning and self.resume is not False
        times = {id: point.time for id, point in points.items() if goes_on}
        reach = BRIDGED if self.layout.fills_gaps else 1
        bins = LastBins(self.layout, self._waiting, times, not full, reach)
        for rows in read_rows(grid, self.layout, unnamed, latest, bins)[0]:
            whole, point = rows, points.get(rows.id)
            if len(rows) and (self.learning or self._overlaps_briefly(rows, point)):
                rows = self._new(rows, self._time(point), live)
                tally["repeated"] += len(whole) - len(rows)
            if not len(rows):
                if point and not live and not self.layout.known_inputs:
                    self.ends[rows.id] = self._end(point)  # it is still to be forecast
                continue
            last = self._in_step(rows, self._time(point), moved) if live else self._time(point)
            start, behind = 0, self._behind(rows, point, len(rows) < len(whole))
            if point and behind is not None:
                rows = self._after(rows, last, behind)
                start = point.step + self._skipped.get(rows.id, 0) - 1
            if rows.id not in self._met:
                tally["afresh" if behind is None else "continued"] += 1
            offsets[rows.id] = start, behind is not None
            stops[rows.id] = start + len(rows) if rows.times is None else 0
            joined.append(rows)
            if self.learning and not live and not self.layout.dated:
                self._remember(whole)
        trim = not live and (self.learning or needs_targets)
        recordings = []
        for piece in (
            to_recordings(joined, self.layout, needs_targets, trim, live) if joined else ()
        ):
            start, continues = offsets[piece.id]
            borrowed = continues and piece.start == 0
            piece = replace(piece, start=piece.start + start)
            if len(own := piece.cut(int(borrowed), len(piece))):
                recordings.append(own)
            if len(own) or not live:  # a file may bring only the future's known inputs
                self.ends[piece.id] = piece
        # Nothing above has moved, so that a bad row leaves all as it was.
        self.tally += tally + Counter(waiting=bins.count)
        self._waiting |= bins.held
        self._met |= offsets.keys()
        reached = {recording.id: recording.start + len(recording) for recording in recordings}
        for id in stops.keys() & points.keys() | reached.keys():
            self._skipped[id] = max(0, stops[id] - (reached.get(id) or points[id].step))
        if fresh := [id for id in reached if id in points and not offsets[id][1]]:
            stopped = {id: points[id]._replace(states=()) for id in fresh}
            self.model = replace(self.model, checkpoints={**points, **stopped})
        return to_series(recordings, self.layout)

    def _in_step(self, rows: Rows, last: Any, moved: bool) -> Any:
        """The time that a stream's rows follow on from, where `last` is the checkpoint's."""
        if rows.times is None or (clock := self.layout.clock) is None:
            return last
        steps = np.inf if last is None else float(clock.steps(last, rows.times[0]))
        near = steps <= BRIDGED + JITTER
        if moved:
            (self._met.add if near else self._met.discard)(rows.id)
            return clock.shift(rows.times[0], -max(1, round(steps))) if near else last
        joins = rows.id in self._met or (near and self.layout.fills_gaps)
        require_in_step(rows, last if joins else None, clock, BRIDGED)
        return last

    def _time(self, point: Checkpoint | None) -> Any:
        """The time of a checkpoint's last row, unless times are ignored."""
        return point.time if point and self.layout.clock else None

    def _end(self, point: Checkpoint) -> Recording:
        """A series with no new rows: only where it ends."""
        return point.tail if self.layout.clock else replace(point.tail, times=None)

    def _completed(self, grid: Grid) -> Grid:
        """The grid under the training file's names, with empty columns where it may lack them."""
        layout = self.layout
        optional = () if self.task.reads_targets or self.learning else layout.targets
        grid = layout.align(grid, *layout.targets)
        if lacking := [name for name in layout.time_columns if not grid.has(name)]:
            raise DataError(
                f"{grid.source} has no column {lacking[0]!r} for the time: name its own with "
                "data.time, or take the rows as they come with data.time=false"
            )
        if self.task.looks_ahead and layout.known_inputs and not any(map(grid.has, layout.targets)):
            optional = layout.targets + layout.inputs  # the file holds only the future
        grid.find([name for name in layout.roles if name not in optional])
        absent = [name for name in optional if not grid.has(name)]
        empty = [pa.repeat("", len(grid)) for _ in absent]
        return replace(grid, names=[*grid.names, *absent], columns=[*grid.columns, *empty])

    def _new(self, rows: Rows, last: Any, live: bool) -> Rows:
        """The rows that have not been learnt, where `last` is the checkpoint's time."""
        repeats = [
            learnt
            for seen, learnt in ([] if live else self.seen)
            if (not self.layout.id or seen.id == rows.id)
            and fingerprint(rows.values[: seen.rows]) == seen.fingerprint
        ]
        known, clock = max(repeats, default=0), self.layout.clock
        if rows.times is None or clock is None:
            return rows[known:]
        since = clock.steps(rows.times[0] if last is None else last, rows.times)
        latest = np.maximum.accumulate(np.append(-1 if last is None else 0, since))[:-1]
        new = since >= latest + 0.5
        restarts = not self.layout.dated and abs(rows.times[0]) <= (1 + JITTER) * clock.step
        if restarts and not (live or known or new[0] or self.resume):
            if self.resume is False:
                return rows
            raise DataError(
                f"{rows.grid.at(rows.index[0], clock.name)}: the time starts again, and the rows "
                "are not those that were learnt. For a new recording add --afresh; to learn only "
                f"the rows after {clock.text(np.array([last]))[0]}, add --continue"
            )
        new[:known] = False
        return rows[new]

    def _overlaps_briefly(self, rows: Rows, point: Checkpoint | None) -> bool:
        """Whether rows to forecast from repeat the last few, too few to warm a fresh state up."""
        if not self._ahead or self.resume is False or not self.layout.dated:
            return False
        if (last := self._time(point)) is None or rows.times is None:
            return False
        old = rows[rows.times <= last]
        joins = last in rows.times and not self._is_future(old[-1:])
        joins &= len(old) < len(rows) or not self.layout.known_inputs
        return joins and (bool(self.resume) or len(old) <= self.model.washout)

    def _remember(self, rows: Rows) -> None:
        seen = Seen.of(rows.id, rows.values, len(self.layout.targets))
        self.seen = [*self.seen, (seen, seen.learnt)][-REMEMBERED - len(self.model.checkpoints) :]

    def _behind(self, rows: Rows, point: Checkpoint | None, overlapped: bool) -> np.ndarray | None:
        """The values of the row before these, if they go on from it; else None."""
        streaming, clock = rows.id in self._met, self.layout.clock
        if self.resume is False and not streaming:
            return self._afresh("as --afresh asks")
        if point is None:
            return self._afresh("the model has not seen this series")
        steps = 1.0
        if rows.times is not None and clock and point.time is not None:
            steps = float(clock.steps(point.time, rows.times[0]))
            bridged = self.learning and self.layout.fills_gaps and 1 < steps <= BRIDGED
            if not streaming and (abs(steps - (round(steps) if bridged else 1)) > JITTER):
                ended, starts = clock.text(np.array([point.time, rows.times[0]]))
                reason = f"the saved state ends at {ended}, and the rows start at {starts}"
                if self._is_future(rows) and not self.learning:
                    raise DataError(f"{reason}, with no targets: start them one step after it")
                if self.resume:
                    raise ConfigError(f"{reason}: to go on regardless, add data.time=false")
                return self._afresh(reason)
        elif not (self.resume or self.learning or overlapped or self._is_future(rows)):
            return self._afresh("undated rows go on from the saved state only with --continue")
        tail = point.tail
        values = np.hstack([tail.targets, tail.inputs, tail.known])[-1]
        unknown = np.isnan(values)
        needed = round(steps) > 1 or np.isnan(rows.values[0, unknown]).any()
        if self.layout.fills_gaps and unknown.any() and needed:
            return self._afresh("the rows start with a gap, and there is nothing to carry")
        return np.nan_to_num(values)

    def _is_future(self, rows: Rows) -> bool:
        targets = rows.values[:, : len(self.layout.targets)]
        return self.task.looks_ahead and bool(np.isnan(targets).all())

    def _afresh(self, reason: str) -> Any:
        self._reason = reason
        return None

    def _after(self, rows: Rows, before: Any, values: np.ndarray) -> Rows:
        """The rows behind the saved one, so that a gap at the join is a gap like any other."""
        times = rows.times
        if times is not None and self.layout.clock:
            times = np.append(
                self.layout.clock.shift(times[0], -1) if before is None else before, times
            )
        index = np.append(rows.index[0], rows.index)
        return replace(rows, index=index, values=np.vstack([values, rows.values]), times=times)

    def report(self) -> None:
        """Say how the rows joined on, since the last report."""
        tally, self.tally = self.tally, Counter()
        if tally["repeated"]:
            log.info(
                f"Left out {counted(tally['repeated'], 'row')} that the model is already past."
            )
        if tally["waiting"]:
            log.info(
                f"Kept back {counted(tally['waiting'], 'last row')}, whose bin is not yet full."
            )
        several = tally["continued"] + tally["afresh"] > 1
        which = {key: f"{count:,} series " * several for key, count in tally.items()}
        if tally["continued"]:
            log.info(f"Continuing {which['continued']}from the saved state.")
        if tally["afresh"]:
            washout = self.model.washout
            effect = "are neither scored nor learnt" if self.learning else "are not scored"
            log.info(
                f"Starting {which['afresh']}afresh: {self._reason}."
                + f" The first {washout} predictions warm the state up, and {effect}."
                * bool(washout)
            )

    def apply(self, data: Series) -> SeriesPredictions | None:
        """Run the rows, which moves the model on; None if they give no prediction."""
        if not data.recordings:
            return None
        rows, self.model = self.task.apply(self.model, self.saved.phase, data, washout=True)
        return rows if len(rows.id) else None

    def features(self, data: Series, states_only: bool) -> np.ndarray:
        return self.model.features(self.task.segments(self.model, data), states_only)

    def forecast(self) -> FutureForecast:
        """The forecast past the new rows, or past the saved state if none were given."""
        ends, points = list(self.ends.values()), self.model.checkpoints
        if not ends and self.layout.known_inputs:
            raise DataError(
                f"the forecast needs {', '.join(self.layout.known_inputs)} for "
                f"{self.saved.horizon} future rows: give a FILE that has them, "
                "with empty targets"
            )
        ends = ends or [self._end(point) for point in points.values()]
        if cold := max(points[end.id].washout for end in ends):
            log.warning(
                f"The state needs {counted(cold, 'more row')} to warm up since its fresh start, "
                "so the forecast may be worse than its intervals say."
            )
        data = to_series(ends, self.layout)
        id_name = data.id_name or ("file" if len(ends) > 1 else None)
        return self.task.forecast(self.model, replace(data, id_name=id_name))

    @property
    def has_more_waiting(self) -> bool:
        """Whether rows have joined those that wait for their bin to be full."""
        return any(
            rows != self._trained.waiting_rows.get(id) for id, rows in self._waiting.items() if rows
        )

    def learnt(self) -> SeriesModel:
        """The model to save, whose layout remembers what it has learnt."""
        seen = [each._replace(learnt=learnt, final=True) for each, learnt in self.seen]
        layout = self._trained.replace(seen=seen, seen_in_test=(), waiting_rows=self._waiting)
        return replace(self.model, layout=layout.model_dump(mode="json"))


def _learnt_files(
    layout: Layout, points: Mapping[str, Checkpoint], test_too: bool
) -> list[tuple[Seen, int]]:
    """The undated files, each with how many of its rows the model has learnt."""
    found = []
    for seen in layout.seen:
        point, learnt = points.get(seen.id), seen.learnt
        if point and not seen.final and not (test_too and layout.seen_in_test):
            learnt = min(learnt, point.step)
        found.append((seen, learnt))
    return found + [(seen, seen.learnt) for seen in layout.seen_in_test if test_too]


def _generators_layout(saved: Saved) -> Layout:
    data = saved.config.data.load()
    assert isinstance(data, Series)
    inputs, targets = tuple(data.input_names), tuple(data.target_names)
    known = tuple(data.known_names)
    columns = inputs + known + targets
    roles: dict[str, Any] = {"targets": targets, "inputs": inputs, "known_inputs": known}
    return Layout(**roles, time=False, columns=columns, levels={}, classes=tuple(data.classes))
