"""What an expert would assemble, on the same backbone."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

STRENGTHS = (1, 10, 100, 1000, 10_000)


def _logistic(strength: float) -> LogisticRegression:
    # The default tolerance stops at once on thousands of classes.
    return LogisticRegression(
        alpha=1 / strength, tol=1e-6, max_iter=300, warm_start=True
    )


def tune_logistic(features: np.ndarray, labels: np.ndarray) -> float:
    """The best C for unit features, holding out one support picture a class."""
    features, held = normalize(features), np.unique(labels, return_index=True)[1]
    rest = np.delete(np.arange(len(labels)), held)
    model, scores = _logistic(STRENGTHS[0]), []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for strength in STRENGTHS:
            model.set_params(alpha=1 / strength).fit(features[rest], labels[rest])
            scores.append(model.score(features[held], labels[held]))
    return STRENGTHS[np.argmax(scores)]


def logistic(features, labels, queries, strength: float) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = _logistic(strength).fit(normalize(features), labels)
    return model.predict(normalize(queries))


def easyfsl(name: str, features, labels, queries) -> np.ndarray:
    """One of easyfsl's heads, with its own defaults."""
    import torch
    from easyfsl import methods

    classes, indices = np.unique(labels, return_inverse=True)
    head = getattr(methods, name)()
    head.process_support_set(torch.from_numpy(features), torch.from_numpy(indices))
    return classes[head(torch.from_numpy(queries)).argmax(dim=1).numpy()]
