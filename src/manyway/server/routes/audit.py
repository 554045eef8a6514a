from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from manyway.fitting.audit import Duplicate, Need, Suspect
from manyway.fitting.outcomes import Confusion
from manyway.server.auditing import Auditor
from manyway.server.routes.shared import Current, Limit, Offset

router = APIRouter(prefix="/audit", tags=["Audit"])


class Rows[Row](BaseModel):
    total: int
    rows: list[Row]


class Audit(BaseModel):
    """`outdated` means that the model has changed since the audit began."""

    status: Literal["none", "running", "failed", "current", "outdated"]
    error: str | None
    mislabelled: Rows[Suspect]
    duplicates: Rows[Duplicate]
    confused: Rows[Confusion]
    needs_photos: Rows[Need]


@router.post("", status_code=202, response_class=Response)
async def start_audit(request: Request, current: Current) -> None:
    """Audit the model in the background, unless that is under way or done."""
    request.app.state.auditor.start(current)


@router.get("")
def show_audit(
    request: Request, current: Current, offset: Offset = 0, limit: Limit = 50
) -> Audit:
    """The last audit's lists, less the rows that have been dealt with."""
    auditor = request.app.state.auditor
    # Read first: findings that arrive in between must not pass for none.
    status = _status(auditor, current.revision)
    lists = {
        name: {"total": len(rows), "rows": rows[offset:][:limit]}
        for name, rows in vars(auditor.findings.still_open(current)).items()
        if name != "revision"
    }
    return Audit.model_validate({"status": status, "error": auditor.error, **lists})


def _status(auditor: Auditor, revision: str) -> str:
    if auditor.running:
        return "running"
    if auditor.error:
        return "failed"
    return {None: "none", revision: "current"}.get(
        auditor.findings.revision, "outdated"
    )
