import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

import orebody as ob
from orebody.cli.main import orebody
from orebody.core.errors import SignInError, TooManyTriesError
from tests.warehouse.shop import Shop

PASSWORD = "four plain café words"


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path).define()
    shop.put("sales.csv", "id,land,amount / 1,UK,1 / 2,FR,2").build()
    shop.accounts.add("Ana", PASSWORD, where="land=UK")
    return shop


@pytest.fixture
def wait(monkeypatch):
    def wait(seconds):
        later = time.time() + seconds
        monkeypatch.setattr(time, "time", lambda: later)

    return wait


def test_no_secret_is_stored(shop):
    secrets = [
        PASSWORD,
        shop.accounts.sign_in(" ANA", PASSWORD, ""),
        shop.accounts.new_token("ana"),
    ]
    stored = shop.accounts.path.read_bytes()
    assert b"$argon2id$" in stored
    assert not any(each.encode() in stored for each in secrets)
    assert shop.accounts.path.stat().st_mode & 0o077 == 0


def test_an_accent_may_be_composed_either_way(shop):
    login = shop.accounts.sign_in("ana", PASSWORD.replace("é", "e\u0301"), "")
    assert shop.accounts.holder(login).where == ("land=UK",)


def test_logins_and_tokens_expire(shop, wait):
    accounts = shop.accounts
    secrets = accounts.sign_in("ana", PASSWORD, ""), accounts.new_token("ana", days=2)
    for hours, expected in ((11.9, [True, True]), (0.2, [False, True]), (36, [False, False])):
        wait(hours * 3600)
        assert [bool(accounts.holder(each)) for each in secrets] == expected


@pytest.mark.parametrize("end", ["password", "removal"])
def test_what_ends_every_login_and_token(shop, end):
    accounts = shop.accounts
    secrets = accounts.sign_in("ana", PASSWORD, ""), accounts.new_token("ana")
    if end == "password":
        accounts.change("ana", password=PASSWORD + "!")
    else:
        accounts.remove("ana")
        accounts.add("ana", PASSWORD)
    assert list(map(accounts.holder, secrets)) == [None, None]


def attempt(shop, name, password, address):
    try:
        return bool(shop.accounts.sign_in(name, password, address))
    except SignInError as error:
        return type(error)


@pytest.mark.parametrize("name", ["ana", "nobody"])
def test_wrong_passwords_are_limited_even_side_by_side(shop, wait, name):
    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(lambda _: attempt(shop, name, "wrong", "here"), range(8)))
    assert (outcomes.count(SignInError), outcomes.count(TooManyTriesError)) == (5, 3)
    assert attempt(shop, name, PASSWORD, "here") is TooManyTriesError
    assert attempt(shop, "ana", PASSWORD, "elsewhere") is True
    wait(15 * 60 + 1)
    assert attempt(shop, "ana", PASSWORD, "here") is True


@pytest.mark.parametrize(("name", "address", "most"), [("ana", None, 30), (None, "here", 50)])
def test_spreading_the_tries_does_not_escape_the_limit(shop, name, address, most):
    with sqlite3.connect(shop.accounts.path) as database:
        tries = [(name or at, address or at, time.time()) for at in range(most - 1)]
        database.executemany("INSERT INTO try VALUES (?, ?, ?)", tries)
    outcomes = [attempt(shop, "ana", "wrong", "here") for _ in range(2)]
    assert outcomes == [SignInError, TooManyTriesError]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"name": "ANA"}, "already an account"),
        ({"name": "a b"}, "A name is"),
        ({"password": "short"}, "A password needs"),
        ({"password": "a" * 20}, "A password needs"),
        ({"role": "boss"}, "A role is"),
        ({"role": "admin", "where": "land=UK"}, "An admin cannot"),
        ({"where": "lnd=UK"}, "Did you mean 'land'"),
        ({"where": "land!=FRR"}, "No land is 'FRR'"),
        ({"where": "amount>lots"}, "not a value"),
        ({"where": "UK"}, "no comparison"),
    ],
)
def test_refusals(shop, settings, cause):
    with pytest.raises(ob.InputError, match=cause):
        shop.accounts.add(**{"name": "bo", "password": PASSWORD} | settings)
    assert [each.name for each in shop.accounts.all()] == ["ana"]


def test_the_commands(shop, command):
    words = ["account", "bo", "-p", str(shop.folder), "--role", "analyst", "--where", "land=FR"]
    added = CliRunner().invoke(orebody, words, input=PASSWORD + "\r\n").output
    assert "It sees the rows of sales where land=FR" in added
    assert shop.accounts.sign_in("bo", PASSWORD, "")
    command("account", "bo", "-p", shop.folder, "--role", "viewer")
    assert shop.accounts.get("bo").where == ("land=FR",)
    made = command.json("token", "bo", "-p", shop.folder, "--new", "nightly")
    assert shop.accounts.holder(made["metrics"]["token"]).name == "bo"
    command("token", "bo", "-p", shop.folder, "--revoke", made["tables"]["tokens"][0]["id"])
    assert shop.accounts.holder(made["metrics"]["token"]) is None
    command("account", "ana", "-p", shop.folder, "--remove")
    listed = command.json("account", "bo", "-p", shop.folder, "--all-rows")["tables"]["accounts"]
    assert listed == [{"name": "bo", "role": "viewer", "where": ""}]
