"""The application: its routes, its pages, and how errors are told."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from anyio import to_thread
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from orebody import __version__
from orebody.charts.export import vega_script
from orebody.core.errors import (
    ClosedError,
    ConflictError,
    InputError,
    NotFoundError,
    SignInError,
    TooManyTriesError,
)
from orebody.project.dashboards.markup import style_sheet
from orebody.project.workbench.bench import Bench
from orebody.server import (
    accounts,
    analyses,
    cubes,
    dashboard_edits,
    dashboards,
    data,
    decisions,
    models,
)
from orebody.server.guard import Door, Guard

_MOST_THREADS = 200
_STATUSES = (
    (TooManyTriesError, 429),
    (SignInError, 403),
    (ClosedError, 403),
    (NotFoundError, 404),
    (ConflictError, 409),
    (InputError, 400),
)
_ABOUT = (
    "Send an API token, or that of the start-up link, in the header Authorization: Bearer TOKEN. "
    'A refusal is {"error": "the cause and the way out"}.'
)


def create_app(bench: Bench, door: Door) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # Importing now spares the first page the wait, and its threads a race through one package.
        analyses.described_analyses()
        # Readers who wait for tiles hold a thread each, and must not keep others from one.
        to_thread.current_default_thread_limiter().total_tokens = _MOST_THREADS
        threading.Thread(target=vega_script).start()
        yield
        bench.runs.close()

    # FastAPI's own reference pages load scripts from the internet.
    app = FastAPI(
        title="Orebody",
        version=__version__,
        description=_ABOUT,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.state.bench, app.state.door = bench, door
    for module in (dashboards, dashboard_edits, cubes, analyses, models, decisions, data, accounts):
        app.include_router(module.router)

    @app.get("/vega.js", include_in_schema=False)
    def vega() -> Response:
        return Response(
            vega_script(),
            media_type="text/javascript",
            headers={"cache-control": "private, max-age=86400"},
        )

    @app.get("/dashboard.css", include_in_schema=False)
    def tile_styles() -> Response:
        return Response(style_sheet(), media_type="text/css")

    for kind in (InputError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _told)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    app.add_middleware(Guard, door=door, bench=bench)
    return app


def _told(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message, status = error.detail, error.status_code
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        message, status = f"In {'.'.join(map(str, first['loc']))}: {first['msg']}.", 422
    elif isinstance(error, InputError):
        message, status = (
            str(error),
            next(status for kind, status in _STATUSES if isinstance(error, kind)),
        )
    else:
        message, status = "That is a fault in Orebody. The terminal has the details.", 500
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status)
