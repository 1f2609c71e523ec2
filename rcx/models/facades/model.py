"""`rcx.Model`: inputs to outputs, step by step."""

import copy
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from rcx._runtime import limits
from rcx.errors import ConfigError, DataError
from rcx.models.facades.arrays import as_count, as_pairs, as_rows, by_name, is_batch, names_of
from rcx.models.facades.base import Single, Untrained
from rcx.models.facades.shortcut import Shortcut
from rcx.models.local import model_class
from rcx.models.predictor import Pairs, Predictor, State
from rcx.models.reservoir import ReservoirModel
from rcx.models.series import SeriesModel
from rcx.preprocessing.preprocessor import Plain, Preprocessor
from rcx.preprocessing.scaler import Scaler

Shape = tuple[int | None, int | None]  # input and target channels, where they are settled


class Model(Single):
    """A reservoir and a readout, with a state that each call goes on from.

    Inputs and targets are arrays or data frames of (time, channels). Columns that it has learnt
    under a name are found by that name.
    """

    _state: State | None  # None while the shortcut holds it
    _predictor: Predictor | None = None
    _series: SeriesModel | None = None  # all else that is saved; None until it has learnt
    _shortcut: Shortcut | None = None  # to the predictor, once that has learnt a single sample

    @classmethod
    def of(cls, fitted: SeriesModel) -> Self:
        """Around a fitted model of one member."""
        model = cls(*fitted.first.blueprint)
        model._predictor, model._series, model.state = fitted.first.fork(), fitted, fitted.states[0]
        return model

    def fit(self, inputs: Any, targets: Any, washout: int = 0) -> Self:
        """Learn afresh from one recording or a list of them, but for each one's first pairs."""
        if not is_batch(inputs):
            inputs, targets = [inputs], [targets]
        if len(inputs) != len(targets):
            raise DataError("fit takes as many target as input recordings")
        washout, scaled = as_count(washout, "the washout"), self._scaled
        names = self._names if scaled else (names_of(inputs[0]), names_of(targets[0]))
        shape: Shape = (scaled.channels, scaled.outputs) if scaled else (None, None)
        recordings = []
        for pair in zip(inputs, targets, strict=True):
            recordings.append(Pairs(*self._pairs(*pair, names, shape), washout))
            shape = recordings[0].inputs.shape[1], recordings[0].targets.shape[1]
        if len(recordings) == len(recordings[0].inputs) == 1 < recordings[0].inputs.size:
            raise DataError(
                f"the inputs are 1 sample of {shape[0]} channels: transpose them, so that time "
                "runs down the rows"
            )
        predictor, ends = (
            scaled.refit(recordings) if scaled else self._kind.fit(self._blueprint, recordings)
        )
        self._adopt(predictor, ends[-1], names, washout)
        return self

    def predict(self, inputs: Any, return_std: bool = False, teacher: Any = None) -> Any:
        """The output after each input; with `return_std`, its standard deviation too.

        A reservoir with feedback is fed its own outputs, or else the rows of `teacher`.
        """
        predictor, inputs = self._trained, self._inputs(inputs)
        if teacher is not None and predictor.runs_free:
            teacher = by_name(teacher, "the teacher's rows", self._names[1])
            teacher = as_rows(teacher, "teacher", predictor.outputs, gaps=predictor.outputs)
            if len(teacher) != len(inputs):
                raise DataError(f"`teacher` must have {len(inputs)} rows, not {len(teacher)}")
        answer, self.state = predictor.predict(self.state, inputs, return_std, teacher)
        return answer if return_std else answer[0]

    def update(
        self, inputs: Any, targets: Any, return_std: bool = False, gaps: bool = False
    ) -> Any:
        """Learn each pair in turn; returns each prediction made before its target was learnt.

        With `gaps`, a pair whose target is NaN is predicted and not learnt.
        """
        if self._shortcut is not None and not return_std:
            prediction = self._shortcut.update(self._state, inputs, targets)
            if prediction is not None:
                self._state = None
                return prediction
        if self._series is None:
            names = names_of(inputs), names_of(targets)
            pairs = self._pairs(inputs, targets, names, (None, None), gaps)
            self._start(pairs[0].shape[1], pairs[1].shape[1], names)
        predictor = self._trained
        shape = predictor.channels, predictor.outputs
        inputs, targets = self._pairs(inputs, targets, self._names, shape, gaps)
        answer, self.state = predictor.update(self.state, inputs, targets, return_std)
        if len(inputs) == 1 and not self._shortcut:
            self._shortcut = Shortcut.to(predictor)
        return answer if return_std else answer[0]

    def generate(self, steps: int, known: Any = None, targets: Any = None) -> np.ndarray:
        """A closed loop: each prediction is the next input.

        `known` gives the input channels that the outputs do not fill. With `targets`, the readout
        learns each one after predicting it, while the reservoir still runs on the predictions.
        """
        predictor, known = self._trained, self._known(as_count(steps, "steps"), known)
        if not predictor.channels:  # a pattern generator, which runs on its feedback alone
            if targets is not None:
                raise ConfigError("a model without inputs learns by update, not by generate")
            return self.predict(known)
        if targets is None:
            values, self.state = predictor.generate(self.state, known)
        else:
            targets = self._pairs(known, targets, self._names, (None, predictor.outputs))[1]
            (values, _), self.state = predictor.learn_in_loop(self.state, known, targets)
        return values

    def features(self, inputs: Any) -> np.ndarray:
        """What the readout would see after each input, [1, (u), x]; the state does not move.

        It needs no `fit` first: the network is then drawn for these inputs, and starts at rest.
        """
        if self._series is None:
            channels = as_rows(inputs, "inputs", None).shape[1]
            self._predictor = self._kind.untrained(self._blueprint, channels, 0)
            self.reset()
        return self._learner.features(self.state, self._inputs(inputs))

    def measure_from(self, origin: np.ndarray, channels: int) -> None:
        """Learn the targets' departures from `origin`, which the ridge then shrinks towards."""
        if self._series is None:
            self._start(channels, len(origin), ((), ()))
        scalers = Scaler.identity(channels), Scaler(origin, np.ones(len(origin)))
        self._predictor = replace(self._trained, preprocessor=Preprocessor(*scalers))
        self.state, self._shortcut = self.state, None

    def reset(self) -> Self:
        """Clear the state, and keep the weights."""
        if self._predictor is not None:
            self.state = self._predictor.start()
        return self

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._predictor = self._predictor and self._predictor.fork()
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"_state": self.state, "_shortcut": None} if self._shortcut else {})

    def frozen(self) -> SeriesModel:
        if self._series is None:
            raise Untrained
        return replace(self._series, members=(self._learner.fork(),), states=(self.state,))

    @property
    def state(self) -> State:
        if self._state is None:
            assert self._shortcut is not None
            self._state = self._shortcut.state()
        return self._state

    @state.setter
    def state(self, state: State) -> None:
        self._state = state

    @property
    def outputs(self) -> int:
        return self._trained.outputs

    @property
    def _kind(self) -> type[ReservoirModel]:
        return model_class(self._blueprint, ReservoirModel)

    @property
    def _learner(self) -> Predictor:
        if self._predictor is None:
            raise Untrained
        return self._predictor

    @property
    def _trained(self) -> Predictor:
        if self._series is None or self._predictor is None:
            raise Untrained
        return self._predictor

    @property
    def _scaled(self) -> Predictor | None:
        """The predictor, if it has a run's scaling, which holds for that run's channels alone."""
        plain = self._predictor is None or isinstance(self._predictor.preprocessor, Plain)
        return None if plain else self._predictor

    @property
    def _names(self) -> tuple[Sequence[str], Sequence[str]]:
        series = self._series
        return ((), ()) if series is None else (series.input_names, series.target_names)

    def _start(self, channels: int, outputs: int, names: tuple[Sequence[str], ...]) -> None:
        predictor = self._kind.untrained(self._blueprint, channels, outputs)
        self._adopt(predictor, predictor.start(), names, 0)

    def _adopt(
        self, predictor: Predictor, state: State, names: tuple[Sequence[str], ...], washout: int
    ) -> None:
        stats, layout = Scaler.identity(0), {}
        if self._series is not None and self._scaled:
            stats, layout = self._series.target_stats, self._series.layout
        self._predictor, self._shortcut, self.state = predictor, None, state
        self._series = SeriesModel((), stats, (), washout, names[0], names[1], layout=layout)

    def _inputs(self, inputs: Any) -> np.ndarray:
        predictor, inputs = self._learner, by_name(inputs, "inputs", self._names[0])
        return as_rows(inputs, "inputs", predictor.channels, gaps=predictor.bridged)

    def _pairs(
        self,
        inputs: Any,
        targets: Any,
        names: tuple[Sequence[str], Sequence[str]],
        shape: Shape,
        gaps: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        if names[0] or names[1]:
            inputs = by_name(inputs, "inputs", names[0])
            targets = by_name(targets, "targets", names[1])
        bridged = self._predictor.bridged if self._predictor else 0
        inputs, targets = as_pairs(inputs, targets, shape, (bridged, sys.maxsize * gaps))
        if not targets.shape[1]:
            raise ConfigError("there are 0 targets: a model needs a target")
        return inputs, targets

    def _known(self, steps: int, known: Any) -> np.ndarray:
        """The known inputs of a closed loop of `steps` steps, if the model can run one."""
        predictor, queue = self._trained, self.state.queue
        channels, outputs = predictor.channels, predictor.outputs
        if steps > limits.ROWS:
            raise ConfigError(f"steps is {steps:,}, past the limit of {limits.ROWS:,}: lower it")
        if channels and (channels < outputs or not predictor.preprocessor.closes):
            raise ConfigError("a closed loop needs a model whose targets are its next inputs")
        if channels and (queue is None or len(queue) < predictor.lead):
            raise ConfigError("the state is empty: call predict on some inputs, then generate")
        others = max(0, channels - outputs)
        if known is None:
            if others:
                raise DataError(
                    f"the outputs fill {outputs} of {channels} inputs: give the rest as `known`"
                )
            return np.empty((steps, 0))
        known = by_name(known, "the known inputs", self._names[0][outputs:])
        if len(known := as_rows(known, "known", others)) < steps:
            raise DataError(f"{steps} steps need as many rows of `known`, not {len(known)}")
        return known[:steps]
