"""Labels travel in the query: in a path, browsers would rewrite one such as `..`."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, StrictBool

from manyway.fitting import editing
from manyway.server.routes.shared import (
    CHANGING,
    FINDING,
    UPLOADING,
    Current,
    Limit,
    Offset,
    Relabelling,
    TheModel,
)
from manyway.store.contents import Contents, Label

router = APIRouter(tags=["Classes"])

Named = Annotated[str, Query(description="The class.")]


class Support(BaseModel):
    id: str
    path: str | None


class Class(BaseModel):
    label: Label
    folders: list[str]
    images: int
    pictures: list[Support]


class Classes(BaseModel):
    total: int
    classes: list[Class]


class Renaming(Relabelling):
    merge: StrictBool = False


@router.get("/classes")
def list_classes(
    current: Current,
    search: Annotated[
        str, Query(max_length=1000, description="Words in a name or its folders.")
    ] = "",
    offset: Offset = 0,
    limit: Limit = 50,
) -> Classes:
    """Classes by name, each with its first picture. Exact matches come first."""
    found = current.search(search)
    shown = [_class(current.contents, each, 1) for each in found[offset:][:limit]]
    return Classes(total=len(found), classes=shown)


@router.get("/class", responses=FINDING)
def show_class(current: Current, label: Named) -> Class:
    """One class, with all its pictures."""
    return _class(current.contents, current.label(label))


@router.patch("/class", status_code=204, responses=FINDING | CHANGING | UPLOADING)
async def rename_class(served: TheModel, label: Named, new: Renaming) -> None:
    """Give a class another name. With `merge`, that may be another class's."""
    await served.change(
        lambda model, now: editing.rename(model, now.label(label), new.label, new.merge)
    )


@router.delete("/class", status_code=204, responses=FINDING | CHANGING)
async def remove_class(served: TheModel, label: Named) -> None:
    """Erase a class and its pictures. At least two classes must remain."""
    await served.change(lambda model, now: editing.remove(model, [now.label(label)]))


def _class(contents: Contents, label: Label, most: int | None = None) -> Class:
    enrolled = contents.classes[label]
    return Class(
        label=label,
        folders=list(enrolled.place),
        images=len(enrolled.pictures),
        pictures=[Support(id=p.id, path=p.path) for p in enrolled.pictures[:most]],
    )
