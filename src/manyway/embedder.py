"""Pictures to features, as a scikit-learn transformer."""

from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from manyway.arrays import Floats
from manyway.fitting.embedding import embed, view_columns
from manyway.images.pictures import Pictures, as_sources
from manyway.learners.extractor import Extractor
from manyway.learners.pool import Pool, as_backbones, resolve_all
from manyway.progress import showing


class Embedder(TransformerMixin, BaseEstimator):
    """Every view of every learner, side by side. Parameters are ``Classifier``'s.

    Attributes
    ----------
    views_ : dict of str to list of (start, stop)
        The columns of each view, in the form that ``AdaptiveHead`` takes.
    """

    def __init__(
        self, learners: Pool = None, *, engine: str = "auto", verbose: bool = False
    ) -> None:
        self.learners = learners
        self.engine = engine
        self.verbose = verbose

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Find the learners. Backbones are frozen, so the pictures play no part."""
        self.extractor_ = Extractor(self.engine)
        self.learners_ = resolve_all(as_backbones(self.learners))
        self.views_ = view_columns(self.learners_)
        return self

    def transform(self, X: Pictures) -> Floats:
        """float32 features of shape (n_pictures, n_features)."""
        check_is_fitted(self)
        with showing(self.verbose):
            return embed(as_sources(X), self.learners_, self.extractor_, "float32")[0]
