"""Headline figures in words, for the page and the terminal alike."""

from manyway.fitting.audit import Audit
from manyway.fitting.evaluation import Evaluation
from manyway.fitting.outcomes import calibration_error

Figures = list[tuple[str, str]]


def evaluation_figures(result: Evaluation) -> Figures:
    return _written(
        ("Classes", result.classes, ","),
        ("Pictures", result.images, ","),
        ("Accuracy", result.accuracy, ".1%"),
        ("Top 5", result.top5, ".1%"),
        ("Calibration error", result.ece, ".3f"),
        ("Called known", result.known, ".1%"),
        ("In the shortlist", result.shortlist_coverage, ".1%"),
        ("Shortlist length", result.shortlist_size, ".1f"),
        ("Unknown pictures", result.unknown_images or None, ","),
        ("Unknowns caught", result.unknowns_rejected, ".1%"),
        ("Unknown AUROC", result.unknown_auroc, ".3f"),
        ("Also in support", result.in_support or None, ","),
        ("Not read", result.unreadable or None, ","),
    )


def audit_figures(audit: Audit) -> Figures:
    outcomes, classes = audit.outcomes, audit.outcomes.contents.enrolled
    accuracy = error = None
    if len(outcomes.truth):
        accuracy = float(outcomes.right.mean())
        error = calibration_error(outcomes.confidence, outcomes.right)
    return _written(
        ("Classes", len(classes), ","),
        ("Pictures", sum(len(each.pictures) for each in classes), ","),
        ("Held-out accuracy", accuracy, ".1%"),
        ("Calibration error", error, ".3f"),
        ("Labels to check", len(audit.mislabelled), ","),
        ("Duplicate pairs", len(audit.duplicates), ","),
    )


def _written(*figures: tuple[str, float | None, str]) -> Figures:
    return [(name, format(n, style)) for name, n, style in figures if n is not None]
