"""New rows for a saved forecast or regression: where they join on, and which were learnt."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rcx.data.base import Recording, Series
from rcx.errors import ConfigError, DataError
from rcx.readers.clock import JITTER
from rcx.readers.files import read_grid
from rcx.readers.gaps import carry, to_recordings
from rcx.readers.grid import Grid, counted
from rcx.readers.layout import Seen, fingerprint
from rcx.readers.rows import Rows, read_rows
from rcx.readers.series import to_series
from rcx.record import FutureForecast, SeriesPredictions
from rcx.store.cursor import Cursor, learnt_files, stored_layout
from rcx.store.saved import Saved
from rcx.tasks import outlook

log = logging.getLogger("rcx")
BRIDGED = 100  # the most absent times after the saved state that `missing: carry` fills
REMEMBERED = 1000  # undated files


class SeriesFeed:
    """Feeds tables to a saved model of series, each from where the last one ended."""

    def __init__(self, saved: Saved, learning: bool, resume: bool | None = None) -> None:
        self.model, self.task = saved.model, saved.config.task
        self.learning, self.resume = learning, resume
        self.ahead = False  # only a forecast past the rows is wanted
        self.forecasts = self.task.kind == "forecast"
        self.phase = "online" if learning else self.task.default_phases[1]
        self._trained = stored_layout(saved)
        layout = saved.layout(self._trained)
        if "day_first" in saved.reading:
            layout = layout.replace(usual_date_format=None)
        self.layout = layout if layout.time else layout.replace(clock=None)
        self.cursors = {
            id: Cursor.at(mark, self.layout, self.forecasts)
            for id, mark in self.model.members[0].bookmarks.items()
        }
        self.seen = learnt_files(self.layout, self.cursors, saved.learnt_test)
        self.ends: dict[str, Recording] = {}  # of the ids in the new rows
        self.tally: Counter[str] = Counter()  # rows "repeated", and ids "continued" or "afresh"
        self._met: set[str] = set()
        self._reason = ""  # why an id last started afresh

    def read(self, path: Path) -> Series:
        name = path.stem if path.stem in self.cursors else ""
        return self.take(read_grid(path, self.layout), name)

    def take(self, grid: Grid, unnamed: str = "", live: bool = False) -> Series:
        """A table's rows that are to be run, numbered on from the saved state if they follow it."""
        grid = self._completed(grid)
        joined, offsets, cursors, tally = [], {}, {}, Counter[str]()
        latest = {id: self.cursors[id].time for id in self._met} if live else None
        for rows in read_rows(grid, self.layout, unnamed, latest)[0]:
            whole, cursor = rows, self.cursors.get(rows.id)
            if self.learning or self._overlaps_briefly(rows, cursor):
                rows = self._new(rows, cursor, live)
                tally["repeated"] += len(whole) - len(rows)
            if not len(rows):
                if cursor and not live and not self.layout.known_inputs:
                    self.ends[rows.id] = cursor.end(rows.id)  # it is still to be forecast
                continue
            behind = self._behind(rows, cursor, len(rows) < len(whole))
            if behind is not None:
                rows = self._after(rows, cursor, behind)
            if rows.id not in self._met:
                tally["afresh" if behind is None else "continued"] += 1
            start = 0 if behind is None or cursor is None else cursor.step - 1
            offsets[rows.id] = start, behind is not None
            last = None if rows.times is None else rows.times[-1]
            step = start + int(rows.places(self.layout.clock)[-1]) + 1
            cursors[rows.id] = Cursor(step, last, carry(rows.values)[-1])
            joined.append(rows)
            if self.learning and not live and not self.layout.dated:
                self._remember(whole)
        trim = not live and (self.learning or self.forecasts)
        recordings = []
        for piece in (
            to_recordings(joined, self.layout, self.forecasts, trim, live) if joined else ()
        ):
            start, continues = offsets[piece.id]
            borrowed = continues and piece.start == 0
            piece = replace(piece, start=piece.start + start)
            if len(own := piece.cut(int(borrowed), len(piece))):
                recordings.append(own)
            if len(own) or not live:  # a file may bring only the future's known inputs
                self.ends[piece.id] = piece
        # Nothing above has moved, so that a bad row leaves all as it was.
        self.cursors |= cursors
        self.tally += tally
        self._met |= offsets.keys()
        for id in (id for id, (_, continues) in offsets.items() if not continues):
            for member in self.model.members:
                if id in member.bookmarks and any(r.id == id for r in recordings):
                    member.bookmarks[id] = member.bookmarks[id]._replace(step=-1)
        return to_series(recordings, self.layout)

    def _completed(self, grid: Grid) -> Grid:
        """With the training file's names, and empty targets where a regression needs none."""
        layout = self.layout
        optional = () if self.forecasts or self.learning else layout.targets
        grid = layout.align(grid, *layout.targets)
        if lacking := [name for name in layout.time_columns if not grid.has(name)]:
            raise DataError(
                f"{grid.source} has no column {lacking[0]!r} for the time: name its own with "
                "data.time, or take the rows as they come with data.time=false"
            )
        if self.forecasts and layout.known_inputs and not any(map(grid.has, layout.targets)):
            optional = layout.targets + layout.inputs  # the file holds only the future
        grid.find([name for name in layout.roles if name not in optional])
        absent = [name for name in optional if not grid.has(name)]
        empty = [pa.repeat("", len(grid)) for _ in absent]
        return replace(grid, names=[*grid.names, *absent], columns=[*grid.columns, *empty])

    def _new(self, rows: Rows, cursor: Cursor | None, live: bool) -> Rows:
        """The rows that have not been learnt."""
        repeats = [
            learnt
            for seen, learnt in ([] if live else self.seen)
            if (not self.layout.id or seen.id == rows.id)
            and fingerprint(rows.values[: seen.rows]) == seen.fingerprint
        ]
        known, clock = max(repeats, default=0), self.layout.clock
        if rows.times is None or clock is None:
            return rows[known:]
        last = cursor.time if cursor else None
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

    def _overlaps_briefly(self, rows: Rows, cursor: Cursor | None) -> bool:
        """Whether rows to forecast from repeat the last few, too few to warm a fresh state up."""
        if not self.ahead or self.resume is False or not self.layout.dated:
            return False
        if cursor is None or cursor.time is None or rows.times is None:
            return False
        old = rows[rows.times <= cursor.time]
        joins = cursor.time in rows.times and not self._is_future(old[-1:])
        joins &= len(old) < len(rows) or not self.layout.known_inputs
        return joins and (bool(self.resume) or len(old) <= self.model.members[0].washout)

    def _remember(self, rows: Rows) -> None:
        seen = Seen.of(rows.id, rows.values, len(self.layout.targets))
        self.seen = [*self.seen, (seen, seen.learnt)][-REMEMBERED - len(self.cursors) :]

    def _behind(self, rows: Rows, cursor: Cursor | None, overlapped: bool) -> np.ndarray | None:
        """The values of the row before these, if they go on from it; else None."""
        streaming, clock = rows.id in self._met, self.layout.clock
        if cursor is None:
            return self._afresh("the model has not seen this series")
        if self.resume is False and not streaming:
            return self._afresh("as --afresh asks")
        steps = 1.0
        if rows.times is not None and clock and cursor.time is not None:
            steps = float(clock.steps(cursor.time, rows.times[0]))
            bridged = self.learning and self.layout.missing == "carry" and 1 < steps <= BRIDGED
            if not streaming and (abs(steps - (round(steps) if bridged else 1)) > JITTER):
                ended, starts = clock.text(np.array([cursor.time, rows.times[0]]))
                reason = f"the saved state ends at {ended}, and the rows start at {starts}"
                if self._is_future(rows) and not self.learning:
                    raise DataError(f"{reason}, with no targets: start them one step after it")
                if self.resume:
                    raise ConfigError(f"{reason}: to go on regardless, add data.time=false")
                return self._afresh(reason)
        elif not (self.resume or self.learning or overlapped or self._is_future(rows)):
            return self._afresh("undated rows go on from the saved state only with --continue")
        unknown = np.isnan(cursor.values)
        needed = round(steps) > 1 or np.isnan(rows.values[0, unknown]).any()
        if self.layout.missing == "carry" and unknown.any() and needed:
            return self._afresh("the rows start with a gap, and there is nothing to carry")
        return np.nan_to_num(cursor.values)

    def _is_future(self, rows: Rows) -> bool:
        return self.forecasts and bool(np.isnan(rows.values[:, : len(self.layout.targets)]).all())

    def _afresh(self, reason: str) -> Any:
        self._reason = reason
        return None

    def _after(self, rows: Rows, cursor: Any, values: np.ndarray) -> Rows:
        """With the row before them, so that a gap at the join is a gap like any other."""
        times = rows.times
        if times is not None and self.layout.clock:
            before = cursor.time
            times = np.append(
                self.layout.clock.shift(times[0], -1) if before is None else before, times
            )
        index = np.append(rows.index[0], rows.index)
        return replace(rows, index=index, values=np.vstack([values, rows.values]), times=times)

    def report(self) -> None:
        """Say where the rows joined on, since the last report."""
        tally, self.tally = self.tally, Counter()
        if tally["repeated"]:
            log.info(
                f"Left out {counted(tally['repeated'], 'row')} that the model is already past."
            )
        several = tally["continued"] + tally["afresh"] > 1
        which = {key: f"{count:,} series " * several for key, count in tally.items()}
        if tally["continued"]:
            log.info(f"Continuing {which['continued']}from the saved state.")
        if tally["afresh"]:
            washout = self.model.members[0].washout
            effect = "are scored but not learnt" if self.learning else "are less accurate"
            log.info(
                f"Starting {which['afresh']}afresh: {self._reason}."
                + f" The first {washout} predictions warm the state up, and {effect}."
                * bool(washout)
            )

    def apply(self, data: Series) -> SeriesPredictions | None:
        """Run the rows, which moves the model on."""
        if not data.recordings:
            return None
        rows = self.task.apply(self.model, self.phase, data, washout=True)  # type: ignore[call-arg]
        return rows if len(rows.id) else None

    def features(self, data: Series, states: bool) -> np.ndarray:
        """One row for each that `apply` would predict; the members stand side by side."""
        blocks = []
        for member in self.model.fork().members:
            parts = []
            for leg in self.task.legs_of(member, data):  # type: ignore[attr-defined]
                member.state = leg.state
                parts.append(member.features(leg.inputs)[:, (1 + member.direct_inputs) * states :])
            blocks.append(np.vstack(parts))
        return np.hstack(blocks)

    def forecast(self, horizon: int) -> FutureForecast:
        """Past the end of the new rows, or of the saved state if none were given."""
        ends: Sequence[Recording] = list(self.ends.values())
        if not ends and self.layout.known_inputs:
            raise DataError(
                f"the forecast needs {', '.join(self.layout.known_inputs)} for {horizon} future "
                "rows: give a FILE that has them, with empty targets"
            )
        ends = ends or [cursor.end(id) for id, cursor in self.cursors.items()]
        if cold := max(self.model.members[0].bookmarks[end.id].washout for end in ends):
            log.warning(
                f"The state needs {counted(cold, 'more row')} to warm up since its fresh start, "
                "so the forecast may be worse than its intervals say."
            )
        data = to_series(ends, self.layout)
        id_name = data.id_name or ("file" if len(ends) > 1 else None)
        return outlook.forecast(self.model, replace(data, id_name=id_name), horizon)

    def stored(self) -> dict[str, Any]:
        """The layout to keep with the updated model."""
        seen = [each._replace(learnt=learnt, final=True) for each, learnt in self.seen]
        return self._trained.replace(seen=seen, seen_in_test=()).model_dump(mode="json")
