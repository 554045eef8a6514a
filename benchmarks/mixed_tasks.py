"""Tasks that are not tidy: five domains at once, uneven shots, catalogue pictures."""

import numpy as np
from common import DATA, PHOTO_SETS, Split, by_class, flatten, header, load_split, row

from manyway import Classifier


def merged() -> None:
    splits = {name: load_split(name) for name in PHOTO_SETS}
    alone = {name: split.right(Classifier()) for name, split in splits.items()}
    whole = Split({}, {})
    for name, split in splits.items():
        for label in split.support:
            whole.support[f"{name}/{label}"] = split.support[label]
            whole.query[f"{name}/{label}"] = split.query[label]
    model = Classifier()
    right = whole.right(model)
    shares = np.split(right, np.cumsum([len(each) for each in alone.values()])[:-1])
    header(f"{len(whole.support)} ways", "Fitted alone", "Fitted together")
    for (name, apart), together in zip(alone.items(), shares, strict=True):
        row(name, apart.mean(), together.mean())
    row("All queries", np.concatenate(list(alone.values())).mean(), right.mean())
    print(f"\nBranches kept: {model.info()['branches']}")


def uneven() -> None:
    split = load_split("grocery")
    catalogue, thin = by_class(DATA / "grocery" / "catalogue"), list(split.support)[::2]
    variants = {
        "Every second class cut to one picture": {
            label: pictures[:1] if label in thin else pictures
            for label, pictures in split.support.items()
        },
        "A catalogue picture for all, shop photos for every second class": {
            label: catalogue[label] + ([] if label in thin else pictures)
            for label, pictures in split.support.items()
        },
    }
    is_thin = np.isin(flatten(split.query)[1], thin)
    header("grocery", "One-picture classes", "All classes")
    for name, support in variants.items():
        right = Split(support, split.query).right(Classifier())
        row(name, right[is_thin].mean(), right.mean())


if __name__ == "__main__":
    uneven()
    merged()
