"""Starting the workbench on this machine."""

import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path

import uvicorn

from orebody.core.errors import InputError
from orebody.project.workbench.bench import Bench
from orebody.server.app import create_app

USUAL_PORT = 8737

_LOOPBACK = {"127.0.0.1": "127.0.0.1", "localhost": "127.0.0.1", "::1": "::1"}


class Workbench:
    """It has its port from the start, so its link works as soon as it is known."""

    def __init__(
        self, folder: str | os.PathLike[str], host: str = "127.0.0.1", port: int | None = None
    ) -> None:
        if host not in _LOOPBACK:
            raise InputError(
                "The workbench serves only this machine, so --host must be one of "
                f"{', '.join(_LOOPBACK)}."
            )
        if not Path(folder).expanduser().is_dir():
            raise InputError(
                f"There is no folder {folder}. Start a project with: orebody open DATA"
            )
        bench = Bench(folder)
        self._socket, self.token = _listening(_LOOPBACK[host], port), secrets.token_urlsafe(24)
        # Or each answer waits 40 ms for an acknowledgment. Connections inherit it.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port, name = self._socket.getsockname()[1], "[::1]" if host == "::1" else host
        self.address = f"http://{name}:{port}"
        hosts = {
            f"{each}:{port}".removesuffix(":80") for each in ("127.0.0.1", "localhost", "[::1]")
        }
        # An access log would hold the token.
        settings = uvicorn.Config(
            create_app(bench, self.token, hosts),
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(settings)

    @property
    def link(self) -> str:
        return f"{self.address}/?token={self.token}"

    def run(self) -> None:
        """Until Ctrl-C, or `stop` from another thread."""
        with self._socket, suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _listening(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except (OSError, OverflowError) as error:
        if port is None:
            return _listening(host, 0)
        raise InputError(
            f"Cannot listen on port {port}: {getattr(error, 'strerror', error)}. Choose another "
            "--port."
        ) from None
