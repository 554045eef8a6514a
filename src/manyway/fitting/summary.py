"""What a model is, as plain data."""

from typing import Any

from manyway.store.contents import Contents


def summarise(contents: Contents) -> dict[str, Any]:
    state, findings = contents.state, contents.findings
    total = sum(term.weight for term in state.terms)
    learners = [
        {
            "name": learner.spec.name,
            "kept": learner.spec.name in state.learners,
            "weights": learner.spec.weights,
            "views": {
                term.view.name: round(term.weight / total, 3)
                for term in state.terms
                if term.view.learner == learner.spec.name
            },
        }
        for learner in contents.learners
    ]
    return {
        "method": contents.method,
        "classes": len(contents.labels),
        "images": sum(contents.shots),
        "fewest_images": min(contents.shots),
        "most_images": max(contents.shots),
        "learners": learners,
        "raced_out": list(findings.raced_out),
        "branches": len(state.branches),
        "expected_accuracy": findings.held_out_accuracy,
        "held_out_images": findings.held_out_pictures,
    }
