"""Learning a system: from its inputs to its outputs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from rcx.data.base import Recording, Series
from rcx.errors import ConfigError
from rcx.tasks.base import Conclusion, Phase, Trial
from rcx.tasks.legs import Leg
from rcx.tasks.series import SeriesTask

if TYPE_CHECKING:
    from rcx.models.model import Model
    from rcx.models.state import State
    from rcx.preprocessing.preprocessor import Preprocessor


class Regress(SeriesTask):
    """The targets at each step, from the inputs up to that step."""

    kind: ClassVar[str] = "regress"
    phases: ClassVar[tuple[Phase, ...]] = ("train", "test", "online")
    default_phases: ClassVar[tuple[Phase, ...]] = ("train", "test")

    def idle_in(self, phases: Sequence[str]) -> dict[str, str]:
        return super().idle_in(phases) | {"readout.increments": "the inputs are not the targets"}

    def settled(self, data: Series, train: Series) -> Self:
        if not data.input_names and not data.known_names:
            raise ConfigError("the task `regress` needs inputs: name them in `data.inputs`")
        return super().settled(data, train)

    def _leg(self, model: "Model", recording: Recording, state: "State", washout: int) -> Leg:
        return Leg(recording, _drive(recording), recording.truth, state, washout)

    def _names(self, data: Series) -> tuple[list[str], list[str]]:
        return [*data.input_names, *data.known_names], list(data.target_names)

    def _preprocessor(self, data: Series) -> "Preprocessor":
        from rcx.preprocessing.preprocessor import Preprocessor, Scaler

        pairs = [(_drive(recording), recording.truth) for recording in data.recordings]
        sides = [np.concatenate(side) for side in zip(*pairs, strict=True)]
        scaled = self.scale == "standard"
        inputs, targets = (Scaler.of(s) if scaled else Scaler.identity(s.shape[1]) for s in sides)
        return Preprocessor(inputs, targets)

    def _references(self, model: "Model", phase: str, leg: Leg) -> tuple[np.ndarray, np.ndarray]:
        steps = leg.recording.start + np.arange(len(leg.recording))
        return steps, np.broadcast_to(model.usual.mean, leg.targets.shape)

    def conclude(self, trial: Trial, model: Any) -> Conclusion:
        plot_data = {}
        if "test" in trial.predictions:
            course = self.legs_of(trial.trained.members[0].fork(), trial.test)
            plot_data = {
                "drive": np.concatenate([leg.inputs[leg.washout :] for leg in course]),
                "drive_names": np.array(self._names(trial.data)[0]),
            }
        predictions = trial.predictions
        if trial.data.layout and any(member.network.feedback for member in model.members):
            self._admit_errors(trial)
            if "test" in predictions:
                predictions = predictions | {
                    "test": self.apply(trial.trained.fork(), "test", trial.test)
                }
        return Conclusion(predictions, model, plot_data=plot_data)

    def _admit_errors(self, trial: Trial) -> None:
        """Raise the trained model's noise to its error on the validation data.

        Training feeds the true outputs back, so it never sees errors build on each other.
        """
        try:
            kept, validation = trial.split.hold_out(trial.train, 0)
            rows = self.apply(trial.fit(kept), "test", validation, intervals=False)
        except ConfigError:
            return
        squares = np.ma.masked_invalid((rows.prediction - rows.truth) ** 2).mean(axis=0).filled(0)
        for member in trial.trained.members:
            tally = member.weights.tally
            tally[1:] = np.maximum(
                tally[1:], tally[0] * squares / member.preprocessor.targets.scale**2
            )


def _drive(recording: Recording) -> np.ndarray:
    return np.hstack([recording.inputs, recording.known[: len(recording)]])
