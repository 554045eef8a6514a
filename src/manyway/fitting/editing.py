"""Changing a model's classes and pictures by name."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from manyway.errors import ManywayError, leave_out, some_of, warn
from manyway.fitting.edits import Edit, Pictures
from manyway.fitting.enrolment import Enrolment
from manyway.fitting.labels import Names, label_list
from manyway.fitting.model import Model
from manyway.fitting.settling import refitted
from manyway.heads.one_shot import SAMPLE_CLASSES, too_few_repeat
from manyway.images.pictures import Source, describe, digest_of, path_of
from manyway.store.contents import Contents, Label, Picture, Place
from manyway.store.shelf import Shelf

FEWEST_FIELD_PICTURES = 20


@dataclass(frozen=True)
class Added:
    pictures: int
    classes: int
    # Pictures that their classes already had.
    repeats: int


def add(
    model: Model,
    sources: Sequence[Source],
    labels: Any,
    taxonomy: Mapping[str, Place] | None = None,
) -> Added:
    before = model.contents
    put, shelf, _ = embed_new(
        model, sources, Names(before).each_fitting(labels, len(sources))
    )
    _warn_of_shared(before, put)
    places = {
        label: (taxonomy or {}).get(str(label), ())
        for label in put
        if label not in before.classes
    }
    model.change(Edit(put=put, places=places, shelf=shelf))
    after = model.contents
    gained = sum(after.shots(label) - before.shots(label) for label in put)
    return Added(gained, len(places), sum(map(len, put.values())) - gained)


def remove(model: Model, names: Iterable[Any]) -> int:
    """Returns how many support pictures went with the classes."""
    contents = model.contents
    labels = list(dict.fromkeys(map(Names(contents).existing, names)))
    model.change(Edit(remove=labels))
    return sum(map(contents.shots, labels))


def rename(model: Model, old: Any, new: Any, merge: bool = False) -> None:
    contents, names = model.contents, Names(model.contents)
    old, new = names.existing(old), names.fitting(new)
    if new not in contents.classes or old == new:
        model.change(Edit(rename={old: new}))
    elif merge:
        _move(model, {old: contents.classes[old].pictures}, new)
    else:
        raise ManywayError(
            f"the model already has a class {new!r}. To make one class of the two, "
            "ask to merge them."
        )


def remove_pictures(model: Model, sources: Sequence[Source], within: Any = None) -> int:
    found = _find(model.contents, sources, within)
    model.change(Edit(drop=found))
    return sum(map(len, found.values()))


def relabel(model: Model, sources: Sequence[Source], name: Any) -> int:
    label = Names(model.contents).fitting(name)
    found = _find(model.contents, sources)
    found.pop(label, None)
    _move(model, found, label)
    return sum(map(len, found.values()))


def refit(model: Model) -> None:
    model.change(refitted)


def calibrate(model: Model, sources: Sequence[Source], labels: Any) -> None:
    """Refit, with these pictures in place of held-out ones to set the confidence."""
    contents, names = model.contents, Names(model.contents)
    given = label_list(labels, len(sources))
    found = {name: names.find(name) for name in set(given)}
    if lacking := sorted(name for name in found if found[name] is None):
        leave_out(f"classes that the model lacks: {some_of(lacking)}.")
    usable = [at for at, name in enumerate(given) if found[name] is not None]
    put, shelf, _ = embed_new(
        model,
        [sources[at] for at in usable],
        [names.existing(given[at]) for at in usable],
        taught=False,
    )
    support = contents.support_digests
    field = {k: [p for p in each if p.digest not in support] for k, each in put.items()}
    count = sum(map(len, field.values()))
    if count < FEWEST_FIELD_PICTURES:
        raise ManywayError(
            f"calibrating needs {FEWEST_FIELD_PICTURES} pictures of enrolled classes "
            f"that are not in its support; got {count}."
        )
    if repeats := sum(map(len, put.values())) - count:
        warn(f"{repeats} of these pictures are in the support, and were not used.")
    edit = Edit(calibrate=field, shelf=shelf)
    model.change(lambda old: refitted(edit(old)))


def embed_new(
    model: Model,
    sources: Sequence[Source],
    labels: Sequence[Label],
    *,
    taught: bool = True,
    none_is_error: bool = True,
) -> tuple[Pictures, Shelf, list[int]]:
    """Pictures by class, the shelf that they are on, and the rows that failed."""
    contents = model.contents
    enrolment = Enrolment(sources, contents.learners, model.extractor)
    enrolment.report_faults(none_is_error)
    numbers = {label: at for at, label in enumerate(dict.fromkeys(labels))}
    rows = enrolment.usable(np.array([numbers[each] for each in labels], np.intp))
    put: dict[Label, list[Picture]] = defaultdict(list)
    for row in rows.tolist():
        put[labels[row]].append(enrolment.picture(row))
    for label in numbers:
        if label not in put and label not in contents.classes:
            leave_out(f"the class {label!r}: none of its pictures could be read.")
    if taught and _learns_from_copies(contents):
        firsts = {labels[row]: row for row in rows[::-1].tolist()}
        new = [row for label, row in firsts.items() if label not in contents.classes]
        for name in contents.state.learners:
            enrolment.embed_copies(name, new[: SAMPLE_CLASSES - len(contents.classes)])
    digests = {enrolment.digests[row] for row in rows}
    shelf = model.shelve(enrolment.shelf.items(digests, contents.learners))
    return dict(put), shelf, list(enrolment.errors)


def _learns_from_copies(contents: Contents) -> bool:
    """Whether a refresh would want augmented copies, which it cannot make itself."""
    return (
        len(contents.classes) < SAMPLE_CLASSES
        and any(term.shrinkage < 1 for term in contents.state.terms)
        and too_few_repeat(np.array([len(each.pictures) for each in contents.enrolled]))
    )


def _warn_of_shared(contents: Contents, put: Pictures) -> None:
    new = {
        picture.digest: (label, picture)
        for label, pictures in put.items()
        for picture in pictures
    }
    for other, each in contents.classes.items():
        for digest, _ in each.pictures:
            if digest in new and new[digest][0] != other:
                label, picture = new[digest]
                if (
                    label in contents.classes
                    and digest in contents.classes[label].digests
                ):
                    continue
                warn(
                    f"{picture.path or 'a picture'} is now in both {other!r} and "
                    f"{label!r}. To move a picture, relabel it."
                )


def _move(model: Model, pictures: Pictures, label: Label) -> None:
    moved = [picture for each in pictures.values() for picture in each]
    model.change(Edit(drop=pictures, put={label: moved}, shelf=model.contents.shelf))


def _find(
    contents: Contents, sources: Sequence[Source], within: Any = None
) -> dict[Label, list[Picture]]:
    """Support pictures by the path they came from, their ``id``, or their content."""
    labels = contents.classes if within is None else [Names(contents).existing(within)]
    index: dict[object, list[tuple[Label, Picture]]] = defaultdict(list)
    for label in labels:
        for picture in contents.classes[label].pictures:
            place = picture.path and os.path.abspath(picture.path)  # noqa: PTH100
            for key in (place, picture.id, picture.digest):
                index[key].append((label, picture))
    found: dict[Label, dict[Picture, None]] = defaultdict(dict)
    for position, source in enumerate(sources):
        matches, digest = [], digest_of(source)
        if path := path_of(source):
            matches = index.get(os.path.abspath(path)) or index.get(path, [])  # noqa: PTH100
        # A path that has held several pictures means the one that is there now.
        same = [each for each in matches if each[1].digest == digest]
        by_content = index.get(digest, []) if digest else []
        if not (matches := same or by_content or matches):
            raise ManywayError(
                f"{describe(source, position)}: not among the model's support pictures."
            )
        for label, picture in matches:
            found[label][picture] = None
    return {label: list(pictures) for label, pictures in found.items()}
