from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

from manyway.fitting.summary import summarise
from manyway.images.labelled import printable
from manyway.server.routes.shared import Current, TheModel

router = APIRouter(tags=["Status"])
# Outside the API, so that a monitor needs no token.
public = APIRouter(tags=["Status"])


class Health(BaseModel):
    """`stale` means that the file cannot be read, and an older model is answering."""

    status: Literal["ok", "stale"]


class Traffic(BaseModel):
    pictures: int
    batches: int


class Overview(BaseModel):
    """`summary` is what `manyway info --json` prints; `trouble` is why it is stale."""

    name: str
    revision: str
    trouble: str | None
    classified: Traffic
    summary: dict[str, Any]


@public.get("/health")
async def check_health(served: TheModel) -> Health:
    """Answers whenever pictures can be classified."""
    await served.current()
    return Health(status="stale" if served.trouble else "ok")


@router.get("/model")
def describe_model(request: Request, served: TheModel, current: Current) -> Overview:
    """What the model holds. Its `revision` differs after every change."""
    batcher = request.app.state.batcher
    return Overview(
        name=printable(served.name),
        revision=current.revision,
        trouble=served.trouble and printable(served.trouble),
        classified=Traffic(pictures=batcher.pictures, batches=batcher.batches),
        summary=summarise(current.contents),
    )
