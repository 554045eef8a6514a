"""Pictures are named by id alone: ``editing`` would take other text for a path."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response, UploadFile
from pydantic import BaseModel

from manyway.errors import PictureError, strictly
from manyway.fitting import editing
from manyway.fitting.edits import Edit
from manyway.fitting.model import Model
from manyway.images.decode import decode, detail_for
from manyway.images.pictures import Content, read
from manyway.server.routes.shared import (
    CHANGING,
    FINDING,
    UPLOADING,
    Current,
    NewLabel,
    Relabelling,
    TheModel,
    Uploads,
)
from manyway.server.snapshot import Snapshot
from manyway.store.contents import Label, Picture
from manyway.store.shelf import THUMBNAIL

router = APIRouter(prefix="/pictures", tags=["Pictures"])

PictureId = Annotated[str, Path(alias="id", pattern="^[0-9a-f]{16}$")]
Within = Annotated[
    str | None,
    Query(alias="label", description="The class it leaves; by default all it is in."),
]


class Taught(BaseModel):
    """`new` is false if the class had it already; `also_in` lists other classes."""

    id: str
    label: Label
    new: bool
    also_in: list[Label]


@router.post("", responses=CHANGING | UPLOADING)
async def add_pictures(
    served: TheModel,
    label: Annotated[NewLabel, Query(description="The class, old or new.")],
    files: Uploads,
) -> list[Taught]:
    """Teach a class these pictures. If any cannot be read, none is added."""

    def add(model: Model, now: Snapshot) -> list[Taught]:
        target, pictures = now.names.fitting(label), list(map(_checked, files))
        with strictly(True):
            editing.add(model, [each.data for each in pictures], [target] * len(files))
        ids = [Picture(each.digest, None).id for each in pictures]
        return [
            Taught(
                id=each,
                label=target,
                new=target not in now.holders(each),
                also_in=[other for other in now.holders(each) if other != target],
            )
            for each in ids
        ]

    return await served.change(add)


@router.get(
    "/{id}",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}, **FINDING},
)
def show_thumbnail(current: Current, picture_id: PictureId) -> Response:
    """The small copy that the model keeps."""
    picture, *_ = current.picture(picture_id, None).values()
    thumbnail = current.contents.shelf[picture.digest, THUMBNAIL]
    return Response(thumbnail, media_type="image/jpeg")


@router.patch("/{id}", status_code=204, responses=FINDING | CHANGING | UPLOADING)
async def move_picture(
    served: TheModel, picture_id: PictureId, new: Relabelling, within: Within = None
) -> None:
    """Move a picture to another class, old or new."""

    def move(model: Model, now: Snapshot) -> None:
        found, target = now.picture(picture_id, within), now.names.fitting(new.label)
        drop = {label: [each] for label, each in found.items() if label != target}
        model.change(Edit(drop=drop, put={target: list(found.values())}))

    await served.change(move)


@router.delete("/{id}", status_code=204, responses=FINDING | CHANGING)
async def remove_picture(
    served: TheModel, picture_id: PictureId, within: Within = None
) -> None:
    """Erase a picture. A class goes with its last one."""

    def remove(model: Model, now: Snapshot) -> None:
        found = now.picture(picture_id, within)
        model.change(Edit(drop={label: [each] for label, each in found.items()}))

    await served.change(remove)


def _checked(upload: UploadFile) -> Content:
    """Decoded once beforehand, so that a fault can be given with the upload's name."""
    try:
        content = read(upload.file.read())
        decode(content.data, detail_for(0))
    except PictureError as error:
        raise PictureError(f"{upload.filename}: {error}") from error
    return content
