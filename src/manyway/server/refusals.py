"""Every refusal is one sentence, as ``{"detail": ...}``, under a fitting status."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.routing import compile_path

from manyway.errors import LearnerError, ManywayError, ModelFileError, PictureError
from manyway.images.labelled import printable
from manyway.server.snapshot import NotFoundError

_MEANINGS = {
    400: "The body or the Host header cannot be used.",
    401: "The token is missing or wrong.",
    403: "The request came from another website.",
    404: "There is no such class or picture.",
    408: "The upload stalled.",
    409: "The model cannot take this change.",
    413: "The request is too large.",
    422: "A parameter or a picture cannot be used.",
    503: "The queue is full, or the model cannot be read or saved.",
}
# The first that fits is used.
_STATUSES = {
    NotFoundError: 404,
    PictureError: 422,
    ModelFileError: 503,
    LearnerError: 503,
    ManywayError: 409,
}


class Refusal(BaseModel):
    detail: str


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {
        each: {"model": Refusal, "description": _MEANINGS[each]} for each in statuses
    }


def refusal(
    status: int, detail: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    return JSONResponse({"detail": printable(detail)}, status, headers)


async def _refuse_error(_: Request, error: ManywayError) -> JSONResponse:
    status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
    return refusal(status, str(error))


async def _refuse_invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    # FastAPI's own reply echoes the input, which need not be fit for JSON.
    first = error.errors()[0]
    return refusal(422, f"{' '.join(map(str, first['loc']))}: {first['msg']}.")


async def _refuse_method(request: Request, _: Exception) -> JSONResponse:
    # Starlette's own reply allows only the methods of the path's first route.
    paths, asked = request.app.openapi()["paths"], request.scope["path"]
    found = (paths[each] for each in paths if compile_path(each)[0].match(asked))
    allowed = ", ".join(next(found, ["get"])).upper()
    return refusal(405, f"this address takes {allowed}.", {"Allow": allowed})


HANDLERS: dict[Any, Any] = {
    405: _refuse_method,
    ManywayError: _refuse_error,
    RequestValidationError: _refuse_invalid,
}
