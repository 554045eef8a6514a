"""What a model is, as plain data."""

from typing import Any

from manyway.store.contents import Contents


def summarise(contents: Contents) -> dict[str, Any]:
    state, findings = contents.state, contents.findings
    shots = [len(each.pictures) for each in contents.enrolled]
    total = sum(term.weight for term in state.terms)
    learners = [
        {
            "name": learner.spec.name,
            "kept": learner.spec.name in state.learners,
            "weights": learner.spec.weights,
            "views": {
                term.view.name: round(term.weight / total, 3)
                for term in state.terms
                if term.weight and term.view.learner == learner.spec.name
            },
        }
        for learner in contents.learners
    ]
    return {
        "method": contents.recipe.method,
        "preset": contents.recipe.preset,
        "notes": [*contents.recipe.notes, *filter(None, [findings.remark])],
        "classes": len(contents.labels),
        "images": sum(shots),
        "fewest_images": min(shots),
        "most_images": max(shots),
        "learners": learners,
        "raced_out": list(contents.recipe.raced_out),
        "answered_early": state.shortcut.share if state.shortcut else 0.0,
        "branches": len(state.branches),
        "expected_accuracy": findings.held_out_accuracy,
        "held_out_images": findings.held_out_pictures,
        "calibrated_on_field": findings.from_field,
        "expected_unknowns_rejected": findings.strangers_caught,
        "near_duplicates": findings.near_duplicates,
        "changed_since_fit": findings.changed_pictures,
    }
