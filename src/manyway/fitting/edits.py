"""A change to what is enrolled, as data, so it can be made again on a newer file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from manyway.errors import ManywayError
from manyway.fitting.placing import state_for
from manyway.store.contents import Classes, Contents, Enrolled, Label, Picture, Place
from manyway.store.shelf import Shelf

Pictures = Mapping[Label, Sequence[Picture]]


@dataclass(frozen=True, kw_only=True)
class Edit:
    """The parts are applied in this order. A class left with no picture is removed."""

    rename: Mapping[Label, Label] = field(default_factory=dict)
    remove: Sequence[Label] = ()
    drop: Pictures = field(default_factory=dict)
    # A picture that its class already has is passed over, unless it is also dropped.
    put: Pictures = field(default_factory=dict)
    places: Mapping[Label, Place] = field(default_factory=dict)
    # Takes the place of every class's field pictures.
    calibrate: Pictures | None = None
    # Has the thumbnails and features of the pictures that are put.
    shelf: Shelf = field(default_factory=Shelf)

    def __call__(self, contents: Contents) -> Contents:
        renamed = self._renamed(contents.classes)
        classes = dict(renamed)
        for label in self.remove:
            classes.pop(label, None)
        for label in {*self.drop, *self.put, *self.places}:
            classes[label] = self._edited(label, classes.get(label, Enrolled()))
        if self.calibrate is not None:
            for label, each in classes.items():
                classes[label] = replace(each, field=(*self.calibrate.get(label, ()),))
        classes = {k: classes[k] for k in sorted(classes) if classes[k].pictures}
        if classes == contents.classes:
            return contents
        if len(classes) < 2:
            raise ManywayError("that would leave fewer than two classes.")
        edited = replace(contents, classes=classes, shelf=self.shelf + contents.shelf)
        changes = contents.findings.changed_pictures + _differences(renamed, classes)
        return replace(
            edited,
            state=state_for(edited, contents, self.rename),
            findings=replace(contents.findings, changed_pictures=changes),
        )

    def _renamed(self, classes: Classes) -> Classes:
        staying = {k: each for k, each in classes.items() if k not in self.rename}
        for old, new in self.rename.items():
            if old not in classes:
                raise ManywayError(f"the model no longer has a class {old!r}.")
            if new in staying:
                raise ManywayError(f"the model already has a class {new!r}.")
            staying[new] = classes[old]
        return staying

    def _edited(self, label: Label, enrolled: Enrolled) -> Enrolled:
        dropped = {picture.digest for picture in self.drop.get(label, ())}
        kept = {p.digest: p for p in enrolled.pictures if p.digest not in dropped}
        for picture in self.put.get(label, ()):
            kept.setdefault(picture.digest, picture)
        place = self.places.get(label, enrolled.place)
        edited = replace(enrolled, place=place, pictures=tuple(kept.values()))
        return enrolled if edited == enrolled else edited


def _differences(old: Classes, new: Classes) -> int:
    """How many pictures have come to a class or left it."""
    nothing, count = Enrolled(), 0
    for label in old.keys() | new.keys():
        before, after = old.get(label, nothing), new.get(label, nothing)
        if before is not after:
            count += len(before.digests ^ after.digests)
    return count
