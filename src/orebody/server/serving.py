"""Starting the workbench: for its owner on this machine, or shared with those who have accounts."""

import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn

from orebody.core.errors import InputError
from orebody.core.words import quoted
from orebody.project.project import Project
from orebody.project.workbench.bench import Bench
from orebody.server.app import create_app
from orebody.server.guard import Door

USUAL_PORT = 8737

_LOOPBACK = {"127.0.0.1": "127.0.0.1", "localhost": "127.0.0.1", "::1": "::1"}


class Workbench:
    """It has its port from the start, so its link works as soon as it is known.

    On any host but loopback, or with the `url` of a proxy, it is shared and has no token.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        host: str = "127.0.0.1",
        port: int | None = None,
        url: str | None = None,
    ) -> None:
        if not Path(folder).expanduser().is_dir():
            raise InputError(
                f"There is no folder {folder}. Start a project with: orebody open DATA"
            )
        bench, self.url = Bench(Project(folder)), None if url is None else _origin(url)
        is_shared = host not in _LOOPBACK or url is not None
        if is_shared and not bench.accounts.all():
            raise InputError(
                "To serve beyond this machine's loopback, the project needs accounts. Make the "
                f"first with: orebody account NAME --role admin -p {folder}"
            )
        # Those who share it know its port, so it takes no other.
        self._socket = _listening(
            _LOOPBACK.get(host, host), USUAL_PORT if is_shared and port is None else port
        )
        # Or each answer waits 40 ms for an acknowledgment. Connections inherit it.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = int(self._socket.getsockname()[1])
        name = socket.gethostname() if host in ("0.0.0.0", "::", "") else host
        self.address = f"http://{f'[{name}]' if ':' in name else name}:{port}"
        self.token = None if is_shared else secrets.token_urlsafe(24)
        self.is_in_the_clear = is_shared and not (self.url or "").startswith("https:")
        hosts = {
            f"{each}:{port}".removesuffix(":80") for each in ("127.0.0.1", "localhost", "[::1]")
        }
        # An access log would hold the token.
        settings = uvicorn.Config(
            create_app(bench, Door(port, self.token, () if is_shared else hosts, self.url)),
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=url is not None,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(settings)

    @property
    def link(self) -> str:
        return (
            f"{self.address}/?token={self.token}" if self.token else f"{self.url or self.address}/"
        )

    def run(self) -> None:
        """Until Ctrl-C, or `stop` from another thread."""
        with self._socket, suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _origin(url: str) -> str:
    """As a browser sends it."""
    with suppress(ValueError):
        parts = urlsplit(url.strip().lower())
        usual = {"http": ":80", "https": ":443"}.get(parts.scheme)
        is_bare = not (parts.path.strip("/") or parts.query or parts.username or parts.port == 0)
        if usual and parts.hostname and is_bare:
            return f"{parts.scheme}://{parts.netloc.removesuffix(usual).encode('idna').decode()}"
    raise InputError(
        f"--url cannot be {quoted(url)}. Give an address with no path, such as "
        "https://bi.example.com."
    )


def _listening(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        if port is None:
            return _listening(host, 0)
        raise InputError(
            f"Cannot listen on port {port} of {host}: {getattr(error, 'strerror', error)}. Choose "
            "another --port or --host."
        ) from None
