"""What the models of the Python API share."""

import copy
from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from rcx._runtime.device import find
from rcx.errors import ConfigError
from rcx.learning.weights import Weights
from rcx.models import archive
from rcx.models.base import Blueprint, FittedModel, Learner
from rcx.models.facades.arrays import as_count
from rcx.network.network import Network
from rcx.readouts.base import Readout
from rcx.reservoirs.base import Reservoir

M = TypeVar("M", bound=FittedModel[Learner])


class Untrained(ConfigError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "weights")` is false."""

    def __init__(self) -> None:
        super().__init__("the model has learnt nothing yet: call fit or update first")


class Facade(ABC):
    """What every model in the Python API shows of itself. Of several members, the first's."""

    reservoir: Reservoir
    readout: Readout
    seed: int

    @abstractmethod
    def frozen(self) -> FittedModel[Learner]:
        """The model as it stands, which later calls do not change."""

    @abstractmethod
    def fork(self) -> Self:
        """A copy that runs and learns without changing this model."""

    @property
    @abstractmethod
    def _learner(self) -> Learner: ...

    @property
    def network(self) -> Network:
        return self._learner.network

    @property
    def weights(self) -> Weights:
        return self._learner.weights

    @property
    def width(self) -> int:
        """How many features the readout sees."""
        return self._learner.width

    @property
    def fitted(self) -> int:
        """The samples in the last batch fit."""
        return self._learner.fitted

    @property
    def layout(self) -> dict[str, Any]:
        """How a run's training file was read."""
        return self.frozen().layout

    def save(self, path: str | PathLike[str]) -> None:
        """Write everything to an .npz file that `rcx.load` reads."""
        model = self.frozen()
        if not (folder := Path(path).parent).is_dir():
            raise ConfigError(f"{path} cannot be written: make the folder {folder} first")
        archive.save(model, Path(path))


class Single(Facade):
    """One reservoir and one readout."""

    def __init__(
        self, reservoir: Reservoir, readout: Readout, seed: int = 0, device: str = "cpu"
    ) -> None:
        if not isinstance(reservoir, Reservoir) or not isinstance(readout, Readout):
            raise ConfigError("a model takes a reservoir, then a readout: Model(ESN(), Ridge())")
        find(device)
        self.reservoir, self.readout, self.device = reservoir, readout, device
        self.seed = as_count(seed, "the seed")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.reservoir!r}, {self.readout!r}, seed={self.seed})"

    @property
    def members(self) -> list[Self]:
        """The models whose predictions are averaged: this one alone."""
        return [self]

    @property
    def _blueprint(self) -> Blueprint:
        return Blueprint(self.reservoir, self.readout, self.seed, self.device)


class Wrapper(Single, Generic[M]):
    """Around a fitted model that holds all its state, and is replaced whenever it learns."""

    _model: M | None = None

    @classmethod
    def of(cls, fitted: M) -> Self:
        """Around a fitted model of one member."""
        wrapper = cls(*fitted.first.blueprint)
        wrapper._model = fitted
        return wrapper

    def frozen(self) -> M:
        if self._model is None:
            raise Untrained
        return self._model

    def fork(self) -> Self:
        return copy.copy(self)

    @property
    def _learner(self) -> Learner:
        return self.frozen().first
