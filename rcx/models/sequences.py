"""What the fitted models of whole sequences share."""

from dataclasses import dataclass

import numpy as np

from rcx.data.base import Sequences
from rcx.models.base import FittedModel
from rcx.models.pooled import PooledModel


@dataclass(frozen=True, eq=False)
class SequenceModel(FittedModel[PooledModel]):
    def features(self, data: Sequences, states_only: bool = False) -> np.ndarray:
        """Each sequence's features, or each step's state, with the members side by side."""
        if not states_only:
            return np.hstack([member.features(data) for member in self.members])
        sequences = [values[0, :n] for values, n in zip(data.values, data.lengths, strict=True)]
        return np.hstack([np.vstack(member.states(sequences)) for member in self.members])
