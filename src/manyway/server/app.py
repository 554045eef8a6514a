"""The routes, the page and the middleware, put together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from manyway.server.auditing import Auditor
from manyway.server.batching import Batcher
from manyway.server.guard import Guard
from manyway.server.limits import Limits
from manyway.server.refusals import HANDLERS, documented
from manyway.server.routes import audit, classes, pictures, predictions, status
from manyway.server.served import Served

_PAGE = Path(__file__).with_name("page")


def create_app(
    served: Served, *, token: str | None, megabytes: float, queue: int
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        upkeep = asyncio.create_task(served.keep_up())
        yield
        upkeep.cancel()
        await asyncio.wait([upkeep])

    app = FastAPI(
        title="manyway",
        version=version("manyway"),
        # FastAPI's own pages load their scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        responses=documented(400),
        exception_handlers=HANDLERS,
        lifespan=lifespan,
    )
    app.state.served = served
    app.state.batcher, app.state.auditor = Batcher(served), Auditor()
    app.add_middleware(Limits, megabytes=megabytes, queue=queue)
    app.add_middleware(Guard, token=token)

    api = APIRouter(
        prefix="/api",
        responses=documented(401, 403, 422, 503),
        # This only tells the schema of the token, which the guard has checked.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],
    )
    for routes in (predictions, classes, pictures, audit, status):
        api.include_router(routes.router)
    app.include_router(api)
    app.include_router(status.public)
    app.add_route("/", lambda _: FileResponse(_PAGE / "index.html"))
    app.add_route("/docs", lambda _: FileResponse(_PAGE / "docs.html"))
    app.mount("/page", StaticFiles(directory=_PAGE))
    return app
