"""scikit-learn estimators around rcx's models."""

from numbers import Integral
from typing import Any, Self

import numpy as np

from rcx.component import Component
from rcx.data.base import Sequences
from rcx.errors import DataError, import_extra
from rcx.models.facades.arrays import as_count, as_pairs, as_sequences, is_batch
from rcx.models.facades.classifier import Classifier
from rcx.models.facades.model import Model
from rcx.readouts.base import Readout
from rcx.readouts.bayesian import Ridge
from rcx.readouts.lms import LMS
from rcx.reservoirs.base import Reservoir
from rcx.reservoirs.esn import ESN

import_extra("sklearn", "sklearn", "rcx.sklearn")

from sklearn import base  # noqa: E402
from sklearn.utils import Tags, check_consistent_length, check_random_state  # noqa: E402
from sklearn.utils.metaestimators import available_if  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data  # noqa: E402

__all__ = ["ReservoirClassifier", "ReservoirRegressor", "ReservoirTransformer"]

_DEFAULTS: dict[str, Component] = {"reservoir": ESN(), "readout": Ridge()}


class _Estimator(base.BaseEstimator):
    """Offers the keys of its components as nested parameters, such as `reservoir__leak_rate`."""

    random_state: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        for name in _DEFAULTS:
            if deep and name in params and isinstance(self._component(name), Component):
                params |= {f"{name}__{key}": value for key, value in self._component(name)}
        return params

    def set_params(self, **params: Any) -> Self:
        changes: dict[str, dict[str, Any]] = {}
        for path in list(params):
            name, _, key = path.partition("__")
            if key and name in _DEFAULTS and hasattr(self, name):
                changes.setdefault(name, {})[key] = params.pop(path)
        super().set_params(**params)
        for name, keys in changes.items():  # components are frozen, so each is replaced whole
            setattr(self, name, self._component(name).replace(**keys))
        return self

    def _component(self, name: str) -> Any:
        return _DEFAULTS[name] if getattr(self, name) is None else getattr(self, name)

    def _recipe(self) -> tuple[Reservoir, Readout, int]:
        return self._component("reservoir"), self._component("readout"), self._seed()

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)  # the same network as rcx draws for this seed
        return int(check_random_state(self.random_state).randint(2**31 - 1))


