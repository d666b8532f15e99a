"""The accounts of a project, in SQLite. No password and no token is stored, only their hashes."""

import hashlib
import json
import math
import re
import secrets
import sqlite3
import threading
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from orebody.core.errors import InputError, NotFoundError, SignInError, TooManyTriesError
from orebody.core.words import counted, listing, quoted
from orebody.project.accounts.account import ROLES, Account, Role
from orebody.project.accounts.reach import reach_of
from orebody.project.cubes import Cubes
from orebody.project.layout import FILE_NAME, ignore_warehouse
from orebody.table.conditions import parse_conditions

FORMAT_VERSION = 1
LOGIN_SECONDS = 12 * 3600
TOKEN_DAYS, MOST_TOKEN_DAYS, MOST_TOKENS = 90, 3650, 50
SHORTEST_PASSWORD, LONGEST_PASSWORD = 12, 1000
TRIES_SECONDS = 15 * 60
# Wrong passwords in that time. The first is low, yet lets no stranger shut a person out.
MOST_TRIES = {
    "name = :name AND address = :address": 5,
    "name = :name": 30,
    "address = :address": 50,
}

_NAME = re.compile(r"\w[\w.@+-]{0,99}")
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS account (
    name TEXT PRIMARY KEY, role TEXT NOT NULL, row_filter TEXT NOT NULL, password TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS token (
    digest TEXT PRIMARY KEY,
    name TEXT NOT NULL REFERENCES account ON DELETE CASCADE,
    label TEXT,  -- a login has none
    expires REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS try (name TEXT NOT NULL, address TEXT NOT NULL, at REAL NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_HASHER, _HASHING = PasswordHasher(), threading.Semaphore(2)  # a hash takes 64 MB
_ID_LENGTH = 12


@dataclass(frozen=True)
class Token:
    id: str
    label: str
    expires: datetime


class Accounts:
    """A change to an account holds from its next request."""

    def __init__(self, path: Path, cubes: Callable[[], Cubes]) -> None:
        self.path, self._cubes = path, cubes

    def reach(self, account: Account) -> list[str]:
        """What its row filter opens, in words. Raises if it cannot be meant."""
        return reach_of(account.where, self._cubes()) if account.where else []

    def all(self) -> list[Account]:
        return list(map(_account, self._rows("SELECT * FROM account ORDER BY name")))

    def has(self, name: str) -> bool:
        return bool(self._rows("SELECT 1 FROM account WHERE name = ?", _folded(name)))

    def get(self, name: str) -> Account:
        if found := self._rows("SELECT * FROM account WHERE name = ?", _folded(name)):
            return _account(found[0])
        raise NotFoundError(f"There is no account {quoted(name)}.")

    def add(
        self, name: str, password: str, role: Role = "viewer", where: str | Sequence[str] = ()
    ) -> Account:
        if not _NAME.fullmatch(_folded(name)):
            raise InputError("A name is up to 100 letters, digits and the signs . @ + - _")
        account, hashed = _sound(Account(_folded(name), role, _texts(where))), _hashed(password)
        self.reach(account)
        with self._changing() as database:
            values = account.name, role, json.dumps(account.where), hashed
            if not database.execute(
                "INSERT OR IGNORE INTO account VALUES (?, ?, ?, ?)", values
            ).rowcount:
                raise InputError(f"There is already an account {quoted(name)}.")
        return account

    def change(
        self,
        name: str,
        *,
        role: Role | None = None,
        where: str | Sequence[str] | None = None,
        password: str | None = None,
    ) -> Account:
        """Only what is given changes. A new password ends every login and token."""
        hashed = None if password is None else _hashed(password)
        self.reach(Account(name, where=_texts(where or ())))
        with self._changing() as database:
            old = self.get(name)
            new = _sound(
                Account(old.name, role or old.role, old.where if where is None else _texts(where))
            )
            database.execute(
                "UPDATE account SET role = ?, row_filter = ?, password = coalesce(?, password) "
                "WHERE name = ?",
                [new.role, json.dumps(new.where), hashed, new.name],
            )
            for table in ("token", "try") if hashed else ():
                database.execute(f"DELETE FROM {table} WHERE name = ?", [new.name])
        return new

    def remove(self, name: str) -> None:
        name = self.get(name).name
        with self._changing() as database:
            database.execute("DELETE FROM account WHERE name = ?", [name])

    def verify(self, name: str, password: str, address: str) -> str:
        """The hash that the password matches. A wrong name is treated like a wrong password."""
        attempt = {"name": _folded(name)[:200], "address": address, "at": time.time()}
        with self._changing() as database:  # counted first, so that tries side by side count too
            database.execute("DELETE FROM try WHERE at < ?", [time.time() - TRIES_SECONDS])
            for test, most in MOST_TRIES.items():
                query = f"SELECT count(*), min(at) FROM try WHERE {test}"
                count, first = database.execute(query, attempt).fetchone()
                if count >= most:
                    minutes = math.ceil((first + TRIES_SECONDS - time.time()) / 60)
                    raise TooManyTriesError(
                        f"Too many wrong passwords. Try again in {counted(minutes, 'minute')}."
                    )
            database.execute("INSERT INTO try VALUES (:name, :address, :at)", attempt)
        found = self._rows("SELECT password FROM account WHERE name = ?", attempt["name"])
        try:
            with _HASHING:
                _HASHER.verify(hashed := found[0][0] if found else _decoy(), _encoded(password))
        except VerifyMismatchError:
            raise SignInError("The name or the password is wrong.") from None
        with self._changing() as database:
            database.execute("DELETE FROM try WHERE name = :name AND address = :address", attempt)
        return str(hashed)

    def sign_in(self, name: str, password: str, address: str) -> str:
        """The secret of a new login."""
        hashed = self.verify(name, password, address)
        with self._changing() as database:
            if not self._rows("SELECT 1 FROM account WHERE password = ?", hashed):
                raise SignInError("The password has just been changed.")
            return _issued(database, _folded(name), None, LOGIN_SECONDS)

    def holder(self, secret: str) -> Account | None:
        """Whose login or token it is, unless it has expired."""
        found = self._rows(
            "SELECT account.* FROM account JOIN token USING (name) WHERE digest = ? AND expires > "
            "?",
            _digest(secret),
            time.time(),
        )
        return _account(found[0]) if found else None

    def sign_out(self, secret: str) -> None:
        with self._changing() as database:
            database.execute("DELETE FROM token WHERE digest = ?", [_digest(secret)])

    def new_token(self, name: str, label: str = "", days: int = TOKEN_DAYS) -> str:
        """A secret for programs, which acts as the account. It cannot be shown again."""
        if not 1 <= days <= MOST_TOKEN_DAYS:
            raise InputError(f"A token lasts from 1 to {MOST_TOKEN_DAYS:,} days.")
        if len(self.tokens(name)) >= MOST_TOKENS:
            raise InputError(f"An account may have {MOST_TOKENS} tokens. Revoke one.")
        with self._changing() as database:
            return _issued(database, _folded(name), _encoded(label).decode()[:100], days * 86_400)

    def tokens(self, name: str) -> list[Token]:
        found = self._rows(
            "SELECT digest, label, expires FROM token "
            "WHERE name = ? AND label IS NOT NULL AND expires > ? ORDER BY expires",
            self.get(name).name,
            time.time(),
        )
        return [
            Token(digest[:_ID_LENGTH], label, datetime.fromtimestamp(int(expires), UTC))
            for digest, label, expires in found
        ]

    def revoke(self, name: str, id: str) -> None:
        if id not in (each.id for each in self.tokens(name)):
            raise NotFoundError(f"{name} has no token {quoted(id)}.")
        with self._changing() as database:
            database.execute("DELETE FROM token WHERE digest LIKE ?", [f"{id}%"])

    def _rows(self, query: str, *values: object) -> list[Any]:
        if not self.path.exists():
            return []
        with self._connection() as (database, version):
            return database.execute(query, values).fetchall() if version else []

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        if not self.path.exists():  # closing the file would drop this process's locks on it
            home = self.path.parent.parent
            if not (home / FILE_NAME).is_file():
                raise InputError(f"There is no {FILE_NAME} in {home}. Name the project with -p.")
            self.path.parent.mkdir(exist_ok=True)
            ignore_warehouse(home)
            self.path.touch(mode=0o600)
        with self._connection() as (database, version), database:
            if not version:
                database.executescript(_TABLES)
            database.execute("PRAGMA foreign_keys = true")
            database.execute("BEGIN IMMEDIATE")
            yield database

    @contextmanager
    def _connection(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise InputError("The accounts are of a later format. Upgrade Orebody.")
                yield database, version
        except sqlite3.DatabaseError as error:
            raise InputError(f"Cannot use the accounts: {error}.") from error


def _account(row: Sequence[Any]) -> Account:
    return Account(row[0], row[1], tuple(json.loads(row[2])))


def _texts(where: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(map(str, parse_conditions(where)))


def _sound(account: Account) -> Account:
    if account.role not in ROLES:
        raise InputError(f"A role is {listing(ROLES, joiner='or')}.")
    if account.role == "admin" and account.where:
        raise InputError("An admin cannot have a row filter, since an admin could remove it.")
    return account


def _encoded(text: str) -> bytes:
    """The same however a keyboard composes its accents."""
    return unicodedata.normalize("NFKC", text).encode(errors="replace")


def _folded(name: str) -> str:
    return _encoded(name).decode().strip().casefold()


def _hashed(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD or len(set(password)) < 5:
        raise InputError(
            f"A password needs from {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters, five "
            "of them different. A few words make a good one."
        )
    with _HASHING:
        return _HASHER.hash(_encoded(password))


@cache
def _decoy() -> str:
    return _HASHER.hash(secrets.token_bytes())


def _digest(secret: str) -> str:
    return hashlib.sha256(_encoded(secret)).hexdigest()


def _issued(database: sqlite3.Connection, name: str, label: str | None, seconds: int) -> str:
    secret = secrets.token_urlsafe(32)
    database.execute("DELETE FROM token WHERE expires < ?", [time.time()])
    values = _digest(secret), name, label, time.time() + seconds
    database.execute("INSERT INTO token VALUES (?, ?, ?, ?)", values)
    return secret
