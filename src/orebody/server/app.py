"""The application: its routes, its pages, and how errors are told."""

import threading
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from orebody import __version__
from orebody.charts.export import vega_script
from orebody.core.errors import InputError, NotFoundError
from orebody.project.workbench.bench import Bench
from orebody.server import analyses, cubes, data, models
from orebody.server.guard import Guard

_ABOUT = (
    "Send the token from the start-up link in the header Authorization: Bearer TOKEN. "
    'A refusal is {"error": "the cause and the way out"}.'
)


def create_app(bench: Bench, token: str, hosts: Collection[str]) -> FastAPI:
    """`hosts` are the values of the Host header that name this server."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # Importing now spares the first page the wait, and its threads a race through one package.
        analyses.list_analyses()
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
    app.state.bench = bench
    for module in (cubes, analyses, models, data):
        app.include_router(module.router)

    @app.get("/vega.js", include_in_schema=False)
    def vega() -> Response:
        return Response(
            vega_script(),
            media_type="text/javascript",
            headers={"cache-control": "private, max-age=86400"},
        )

    for kind in (InputError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _told)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    app.add_middleware(Guard, token=token, hosts=hosts, fence=bench.fence)
    return app


def _told(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message, status = error.detail, error.status_code
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        message, status = f"In {'.'.join(map(str, first['loc']))}: {first['msg']}.", 422
    elif isinstance(error, InputError):
        message, status = str(error), 404 if isinstance(error, NotFoundError) else 400
    else:
        message, status = "That is a fault in Orebody. The terminal has the details.", 500
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status)
