"""The estimator: a thin face over the layers below."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from manyway.arrays import Floats
from manyway.errors import ManywayError, strictly
from manyway.fitting import answers, editing
from manyway.fitting.answers import Identification, Question
from manyway.fitting.audit import Audit, audit
from manyway.fitting.evaluation import Evaluation, evaluate
from manyway.fitting.fit import fit_model
from manyway.fitting.labels import Names
from manyway.fitting.model import Model
from manyway.fitting.reopening import reopen
from manyway.fitting.summary import summarise
from manyway.fitting.sync import Plan, carry_out, plan_sync
from manyway.images.labelled import Labelled, find_labelled
from manyway.images.pictures import Pictures, Source, as_sources
from manyway.images.tables import Columns
from manyway.learners.extractor import Extractor
from manyway.learners.pool import Pool
from manyway.progress import showing
from manyway.rates import COVERAGE, FALSE_REJECT
from manyway.store.contents import Place


class Classifier(ClassifierMixin, BaseEstimator):
    """Learns picture classes from a few examples each.

    A picture is a path, the bytes of a file, a PIL image, or an array of shape
    (height, width) or (height, width, channels). Wherever labels may be left out, give
    folders of class folders or label tables in place of the pictures.

    Parameters
    ----------
    method : str, default="adaptive"
        A method's name, with any options after it: ``"sha-cpcc:tuning=literal"``.
    preset : {"fast", "default", "best"}, default="default"
        The trade between time and accuracy.
    learners : str, path, torch.nn.Module, Backbone or a list of them, optional
        The backbones to choose among; by default those of the preset.
        Put the most trusted first.
    engine : {"auto", "openvino", "torch"}, default="auto"
        ``auto`` takes torch on a GPU and OpenVINO elsewhere.
    random_state : int, default=0
        Fixes which pictures are held out.
    path_column, label_column : str, optional
        The headings to read in label tables, if they are not the usual ones.
    strict : bool, default=False
        Raise an error rather than go on without a picture or a class.
    verbose : bool, default=False
        Show progress bars on standard error.
    """

    def __init__(
        self,
        method: str = "adaptive",
        *,
        preset: str = "default",
        learners: Pool = None,
        engine: str = "auto",
        random_state: int | None = 0,
        path_column: str | None = None,
        label_column: str | None = None,
        strict: bool = False,
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.preset = preset
        self.learners = learners
        self.engine = engine
        self.random_state = random_state
        self.path_column = path_column
        self.label_column = label_column
        self.strict = strict
        self.verbose = verbose

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted; the order of ``predict_proba``'s columns."""
        return self._model.contents.labels

    @property
    def expected_accuracy_(self) -> float | None:
        """Accuracy on held-out pictures; None if too few could be held out."""
        return self._model.settled().findings.held_out_accuracy

    def fit(self, X: Pictures, y: Any = None) -> Self:
        with self._settings():
            sources, labels, taxonomy = self._labelled(X, y, fitted=False)
            self.model_ = fit_model(
                sources,
                labels,
                taxonomy=taxonomy,
                method=self.method,
                preset=self.preset,
                pool=self.learners,
                extractor=Extractor(self.engine),
                seed=self.random_state,
            )
        return self

    def predict(self, X: Pictures) -> NDArray[Any]:
        """The best label for each picture."""
        with self._settings():
            contents = self._model.settled()
            rows = answers.probabilities(contents, self._model.extractor, as_sources(X))
            return contents.labels[np.fromiter((row.argmax() for row in rows), np.intp)]

    def predict_proba(self, X: Pictures) -> Floats:
        """Probabilities of shape (n_pictures, n_classes)."""
        with self._settings():
            contents = self._model.settled()
            rows = answers.probabilities(contents, self._model.extractor, as_sources(X))
            return np.fromiter(rows, (np.float64, len(contents.classes)))

    def identify(
        self,
        X: Pictures,
        top: int = 5,
        *,
        false_reject: float = FALSE_REJECT,
        coverage: float = COVERAGE,
        evidence: int = 3,
    ) -> list[Identification]:
        """A full answer for each picture; one that cannot be read has ``error`` set.

        Parameters
        ----------
        top : int, default=5
            How many classes to rank.
        false_reject : float, default=0.05
            The share of enrolled classes' pictures that may be called unknown.
        coverage : float, default=0.9
            The share of shortlists that should hold the right class.
        evidence : int, default=3
            How many of the nearest support pictures to name.
        """
        question = Question(
            top=top, false_reject=false_reject, coverage=coverage, evidence=evidence
        )
        with self._settings():
            contents, extractor = self._model.settled(), self._model.extractor
            return list(answers.identify(contents, extractor, as_sources(X), question))

    def evaluate(
        self,
        X: Pictures,
        y: Any = None,
        *,
        false_reject: float = FALSE_REJECT,
        coverage: float = COVERAGE,
    ) -> Evaluation:
        """Score labelled pictures. Labels that the model lacks count as unknowns."""
        question = Question(false_reject=false_reject, coverage=coverage)
        with self._settings():
            return evaluate(self._model, *self._labelled(X, y)[:2], question)

    def audit(self) -> Audit:
        """Rank what most needs fixing in the support."""
        with self._settings():
            return audit(self._model.settled())

    def add(self, X: Pictures, y: Any = None) -> Self:
        """Enrol pictures, in new classes or old. One label alone serves them all."""
        with self._settings():
            editing.add(self._model, *self._labelled(X, y))
        return self

    def remove(self, *labels: Any) -> Self:
        """Forget classes, given one by one or as a list."""
        lists = (each if _is_list(each) else [each] for each in labels)
        editing.remove(self._model, [label for each in lists for label in each])
        return self

    def rename(self, old: Any, new: Any, *, merge: bool = False) -> Self:
        """With ``merge``, ``new`` may be a class that exists; it takes ``old`` in."""
        editing.rename(self._model, old, new, merge)
        return self

    def remove_pictures(self, X: Pictures, label: Any = None) -> Self:
        """Forget support pictures, given as they are or by path or ``id``.

        One that is in several classes leaves them all, unless ``label`` names one.
        """
        editing.remove_pictures(self._model, as_sources(X), label)
        return self

    def relabel(self, X: Pictures, label: Any) -> Self:
        """Move support pictures to a class, old or new."""
        editing.relabel(self._model, as_sources(X), label)
        return self

    def sync(self, X: Any, *, remove: bool = False, dry_run: bool = False) -> Plan:
        """Match folders or tables, and say how. Removing needs ``remove=True``."""
        with self._settings():
            found = self._find(X)
            plan = plan_sync(self._model.contents, found)
            if not dry_run:
                if plan.removes and not remove:
                    raise ManywayError(
                        f"this would remove {len(plan.removed)} pictures and "
                        f"{len(plan.removed_classes)} classes. See which with "
                        "dry_run=True, or allow it with remove=True."
                    )
                carry_out(self._model, plan, found.paths)
        return plan

    def refit(self, X: Pictures | None = None, y: Any = None) -> Self:
        """Choose again among the stored views or, given pictures, the whole pool."""
        with self._settings():
            if X is None:
                editing.refit(self._model)
            else:
                reopen(self._model, *self._labelled(X, y))
        return self

    def calibrate(self, X: Pictures, y: Any = None) -> Self:
        """Refit, setting the confidence by labelled pictures from the field."""
        with self._settings():
            editing.calibrate(self._model, *self._labelled(X, y)[:2])
        return self

    def info(self) -> dict[str, Any]:
        """What ``manyway info --json`` prints."""
        return summarise(self._model.settled())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. It replaces a model there, but no other file.

        Saved to the file that it came from, the model keeps what others have saved.
        """
        with self._settings():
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

    @contextmanager
    def _settings(self) -> Iterator[None]:
        with showing(self.verbose), strictly(self.strict):
            yield

    def _labelled(
        self, X: Pictures, y: Any, fitted: bool = True
    ) -> tuple[Sequence[Source], Any, Mapping[str, Place] | None]:
        if y is None:
            found = self._find(X, fitted)
            return found.paths, found.labels, found.taxonomy
        sources = as_sources(X)
        return sources, [y] * len(sources) if fitted and not _is_list(y) else y, None

    def _find(self, given: Any, fitted: bool = True) -> Labelled:
        entries = given if isinstance(given, list | tuple) else [given]
        if not all(isinstance(entry, str | os.PathLike) for entry in entries):
            raise ManywayError("labels are missing. Give them after the pictures.")
        known = Names(self._model.contents).spelt if fitted else ()
        columns = Columns(self.path_column, self.label_column)
        return find_labelled(map(Path, entries), known, columns)


def load(
    path: str | os.PathLike[str],
    *,
    engine: str = "auto",
    modules: Iterable[Any] = (),
    strict: bool = False,
    verbose: bool = False,
) -> Classifier:
    """Open a saved model.

    ``modules`` gives back the ``torch.nn.Module`` learners that it was fitted with.
    They are needed only to run those on torch.
    """
    model = Model.load(path, engine, modules)
    classifier = Classifier(
        model.contents.recipe.method,
        preset=model.contents.recipe.preset,
        learners=list(model.contents.learners),
        engine=engine,
        random_state=model.contents.recipe.seed,
        strict=strict,
        verbose=verbose,
    )
    classifier.model_ = model
    return classifier


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
