"""Named tokens and their roles, on a running server."""

import httpx
import pytest

from provtrace.api.guard import Guard
from provtrace.errors import ProvtraceError
from provtrace.library.tokens import Tokens
from provtrace.schema.masking import mask
from provtrace.settings import Settings
from tests.servers import free_port
from tests.test_http import ANYTHING, event


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def statuses(api, headers):
    """Of three ways to read, and one to send."""
    reads = {api.get(path, headers=headers).status_code for path in (ANYTHING, "/metrics", "/")}
    return *reads, api.post("/api/v1/lineage", json=event("r"), headers=headers).status_code


def test_each_role_allows_its_own_and_revoking_the_last_token_opens_nothing(provtrace, sqlite):
    api, tokens = provtrace.serve("api"), Tokens(sqlite)
    assert statuses(api, {}) == statuses(api, bearer("whatever")) == (200, 201)
    assert statuses(api, {"Origin": "https://elsewhere.example"}) == (200, 403)
    roles = {"r": ["read"], "s": ["send"], "rs": ["read", "send"], "c": ["curate"]}
    secrets = {name: tokens.add(name, each) for name, each in roles.items()}
    assert {name: statuses(api, bearer(secret)) for name, secret in secrets.items()} == {
        "r": (200, 403),
        "s": (403, 201),
        "rs": (200, 201),
        "c": (200, 201),
    }
    (error,) = api.get(ANYTHING, headers=bearer(secrets["s"])).json()["errors"]
    assert "The token 's' lacks it" in error["message"]
    for name in secrets:
        tokens.revoke(name)
    for headers in ({}, bearer("whatever"), {"Authorization": b"Bearer \xff"}, bearer(secrets["c"])):
        assert statuses(api, headers) == (401, 401)
    assert "revoked" in api.get(ANYTHING, headers=bearer(secrets["c"])).text


def test_a_cookie_only_reads_and_ends_with_its_token(provtrace, sqlite):
    tokens = Tokens(sqlite)
    curator, sender = tokens.add("ann", ["curate"]), tokens.add("jobs", ["send"])
    api = provtrace.serve("api")
    assert [api.post("/sign-in", data={"token": t}).status_code for t in ("", "x", sender)] == [401, 401, 403]
    cookie = api.post("/sign-in", data={"token": curator}).cookies["provtrace"]
    assert statuses(api, {}) == (200, 403)
    assert statuses(api, bearer(cookie)) == (401, 401)
    stolen = {"Cookie": f"provtrace={tokens.all()[0].digest}"}
    assert httpx.get(api.url + ANYTHING, headers=stolen, trust_env=False).status_code == 401
    tokens.revoke("ann")
    assert statuses(api, {}) == (401, 401)


@pytest.mark.parametrize(
    ("settings", "anonymous", "shared"),
    [
        ({"allow_anonymous": True}, (200, 201), (200, 201)),
        ({"allow_anonymous": True, "token": "s3cret"}, (401, 401), (200, 201)),
    ],
)
def test_named_tokens_beside_the_settings(provtrace, sqlite, settings, anonymous, shared):
    reader = Tokens(sqlite).add("bob", ["read"])
    provtrace.set(**settings)
    api = provtrace.serve("api")
    assert (statuses(api, {}), statuses(api, bearer("s3cret"))) == (anonymous, shared)
    assert statuses(api, bearer(reader)) == (200, 403)
    assert statuses(api, bearer(reader[:-1])) == (401, 401)


def test_a_named_token_in_the_servers_environment_gains_nothing(provtrace, sqlite):
    provtrace.set(token=(sender := Tokens(sqlite).add("jobs", ["send"])))
    assert statuses(provtrace.serve("api"), bearer(sender)) == (403, 201)


def test_the_commands_and_what_a_dump_and_the_store_hold(provtrace, tmp_path):
    assert "no store" in provtrace("token", "list", status=1).stderr
    secret = provtrace("token", "add", "ann", "--role", "send", "--role", "read").stdout.strip()
    assert "already" in provtrace("token", "add", "ann", "--role", "read", status=1).stderr
    assert "no name" in provtrace("token", "add", "a b", "--role", "read", status=2).stderr
    assert "no token named" in provtrace("token", "revoke", "bob", status=1).stderr
    assert "--store" in provtrace("token", "--server", "http://127.0.0.1:1", status=2).stderr
    provtrace("token", "revoke", "ann")
    provtrace("token", "add", "ann", "--role", "curate")
    listed = [(t["name"], t["roles"], bool(t["revoked"])) for t in provtrace.json("token", "list")]
    assert listed == [("ann", ["read", "send"], True), ("ann", ["curate"], False)]
    assert not any(secret[-40:].encode() in file.read_bytes() for file in tmp_path.glob("home/*.db*"))
    assert mask(f"curl -d {secret} provtrace_token_file", ()) == "curl -d *** provtrace_token_file"

    provtrace("emit", "s.p", "-o", "x")
    provtrace("export", "-o", "dump.jsonl")
    provtrace.set(store=tmp_path / "restored.db", require_token=True)
    provtrace("import", "dump.jsonl")
    assert "token add" in provtrace("api", "--port", 0, status=2).stderr


def test_every_store_keeps_tokens_and_lets_a_server_start_on_another_address(store):
    tokens = Tokens(store)
    tokens.add("ann", ["read"])
    with pytest.raises(ProvtraceError, match="already"):
        tokens.add("ann", ["send"])
    tokens.revoke("ann")
    assert [token.revoked is None for token in tokens.all()] == [False]
    Guard(tokens, Settings(host="node17"))


def test_nobody_is_admitted_while_the_store_is_away(provtrace):
    provtrace.set(store=f"dgraph://127.0.0.1:{free_port()}")
    api = provtrace.start("api", "--port", "0").wait_for("serving")
    assert statuses(api, {}) == statuses(api, bearer("provtrace_token_0")) == (503, 503)
