from typing import Annotated

from fastapi import APIRouter, Query, Request, UploadFile
from pydantic import BaseModel

from manyway.errors import PictureError
from manyway.fitting.answers import Identification, Question
from manyway.fitting.evidence import Evidence
from manyway.rates import COVERAGE, FALSE_REJECT
from manyway.server.routes.shared import UPLOADING, Uploads
from manyway.store.contents import Label

router = APIRouter(tags=["Predictions"])


class Guess(BaseModel):
    label: Label
    probability: float


class Answer(BaseModel):
    """A row of `manyway predict --format jsonl`; `path` is the upload's name."""

    path: str | None
    label: Label | None
    probability: float | None
    known: bool
    top: list[Guess]
    error: str | None
    familiarity: float | None
    shortlist: list[Label]
    coarse: str | None
    evidence: list[Evidence]


@router.post("/predict", responses=UPLOADING)
async def classify_pictures(
    request: Request,
    files: Uploads,
    top: Annotated[int, Query(ge=1, le=100, description="Classes to list.")] = 5,
    evidence: Annotated[
        int, Query(ge=0, le=50, description="Nearest support pictures to name.")
    ] = 0,
    false_reject: Annotated[
        float,
        Query(ge=0, lt=1, description="The share of known pictures to call unknown."),
    ] = FALSE_REJECT,
    coverage: Annotated[
        float,
        Query(gt=0, lt=1, description="The share of shortlists that should be right."),
    ] = COVERAGE,
) -> list[Answer]:
    """One answer a picture, in order.

    A picture that cannot be read has an `error`. If none can be, the status is 422.
    """
    question = Question(
        top=top, evidence=evidence, false_reject=false_reject, coverage=coverage
    )
    found = await request.app.state.batcher.answer([f.file for f in files], question)
    if all(each.error for each in found):
        raise PictureError(f"{files[0].filename}: {found[0].error}")
    return list(map(_answer, found, files, strict=True))


def _answer(found: Identification, upload: UploadFile) -> Answer:
    top = [Guess(label=label, probability=chance) for label, chance in found.top]
    fields = {name: getattr(found, name) for name in Answer.model_fields}
    return Answer.model_validate(fields | {"path": upload.filename, "top": top})
