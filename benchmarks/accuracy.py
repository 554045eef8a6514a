"""5-shot accuracy of a preset, beside baselines on the same backbone."""

import argparse

import numpy as np
from baselines import easyfsl, logistic, tune_logistic
from common import SETS, final_features, flatten, header, load_split, row, with_interval

import manyway
from manyway.fitting.outcomes import calibration_error

EASYFSL_HEADS = ["PrototypicalNetworks", "SimpleShot"]


def measure(name: str, seed: int, strength: float | None, options):
    """Accuracy by method, the fitted model's other figures, and the C used."""
    split = load_split(name, seed)
    support, labels = flatten(split.support)
    queries, truth = flatten({k: v[: options.queries] for k, v in split.query.items()})
    model = manyway.Classifier(preset=options.preset).fit(support, labels)
    answers, guesses = model.identify(queries, top=1, evidence=0), {}
    if not options.alone:
        known, unknown = final_features(support), final_features(queries)
        strength = strength or tune_logistic(known, labels)
        guesses = {
            "Prototypes": manyway.PrototypeHead().fit(known, labels).predict(unknown),
            "Logistic regression": logistic(known, labels, unknown, strength),
        }
        for head in EASYFSL_HEADS if options.easyfsl and not seed else ():
            guesses[f"easyfsl {head}"] = easyfsl(head, known, labels, unknown)
    guesses["manyway"] = np.array([answer.label for answer in answers])
    confidence = [answer.probability for answer in answers]
    notes = {
        "Expected": model.expected_accuracy_,
        "Called known": np.mean([answer.known for answer in answers]),
        "Calibration error": calibration_error(confidence, guesses["manyway"] == truth),
    }
    kept = [each["name"] for each in model.info()["learners"] if each["kept"]]
    kept += model.info()["notes"]
    scores = {method: np.mean(each == truth) for method, each in guesses.items()}
    return scores, notes, kept, strength


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--splits", type=int, default=0, help="fresh splits to add")
    parser.add_argument("--easyfsl", action="store_true", help="needs .[bench]")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--alone", action="store_true", help="skip the baselines")
    parser.add_argument("--queries", type=int, help="the most to take of each class")
    options = parser.parse_args()

    table, strengths = [], {}
    for name in options.sets:
        scores, notes, kept, strengths[name] = measure(name, 0, None, options)
        if not table:
            header("Set", *scores, *notes, "Kept")
        table.append([*scores.values(), *notes.values()])
        row(name, *table[-1], ", ".join(kept))
    row("Mean", *np.mean(table, axis=0), "")

    for name in options.sets if options.splits else ():
        runs = [
            measure(name, seed + 1, strengths[name], options)[0]
            for seed in range(options.splits)
        ]
        if name == options.sets[0]:
            header(f"{options.splits} fresh splits", *runs[0], "Over the better")
        *baselines, ours = np.array([list(run.values()) for run in runs]).T
        better = max(baselines, key=np.mean)
        row(name, *np.mean([*baselines, ours], axis=1), with_interval(ours - better))


if __name__ == "__main__":
    main()
