"""Confidence, unknowns, the audit and adding classes, with default settings."""

import argparse
import warnings

import numpy as np
from common import (
    DATA,
    SETS,
    Split,
    by_class,
    final_features,
    flatten,
    header,
    load_split,
    row,
)
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from manyway import Classifier, ManywayWarning

warnings.simplefilter("ignore", ManywayWarning)


def confidence(split: Split) -> dict[str, float]:
    five, one = (
        Classifier()
        .fit(*flatten(split.cut(shots).support))
        .evaluate(*flatten(split.query))
        for shots in (5, 1)
    )
    return {
        "ECE, 5-shot": five.ece,
        "ECE, 1-shot": one.ece,
        "Rejected": 1 - five.known,
        "Rejected, 1-shot": 1 - one.known,
        "Covered": five.shortlist_coverage,
        "Covered, 1-shot": one.shortlist_coverage,
    }


def unknowns(split: Split) -> dict[str, float]:
    """Every fourth class is left out of the support."""
    enrolled = [label for at, label in enumerate(sorted(split.support)) if at % 4 != 3]
    support, labels = flatten(split.cut(classes=enrolled).support)
    queries, truth = flatten(split.query)
    model = Classifier().fit(support, labels)
    result, features = model.evaluate(queries, truth), final_features(support)
    prototypes = normalize([features[labels == each].mean(axis=0) for each in enrolled])
    cosines = normalize(final_features(queries)) @ prototypes.T
    plain = roc_auc_score(np.isin(truth, enrolled), cosines.max(axis=1))
    return {
        "AUROC, maximum cosine": plain,
        "AUROC, manyway": result.unknown_auroc,
        "Gain": result.unknown_auroc - plain,
        "Caught": result.unknowns_rejected,
        "Expected to catch": model.info()["expected_unknowns_rejected"],
    }


def audit(split: Split) -> dict[str, float]:
    """5% of the support gets another class's label."""
    (support, labels), random = flatten(split.support), np.random.default_rng(0)
    swapped = random.permutation(len(labels))[: round(len(labels) / 20)]
    for at in swapped:
        labels[at] = random.choice(sorted(split.support.keys() - {labels[at]}))
    ranked = Classifier().fit(support, labels).audit().mislabelled[: len(swapped)]
    found = {each.path for each in ranked} & {str(support[at]) for at in swapped}
    return {"Swaps found": len(found) / len(swapped)}


def adding(split: Split) -> dict[str, float]:
    order = np.random.default_rng(0).permutation(list(split.support)).tolist()
    first, rest = order[: len(order) // 2], order[len(order) // 2 :]
    model = Classifier().fit(*flatten(split.cut(classes=first).support))
    for label in rest:
        # Asking anything of a model makes it refresh, if it is due to.
        model.add(split.support[label], label).predict([])
    grown, fresh = model.score(*flatten(split.query)), split.right(Classifier()).mean()
    return {"Fresh fit": fresh, "Grown from half": grown, "Change": grown - fresh}


def drift() -> None:
    """grocery's queries were photographed apart from its support."""
    queries = by_class(DATA / "grocery" / "query")
    field, rest = (
        flatten({label: each[part] for label, each in queries.items()})
        for part in (slice(3), slice(3, None))
    )
    model = Classifier().fit(DATA / "grocery" / "support")
    header("grocery", "Expected", "Accuracy", "ECE", "Rejected", "Covered")
    for name in ("As fitted", "Calibrated on three queries a class"):
        result = model.evaluate(*rest)
        figures = (
            result.accuracy,
            result.ece,
            1 - result.known,
            result.shortlist_coverage,
        )
        row(name, model.expected_accuracy_, *figures)
        model.calibrate(*field)


def main() -> None:
    parts = {each.__name__: each for each in (confidence, unknowns, audit, adding)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--parts", nargs="+", default=[*parts, "drift"])
    parser.add_argument("--seed", type=int, default=0, help="0 is each set as given")
    options = parser.parse_args()

    for part in [parts[name] for name in options.parts if name != "drift"]:
        table = []
        for name in options.sets:
            figures = part(load_split(name, options.seed))
            if not table:
                header("Set", *figures)
            table.append(list(figures.values()))
            row(name, *table[-1])
        row("Mean", *np.mean(table, axis=0))
    if "drift" in options.parts:
        drift()


if __name__ == "__main__":
    main()
