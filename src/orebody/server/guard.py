"""Who is asking: someone with a token or a login, at our own address, from our own pages."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orebody.project.accounts.account import OWNER
from orebody.project.workbench.bench import Bench

MOST_UPLOAD = 2 << 30  # bytes
MOST_BODY = 10 << 20
MOST_FROM_A_STRANGER = 16 << 10
UPLOADS, LOGIN = "/api/files/", "/api/login"

_HEADERS = {
    "content-security-policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


@dataclass(frozen=True)
class Door:
    """How a server is reached. A shared one has no token, and answers to any host name."""

    port: int
    token: str | None = None
    hosts: Collection[str] = ()
    url: str | None = None  # where a proxy serves it

    @property
    def cookie(self) -> str:
        return f"orebody-{self.port}"

    def set_cookie(self, response: Response, secret: str, seconds: int | None = None) -> None:
        is_encrypted = (self.url or "").startswith("https:")
        response.set_cookie(
            self.cookie, secret, seconds, secure=is_encrypted, httponly=True, samesite="lax"
        )

    def is_token(self, given: str | None) -> bool:
        return self.token is not None and secrets.compare_digest(
            (given or "").encode(errors="replace"), self.token.encode()
        )

    def secret_of(self, request: Request) -> str:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        return bearer if scheme.lower() == "bearer" else request.cookies.get(self.cookie, "")


class Guard:
    def __init__(self, app: ASGIApp, door: Door, bench: Bench) -> None:
        self.app, self.door, self.bench = app, door, bench

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            if scope["type"] == "lifespan":
                await self.app(scope, receive, send)
            return
        request, path, taken = Request(scope), scope["path"], 0
        most = MOST_FROM_A_STRANGER if path == LOGIN else MOST_BODY
        most = MOST_UPLOAD if path.startswith(UPLOADS) else most

        async def limited() -> Message:
            nonlocal taken
            message = await receive()
            taken += len(message.get("body", b""))
            declared = request.headers.get("content-length", "")
            if max(taken, int(declared) if declared.isdecimal() else 0) > most:
                size = f"{most >> 20:,} MB" if most >> 20 else f"{most >> 10} KB"
                raise HTTPException(413, f"That is more than the limit of {size}.")
            return message

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault(
                    "cache-control", "no-store" if path.startswith("/api/") else "no-cache"
                )
            await send(message)

        with self.bench.fence.standing():
            interception = self._if_foreign(request) or self._if_unknown(request)
            await (interception or self.app)(scope, limited, hardened)

    def _if_foreign(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if self.door.hosts and host not in self.door.hosts:
            # A page has pointed its own name at this machine.
            return JSONResponse({"error": "That is not this server's address."}, 403)
        # Another port of this machine is the same site to a browser, which would send the cookie.
        is_embedded = (
            request.headers.get("sec-fetch-site") in ("same-site", "cross-site")
            and request.scope["path"] != "/"
        )
        if origin not in (None, self.door.url or f"http://{host}") or is_embedded:
            message = "Requests from other sites are refused. Behind a proxy, serve with --url."
            return JSONResponse({"error": message}, 403)
        return None

    def _if_unknown(self, request: Request) -> Response | None:
        door, accounts, path = self.door, self.bench.accounts, request.scope["path"]
        if path == "/" and door.is_token(token := request.query_params.get("token", "")):
            response = RedirectResponse("/", 303)  # which keeps the token out of the history
            door.set_cookie(response, token)
            return response
        secret = door.secret_of(request)
        if account := OWNER if door.is_token(secret) else accounts.holder(secret):
            request.state.account = account
            return None
        can_sign_in = door.token is None or bool(accounts.all())
        if can_sign_in and (path == LOGIN or not path.startswith("/api/")):
            return None  # the pages themselves hold no data
        message = (
            "Sign in, or send an API token that has not expired."
            if can_sign_in
            else "Open the link that orebody printed when it started. It holds the secret token."
        )
        if path.startswith("/api/"):
            refusal = {"error": message, "can_sign_in": can_sign_in}
            return JSONResponse(refusal, 401, {"www-authenticate": "Bearer"})
        return PlainTextResponse(message, 401)
