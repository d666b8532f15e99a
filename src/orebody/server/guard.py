"""Who may ask: only someone with the token, at our own address, from our own pages."""

import secrets
from collections.abc import Collection

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orebody.core.fence import Fence

MOST_UPLOAD = 2 << 30  # bytes
MOST_BODY = 10 << 20
UPLOADS = "/api/files/"

_HEADERS = {
    "content-security-policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str, hosts: Collection[str], fence: Fence) -> None:
        self.app, self.token, self.hosts, self.fence = app, token.encode(), hosts, fence

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            if scope["type"] == "lifespan":
                await self.app(scope, receive, send)
            return
        request = Request(scope)
        most, taken = MOST_UPLOAD if scope["path"].startswith(UPLOADS) else MOST_BODY, 0

        async def limited() -> Message:
            nonlocal taken
            message = await receive()
            taken += len(message.get("body", b""))
            declared = request.headers.get("content-length", "")
            if max(taken, int(declared) if declared.isdecimal() else 0) > most:
                raise HTTPException(413, f"That is more than the limit of {most >> 20:,} MB.")
            return message

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault(
                    "cache-control", "no-store" if scope["path"].startswith("/api") else "no-cache"
                )
            await send(message)

        with self.fence.standing():
            await (self._interception(request) or self.app)(scope, limited, hardened)

    def _interception(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if host not in self.hosts:  # a page that has pointed its own name at this machine
            return JSONResponse({"error": "That is not this server's address."}, 403)
        # Another port of this machine is the same site to a browser, which would send the cookie.
        is_embedded = (
            request.headers.get("sec-fetch-site") in ("same-site", "cross-site")
            and request.scope["path"] != "/"
        )
        if origin not in (None, f"http://{host}") or is_embedded:
            return JSONResponse({"error": "Requests from other sites are refused."}, 403)

        cookie = f"orebody-{host.rpartition(':')[2]}"
        if request.scope["path"] == "/" and self._is_right(request.query_params.get("token")):
            response = RedirectResponse("/", 303)  # which keeps the token out of the history
            response.set_cookie(cookie, self.token.decode(), httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_right(bearer) or self._is_right(request.cookies.get(cookie)):
            return None
        message = "Open the link that orebody printed when it started. It holds the secret token."
        if request.scope["path"].startswith("/api"):
            return JSONResponse({"error": message}, 401, {"www-authenticate": "Bearer"})
        return PlainTextResponse(message, 401)

    def _is_right(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), self.token)
