"""The estimator: a thin face over the layers below."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from manyway.arrays import Floats
from manyway.errors import ManywayError
from manyway.fitting.fit import fit_model
from manyway.fitting.model import Identification, Model
from manyway.fitting.summary import summarise
from manyway.images.labelled import find_labelled
from manyway.images.pictures import Pictures, as_sources
from manyway.learners.pool import Pool
from manyway.progress import showing


class Classifier(ClassifierMixin, BaseEstimator):
    """Learns picture classes from a few examples each.

    A picture is a path, the bytes of a file, a PIL image, or an array of shape
    (height, width) or (height, width, channels).

    Parameters
    ----------
    method : {"adaptive", "prototypes", "simpleshot"}, default="adaptive"
    learners : str, path, torch.nn.Module, Backbone or a list of them, optional
        The backbones to choose among; by default DINOv2-S, DINO-S and MobileNetV3.
        Put the most trusted first.
    engine : {"auto", "openvino", "torch"}, default="auto"
        ``auto`` takes torch on a GPU and OpenVINO elsewhere.
    random_state : int, default=0
        Fixes which pictures are held out.
    verbose : bool, default=False
        Show progress bars on standard error.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted; the order of ``predict_proba``'s columns.
    expected_accuracy_ : float or None
        Accuracy on held-out support pictures; None if too few could be held out.
    """

    def __init__(
        self,
        method: str = "adaptive",
        *,
        learners: Pool = None,
        engine: str = "auto",
        random_state: int | None = 0,
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.learners = learners
        self.engine = engine
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Pictures, y: Any = None) -> Self:
        """Fit on pictures and labels, or on folders of class folders or CSV tables."""
        taxonomy = None
        if y is None:
            found = find_labelled(_as_collections(X))
            X, y, taxonomy = found.paths, found.labels, found.taxonomy
        with showing(self.verbose):
            model = fit_model(
                as_sources(X),
                y,
                taxonomy=taxonomy,
                method=self.method,
                pool=self.learners,
                engine=self.engine,
                seed=self.random_state,
            )
        return self._adopt(model)

    def predict(self, X: Pictures) -> NDArray[Any]:
        """The best label for each picture."""
        with showing(self.verbose):
            best = [row.argmax() for row in self._model.probabilities(as_sources(X))]
        return self.classes_[np.array(best, np.intp)]

    def predict_proba(self, X: Pictures) -> Floats:
        """Probabilities of shape (n_pictures, n_classes)."""
        with showing(self.verbose):
            rows = self._model.probabilities(as_sources(X))
            return np.fromiter(rows, (np.float64, len(self.classes_)))

    def identify(self, X: Pictures, top: int = 5) -> list[Identification]:
        """A full answer for each picture; one that cannot be read has ``error`` set."""
        with showing(self.verbose):
            return list(self._model.identify(as_sources(X), top))

    def info(self) -> dict[str, Any]:
        """What ``manyway info --json`` prints."""
        return summarise(self._model.contents)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. It replaces a model there, but no other file."""
        self._model.save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    @property
    def _model(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        self.classes_ = model.contents.labels
        self.expected_accuracy_ = model.contents.findings.held_out_accuracy
        return self


def load(
    path: str | os.PathLike[str],
    *,
    engine: str = "auto",
    modules: Iterable[Any] = (),
    verbose: bool = False,
) -> Classifier:
    """Open a saved model.

    ``modules`` gives back the ``torch.nn.Module`` learners that it was fitted with.
    They are needed only to run those on torch.
    """
    model = Model.load(path, engine, modules)
    classifier = Classifier(
        model.contents.method,
        learners=list(model.contents.learners),
        engine=engine,
        verbose=verbose,
    )
    return classifier._adopt(model)


def _as_collections(given: Any) -> list[Path]:
    entries = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(entry, str | os.PathLike) for entry in entries):
        raise ManywayError("labels are missing. Call fit(images, labels).")
    return [Path(entry) for entry in entries]
