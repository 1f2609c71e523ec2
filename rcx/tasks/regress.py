"""Learning a system: from its inputs to its outputs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from rcx.data.base import Recording, Series
from rcx.errors import ConfigError
from rcx.models.predictor import Pairs
from rcx.models.series import SeriesModel
from rcx.tasks.base import Conclusion
from rcx.tasks.series import SeriesRun, SeriesTask


class Regress(SeriesTask):
    """The targets at each step, from the inputs up to that step."""

    kind: ClassVar[str] = "regress"
    reads_targets: ClassVar[bool] = False

    def idle_in(self, phases: Sequence[str]) -> dict[str, str]:
        return super().idle_in(phases) | {"readout.increments": "the inputs are not the targets"}

    def check(self, data: Series, train: Series) -> None:
        if not data.input_names and not data.known_names:
            raise ConfigError(f"the task `{self.kind}` needs inputs: name them in `data.inputs`")
        super().check(data, train)

    def pairs(self, recording: Recording) -> Pairs:
        inputs = np.hstack([recording.inputs, recording.known[: len(recording)]])
        return Pairs(inputs, recording.truth)

    def names(self, data: Series) -> tuple[list[str], list[str]]:
        return [*data.input_names, *data.known_names], list(data.target_names)

    def conclude(self, run: SeriesRun, model: SeriesModel) -> Conclusion:
        plot_data, predictions = {}, run.predictions
        if "test" in predictions:
            pairs = [segment.pairs for segment in self.segments(run.trained, run.test)]
            plot_data = {
                "drive": np.concatenate([own.inputs[own.washout :] for own in pairs]),
                "drive_names": np.array(self.names(run.data)[0]),
            }
        if run.data.layout and any(member.network.feedback for member in model.members):
            trained = self._with_validation_noise(run)
            model = trained if model is run.trained else model
            if "test" in predictions:
                predictions = predictions | {"test": self.apply(trained, "test", run.test)[0]}
        return Conclusion(predictions, model, plot_data=plot_data)

    def _with_validation_noise(self, run: SeriesRun) -> SeriesModel:
        """The trained model, with its noise raised to its error on the validation data.

        Training feeds the true outputs back, so it never sees errors build on each other.
        """
        try:
            rows = run.trainer.validate(
                run.train, lambda model, held: self.apply(model, "test", held, intervals=False)[0]
            ).predictions
        except ConfigError:  # too little data to hold any out
            return run.trained
        squares = np.ma.masked_invalid((rows.prediction - rows.truth) ** 2).mean(axis=0).filled(0)
        members = tuple(member.fork() for member in run.trained.members)
        for member in members:
            tally, scale = member.weights.tally, member.preprocessor.targets.scale  # type: ignore[union-attr]
            tally[1:] = np.maximum(tally[1:], tally[0] * squares / scale**2)
        return replace(run.trained, members=members)