class ReservoirRegressor(base.MultiOutputMixin, base.RegressorMixin, _Estimator):
    """`rcx.Model` as a regressor. The rows of X are consecutive time steps.

    The first `washout` rows only warm the reservoir up. `predict` takes its rows to follow the
    last one learnt, and changes nothing. The trained model is `model_`.

    As with scikit-learn's linear models, a constant added to y is added to the predictions.
    """

    model_: Model

    def __init__(
        self,
        reservoir: Reservoir | None = None,
        readout: Readout | None = None,
        *,
        washout: int = 0,
        random_state: Any = 0,
    ) -> None:
        self.reservoir, self.readout = reservoir, readout
        self.washout, self.random_state = washout, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn afresh."""
        X, targets, washout = self._admit(X, y, first=True)
        self.model_.fit(X, targets, washout)
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Go on learning from the rows that follow those learnt so far."""
        X, targets, washout = self._admit(X, y, first=not hasattr(self, "model_"))
        targets[:washout] = np.nan
        self.model_.update(X, targets, gaps=True)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The output after each row; with `return_std`, its standard deviation too."""
        check_is_fitted(self, "model_")
        answer = self.model_.fork().predict(validate_data(self, X, reset=False), return_std)
        if not self._flat:
            return answer
        return tuple(part[:, 0] for part in answer) if return_std else answer[:, 0]

    def _admit(self, X: Any, y: Any, first: bool) -> tuple[np.ndarray, np.ndarray, int]:
        """Checked inputs and targets, and how many of their rows still belong to the washout."""
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, reset=first)
        outputs = None if first else self.model_.outputs
        X, targets = as_pairs(X, y.reshape(len(y), -1), (None, outputs))
        if first:
            self.model_ = Model(*self._recipe())
            self.n_samples_seen_, self._flat = 0, y.ndim == 1
        washout = as_count(self.washout, "the washout") - self.n_samples_seen_
        if 0 <= washout < len(X):
            # The ridge penalises the constant too, so targets are measured from the first one
            # learnt. Unlike their mean, that is the same however the rows arrive.
            self.model_.measure_from(targets[washout].copy(), X.shape[1])
        self.n_samples_seen_ += len(X)
        return X, targets, max(0, washout)


class ReservoirClassifier(base.ClassifierMixin, _Estimator):
    """`rcx.Classifier` as a classifier. Each sample is a whole sequence.

    X is (sequences, time) for one channel, (sequences, time, channels), or a list of
    sequences of any lengths. The trained model is `model_`.
    """

    def __init__(
        self,
        reservoir: Reservoir | None = None,
        readout: Readout | None = None,
        *,
        pool: str | tuple[str, ...] = "mean",
        segments: int = 1,
        bidirectional: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.reservoir, self.readout, self.random_state = reservoir, readout, random_state
        self.pool, self.segments, self.bidirectional = pool, segments, bidirectional

    def fit(self, X: Any, y: Any) -> Self:
        """Learn afresh."""
        X, y = self._labelled(X, y, reset=True)
        return self._start(X, y, np.unique(y))

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Go on learning. The first call names all `classes`, and sets the scaling and ridge."""
        first = not hasattr(self, "model_")
        if first and classes is None:
            raise DataError("the first call of partial_fit needs `classes`: list every label")
        X, y = self._labelled(X, y, reset=first)
        if first:
            return self._start(X, y, np.unique(classes))
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise DataError(f"`classes` must stay {self.classes_}: call fit to start afresh")
        self.model_.update(_coded(X, y, self.classes_))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each sequence's label."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(lambda self: self.pool != "vote")  # votes are scores, not probabilities
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, (sequences, classes)."""
        return self._scores(X)

    def _start(self, X: Any, y: np.ndarray, classes: np.ndarray) -> Self:
        pooling = {key: getattr(self, key) for key in ("pool", "segments", "bidirectional")}
        model = Classifier(*self._recipe(), **pooling)
        self.model_, self.classes_ = model.fit(_coded(X, y, classes)), classes
        return self

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        X = validate_data(self, X, reset=False) if _is_table(X) else X
        return self.model_.predict(X)

    def _labelled(self, X: Any, y: Any, reset: bool) -> tuple[Any, np.ndarray]:
        if _is_table(X):
            X, y = validate_data(self, X, y, reset=reset)
        else:
            y = column_or_1d(y, warn=True)
            check_consistent_length(X, y)
        check_classification_targets(y)
        return X, y

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _is_table(X: Any) -> bool:
    """Whether X is scikit-learn's usual kind of input, which it can check itself."""
    if isinstance(X, list | tuple):
        return not is_batch(X) and len({np.shape(sequence) for sequence in X}) <= 1
    nested = getattr(X, "ndim", None) == 1 and X.dtype == object  # such as a Series of arrays
    return not nested and getattr(X, "ndim", None) != 3


def _coded(X: Any, y: np.ndarray, classes: np.ndarray) -> Sequences:
    # rcx knows labels by their text, and scikit-learn by their value: 1.0 is the class 1.
    names = {label: str(label) for label in classes}
    return as_sequences(X, [names.get(label, label) for label in y], list(names.values()))


class ReservoirTransformer(base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, _Estimator):
    """A reservoir's features after each row of X, whose rows are consecutive time steps.

    `transform` changes nothing. It starts from x = 0 after `fit`, and after `partial_fit` from the
    state that those rows left.
    """

    def __init__(self, reservoir: Reservoir | None = None, *, random_state: Any = 0) -> None:
        self.reservoir, self.random_state = reservoir, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the network, and adapt it to X if it has `plasticity`."""
        X = validate_data(self, X)
        # The readout is never read, so it is the cheapest one, on targets of 0.
        model = Model(self._component("reservoir"), LMS(), self._seed())
        self.model_ = model.fit(X, np.zeros(len(X))).reset()
        self._n_features_out = model.network.width
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Move the state past these rows, so that `transform` goes on from them."""
        if not hasattr(self, "model_"):
            self.fit(X)
        self.model_.predict(validate_data(self, X, reset=False))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The features, (rows, features)."""
        check_is_fitted(self, "model_")
        return self.model_.features(validate_data(self, X, reset=False))[:, 1:]
