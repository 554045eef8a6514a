"""scikit-learn's face for a head, for users who bring their own features."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from manyway.arrays import Floats, blocks
from manyway.errors import ManywayError
from manyway.heads.adaptive import fit_adaptive
from manyway.heads.calibration import Fitted, calibrate
from manyway.heads.prototypes import fit_prototypes
from manyway.heads.simpleshot import fit_simpleshot
from manyway.heads.source import ArraySource, View
from manyway.heads.task import Task

_LEARNER = "features"
_TYPES = [np.float32, np.float64, np.float16]


class _Head(ClassifierMixin, BaseEstimator):
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on features of shape (n_pictures, n_features)."""
        features, targets = validate_data(self, X, y, dtype=_TYPES)
        check_classification_targets(targets)
        classes, labels = np.unique(targets, return_inverse=True)
        if len(classes) < 2:
            raise ManywayError("need at least two classes; got 1 class.")
        source = ArraySource({_LEARNER: features}, self._views(features.shape[1]))
        task = Task(source, np.arange(len(labels)), labels)
        fitted = calibrate(self._fitter()(task), task)
        self.classes_, self.state_ = classes, fitted.state
        self.expected_accuracy_ = fitted.held_out and fitted.held_out.accuracy
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        return np.concatenate(list(self._probabilities(X)))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = [block.argmax(axis=1) for block in self._probabilities(X)]
        return self.classes_[np.concatenate(best)]

    def _probabilities(self, X: ArrayLike) -> Iterator[Floats]:
        check_is_fitted(self)
        features = validate_data(self, X, dtype=_TYPES, reset=False)
        for block in blocks(len(features), 512):
            # In float32, rounding would vary with the number of rows.
            yield self.state_.score({_LEARNER: features[block].astype(float)})[0]

    def _views(self, width: int) -> list[View]:
        return [View(learner=_LEARNER, name="all", parts=((0, width),))]

    def _fitter(self) -> Callable[[Task], Fitted]:
        raise NotImplementedError


class PrototypeHead(_Head):
    """Cosine to each class's mean feature, as in ProtoNet."""

    def _fitter(self) -> Callable[[Task], Fitted]:
        return fit_prototypes


class SimpleShotHead(_Head):
    """Nearest mean of centred unit features; the centre is the support's mean."""

    def _fitter(self) -> Callable[[Task], Fitted]:
        return fit_simpleshot


class AdaptiveHead(_Head):
    """manyway's default head: whitened views, weighed on held-out pictures.

    Parameters
    ----------
    views : mapping of name to list of (start, stop), optional
        Column ranges to judge together, as in ``Embedder().views_``. By default all
        columns are one view.
    random_state : int, default=0
        Fixes which pictures are held out.
    """

    def __init__(self, views: Any = None, random_state: int = 0) -> None:
        self.views = views
        self.random_state = random_state

    def _views(self, width: int) -> list[View]:
        if not self.views:
            return super()._views(width)
        views = []
        for name, spans in self.views.items():
            parts = tuple((int(start), int(stop)) for start, stop in spans)
            if not parts or not all(
                0 <= start < stop <= width for start, stop in parts
            ):
                raise ManywayError(
                    f"view {name!r} must list (start, stop) ranges within the {width} "
                    f"columns; got {spans}."
                )
            views.append(View(learner=_LEARNER, name=name, parts=parts))
        return views

    def _fitter(self) -> Callable[[Task], Fitted]:
        return lambda task: fit_adaptive(task, self.random_state)
