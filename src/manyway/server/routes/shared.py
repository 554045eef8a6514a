"""Parameters that several routes take."""

from typing import Annotated

from fastapi import Depends, File, Query, Request, UploadFile
from pydantic import BaseModel, StringConstraints

from manyway.server.refusals import documented
from manyway.server.served import Served
from manyway.server.snapshot import Snapshot


async def _served(request: Request) -> Served:
    return request.app.state.served


TheModel = Annotated[Served, Depends(_served)]


async def _current(served: TheModel) -> Snapshot:
    return await served.current()


Current = Annotated[Snapshot, Depends(_current)]
Uploads = Annotated[list[UploadFile], File(min_length=1, description="Pictures.")]
Offset = Annotated[int, Query(ge=0, description="Rows to skip.")]
Limit = Annotated[int, Query(ge=0, le=1000, description="The most rows to give.")]
# Labels are kept in one array, as wide as the longest.
NewLabel = Annotated[str, StringConstraints(min_length=1, max_length=1000)]

UPLOADING = documented(408, 413)
FINDING = documented(404)
CHANGING = documented(409)


class Relabelling(BaseModel):
    label: NewLabel
