"""Routes for signing in, for one's own password and tokens, and for managing accounts."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from orebody.core.errors import InputError
from orebody.project.accounts.account import Account, Role
from orebody.project.accounts.store import (
    LOGIN_SECONDS,
    LONGEST_PASSWORD,
    TOKEN_DAYS,
    Accounts,
    Token,
)
from orebody.server.access import Admin, Everything, Viewer
from orebody.server.guard import Door

router = APIRouter(prefix="/api", tags=["accounts"])

Password = Annotated[str, Field(max_length=LONGEST_PASSWORD)]


class Login(BaseModel):
    name: str = Field(max_length=200)
    password: Password


class NewPassword(BaseModel):
    password: Password
    new_password: Password


class NewToken(BaseModel):
    password: Password = Field(description="So that a login or a token cannot prolong itself.")
    label: str = ""
    days: int = TOKEN_DAYS


class AccountChange(BaseModel):
    role: Role | None = None
    where: list[str] | None = Field(None, description='The row filter, such as ["country=UK"].')
    password: Password | None = None


class NewAccount(Login):
    role: Role = "viewer"
    where: list[str] = []


def _store(request: Request) -> Accounts:
    accounts: Accounts = request.app.state.bench.accounts
    return accounts


def _door(request: Request) -> Door:
    door: Door = request.app.state.door
    return door


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _own_name(desk: Viewer) -> str:
    if not desk.account.name:
        raise InputError("The start-up link is no account. Sign in with one.")
    return desk.account.name


OwnName = Annotated[str, Depends(_own_name)]


@router.post("/login", status_code=204)
def sign_in(login: Login, request: Request, response: Response) -> None:
    """Sets a cookie that lasts 12 hours. Programs use an API token instead."""
    secret = _store(request).sign_in(login.name, login.password, _address(request))
    _door(request).set_cookie(response, secret, LOGIN_SECONDS)


@router.post("/logout", status_code=204)
def sign_out(_: OwnName, request: Request, response: Response) -> None:
    """Ends the login or the token that this request carries."""
    _store(request).sign_out(_door(request).secret_of(request))
    _door(request).set_cookie(response, "", 0)


@router.put("/me/password", status_code=204)
def change_password(name: OwnName, change: NewPassword, request: Request) -> None:
    """Ends every login and token of yours."""
    _store(request).verify(name, change.password, _address(request))
    _store(request).change(name, password=change.new_password)


@router.get("/me/tokens")
def list_tokens(name: OwnName, request: Request) -> list[Token]:
    """Your API tokens, without their secrets."""
    return _store(request).tokens(name)


@router.post("/me/tokens", status_code=201)
def make_token(name: OwnName, asked: NewToken, request: Request) -> dict[str, str]:
    """A token that acts as you. It is shown this once."""
    _store(request).verify(name, asked.password, _address(request))
    return {"token": _store(request).new_token(name, asked.label, asked.days)}


@router.delete("/me/tokens/{id}", status_code=204)
def revoke_token(name: OwnName, id: str, request: Request) -> None:
    """Ends a token at once."""
    _store(request).revoke(name, id)


@router.get("/accounts")
def list_accounts(bench: Everything) -> list[Account]:
    """Each account, with its role and its row filter."""
    return bench.accounts.all()


@router.post("/accounts", status_code=201)
def add_account(bench: Everything, new: NewAccount) -> dict[str, Any]:
    """Adds one. `reach` says what its row filter opens."""
    account = bench.accounts.add(new.name, new.password, new.role, new.where)
    return asdict(account) | {"reach": bench.accounts.reach(account)}


@router.patch("/accounts/{name}")
def change_account(desk: Admin, name: str, change: AccountChange) -> dict[str, Any]:
    """Only what is given changes. A new password ends its logins and tokens."""
    accounts = desk.whole().accounts
    if change.role not in (None, "admin"):
        _require_another(desk, name)
    account = accounts.change(name, **change.model_dump())
    return asdict(account) | {"reach": accounts.reach(account) if change.where else []}


@router.delete("/accounts/{name}", status_code=204)
def remove_account(desk: Admin, name: str) -> None:
    """Its runs and dashboards stay."""
    _require_another(desk, name)
    desk.whole().accounts.remove(name)


def _require_another(desk: Admin, name: str) -> None:
    if desk.whole().accounts.get(name).name == desk.account.name:
        raise InputError("You cannot take away your own role. Ask another admin.")
