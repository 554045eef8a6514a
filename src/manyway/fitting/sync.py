"""Making a model match a collection that has changed."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath

from manyway.errors import ManywayError, PictureError, leave_out
from manyway.fitting.editing import embed_new
from manyway.fitting.edits import Edit
from manyway.fitting.enrolment import picture_of
from manyway.fitting.labels import Names
from manyway.fitting.model import Model
from manyway.images.labelled import Labelled
from manyway.images.pictures import read
from manyway.progress import track
from manyway.store.contents import Contents, Label, Picture, Place

Entry = tuple[Label, Picture]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What a sync does. Labels are as they will be after ``renamed``."""

    renamed: dict[Label, Label]
    new_classes: list[Label]
    removed_classes: list[Label]
    added: list[Entry]
    # Each with the class that it leaves.
    moved: list[tuple[Label, Entry]]
    removed: list[Entry]
    # The same pictures in the same classes, at other paths.
    refiled: list[Entry]
    places: dict[Label, Place]

    @property
    def removes(self) -> bool:
        return bool(self.removed or self.removed_classes)

    def __bool__(self) -> bool:
        return any(vars(self).values())


def plan_sync(contents: Contents, found: Labelled) -> Plan:
    if found.closed:
        raise ManywayError(
            f"{found.closed[0]}: cannot be listed, so nothing is synced."
        )
    names = Names(contents)
    labels = {name: names.fitting(name) for name in found.taxonomy}
    wanted, unread = _survey(found.paths, [labels[name] for name in found.labels])
    renamed = _renames(contents, wanted, set(labels.values()))
    classes = {renamed.get(k, k): each for k, each in contents.classes.items()}
    have = {(k, p.digest): p for k, each in classes.items() for p in each.pictures}
    coming = [(key[0], picture) for key, picture in wanted.items() if key not in have]
    going = [(key[0], picture) for key, picture in have.items() if key not in wanted]
    going = _sparing(going, unread)
    leaving = {picture.digest: label for label, picture in going}
    arriving = {picture.digest for _, picture in coming}
    lost = Counter(label for label, _ in going)
    staying = {label for label, _ in wanted}
    places = {labels[name]: place for name, place in found.taxonomy.items()}
    return Plan(
        renamed=renamed,
        new_classes=sorted(staying - classes.keys()),
        removed_classes=[
            label
            for label, each in classes.items()
            if label not in staying and lost[label] == len(each.pictures)
        ],
        added=[entry for entry in coming if entry[1].digest not in leaving],
        moved=[(leaving[e[1].digest], e) for e in coming if e[1].digest in leaving],
        removed=[
            (label, picture)
            for label, picture in going
            if picture.digest not in arriving or leaving[picture.digest] != label
        ],
        refiled=[
            (key[0], picture)
            for key, picture in wanted.items()
            if have.get(key, picture) != picture
        ],
        places={
            label: places[label]
            for label in staying
            # A table has no folders, and must not wipe those that are known.
            if any(places.values())
            and (label not in classes or classes[label].place != places[label])
        },
    )


def carry_out(model: Model, plan: Plan, paths: Iterable[Path]) -> None:
    """``paths`` are those that the plan was made from."""
    real = {picture_of(path, b"").path: path for path in paths}
    sources = [real[picture.path] for _, picture in plan.added]
    labels = [label for label, _ in plan.added]
    put, shelf, failed = embed_new(model, sources, labels, none_is_error=False)
    removed = _sparing(plan.removed, [(labels[row], sources[row]) for row in failed])
    departed = [(old, picture) for old, (_, picture) in plan.moved]
    arrived = [entry for _, entry in plan.moved]
    embedded = [(label, picture) for label in put for picture in put[label]]
    edit = Edit(
        rename=plan.renamed,
        drop=_by_class(removed + departed + plan.refiled),
        put=_by_class(plan.refiled + arrived + embedded),
        places=plan.places,
        shelf=shelf + model.contents.shelf,
    )
    model.change(edit)


def _survey(
    paths: list[Path], labels: list[Label]
) -> tuple[dict[tuple[Label, bytes], Picture], list[tuple[Label, Path]]]:
    wanted: dict[tuple[Label, bytes], Picture] = {}
    unread = []
    for path, label in zip(track(paths, "Comparing", len(paths)), labels, strict=True):
        try:
            digest = read(path).digest
        except PictureError as error:
            leave_out(f"{path}: {error}")
            unread.append((label, path))
        else:
            wanted.setdefault((label, digest), picture_of(path, digest))
    return wanted, unread


def _renames(
    contents: Contents, wanted: Iterable[tuple[Label, bytes]], listed: set[Label]
) -> dict[Label, Label]:
    """Classes that have gone, most of whose pictures are now in one new class."""
    homes = {digest: k for k, digest in wanted if k not in contents.classes}
    renamed: dict[Label, Label] = {}
    for label, each in contents.classes.items():
        if label not in listed:
            votes = Counter(homes[one] for one in each.digests if one in homes)
            for new, count in votes.most_common(1):
                if 2 * count > len(each.pictures):
                    renamed.setdefault(new, label)
    return {old: new for new, old in renamed.items()}


def _sparing(going: list[Entry], unread: list[tuple[Label, Path]]) -> list[Entry]:
    """A file that is there but cannot be read is no reason to forget its picture."""
    names = {(label, path.name) for label, path in unread}
    return [e for e in going if (e[0], PurePath(e[1].path or "").name) not in names]


def _by_class(entries: Iterable[Entry]) -> dict[Label, list[Picture]]:
    classes = defaultdict(list)
    for label, picture in entries:
        classes[label].append(picture)
    return dict(classes)
