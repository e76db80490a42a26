"""Makes, lists and revokes named tokens, and tells whose a secret is.

A secret gives a cookie by a keyed hash, and the store keeps a hash of that. So a cookie does not reveal its
token, and the store reveals neither.
"""

import hashlib
import hmac
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from provtrace.disk import database_file
from provtrace.errors import ProvtraceError, UsageError
from provtrace.ingest.tokens import add_token, read_tokens, revoke_token
from provtrace.library.backend import Notify
from provtrace.library.migration import open_upgraded
from provtrace.schema.access import ROLES, TOKEN_PREFIX, Role
from provtrace.schema.nodes import NamedToken
from provtrace.schema.times import now
from provtrace.settings import Settings, without_password
from provtrace.store import Store


class Tokens:
    """The named tokens of one store. Each call reads the store, so a change takes effect at once."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, name: str, roles: Iterable[Role]) -> str:
        """Make a token, and return its secret, which cannot be shown again."""
        if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
            raise UsageError(
                f"{name!r:.100} is no name for a token. Use up to 64 letters, digits and . _ - @"
            )
        if not (chosen := set(roles)) or not chosen <= ROLES:
            raise UsageError("A token needs one or more of the roles read, send and curate.")
        secret = TOKEN_PREFIX + secrets.token_hex(20)
        add_token(self._store, NamedToken(name, tuple(sorted(chosen)), _digest(cookie_for(secret)), now()))
        return secret

    def all(self) -> tuple[NamedToken, ...]:
        """Every token that was ever made, revoked or not, oldest first."""
        return read_tokens(self._store)

    def revoke(self, name: str) -> None:
        revoke_token(self._store, name)

    def with_cookie(self, cookie: str) -> NamedToken | None:
        """The token, revoked or not, whose secret gives this cookie."""
        digest = _digest(cookie)
        return next((token for token in self.all() if hmac.compare_digest(token.digest, digest)), None)


@contextmanager
def open_tokens(settings: Settings, notify: Notify, *, create: bool = False) -> Iterator[Tokens]:
    """The tokens of the store in the settings. No token can make another, so a server will not do."""
    if settings.server:
        raise UsageError(
            f"Tokens are managed in the store, and not through the server {without_password(settings.server)}. "
            "Run this where the server runs, and pass its store as --store."
        )
    if not create and (file := database_file(settings.store_address)) and not os.path.exists(file):
        raise ProvtraceError(f"There is no store at {file}, and so no token. Pass the server's as --store.")
    with closing(open_upgraded(settings, notify)) as store:
        yield Tokens(store)


def cookie_for(secret: str) -> str:
    """What a browser keeps in place of the token."""
    return hmac.new(secret.encode(errors="surrogateescape"), b"explorer", "sha256").hexdigest()


def _digest(cookie: str) -> str:
    """A secret has 160 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(cookie.encode()).hexdigest()
