"""Real database servers, started on loopback and stopped again."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pymysql
from adbc_driver_postgresql import dbapi

from tests.support import program

PASSWORD = "s3cret"


@contextmanager
def server(set_up, start, connect):
    """Yields the port of a new server and a connection to it. Neither program runs as root."""
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        quietly = {
            "cwd": folder,
            "user": user,
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
        }
        subprocess.run(set_up(folder), check=True, **quietly)
        with subprocess.Popen(start(folder, port), **quietly) as process:
            try:
                for _ in range(300):
                    try:
                        connection = connect(folder, port)
                        break
                    except (dbapi.Error, pymysql.MySQLError):
                        time.sleep(0.1)
                with connection:
                    yield port, connection
            finally:
                process.terminate()


@contextmanager
def postgres_server():
    """Yields its address and a connection to it."""
    initdb, binary = program("initdb", "postgresql"), program("postgres", "postgresql")
    url = f"postgresql://analyst:{PASSWORD}@127.0.0.1:{{}}/postgres"
    with server(
        lambda folder: [
            initdb,
            "-D",
            "data",
            "-U",
            "analyst",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--locale=C",
            "-N",
        ],
        lambda folder, port: [
            binary,
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-k",
            folder,
        ],
        lambda folder, port: dbapi.connect(url.format(port), autocommit=True),
    ) as (port, connection):
        yield url.format(port), connection
