"""Telling whether a change removes something that must leave no trace."""

from collections import Counter
from collections.abc import Iterable

from manyway.store.contents import Contents, Enrolled


def erased(old: Contents, new: Contents) -> set[bytes] | None:
    """The digests of the pictures that left a class; None if nothing was removed."""
    before = {k: e for k, e in old.classes.items() if new.classes.get(k) is not e}
    after = {k: e for k, e in new.classes.items() if old.classes.get(k) is not e}
    gone = _tally(before.values()) - _tally(after.values())
    renamed = {frozenset(after[label].digests) for label in after.keys() - before}
    dissolved = any(before[k].digests not in renamed for k in before.keys() - after)
    return set(gone) if gone or dissolved or new.learners is not old.learners else None


def _tally(classes: Iterable[Enrolled]) -> Counter[bytes]:
    return Counter(one.digest for each in classes for one in each.pictures + each.field)
