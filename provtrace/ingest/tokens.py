"""Adds named tokens to the store, and revokes them."""

from msgspec.structs import replace

from provtrace.errors import ProvtraceError
from provtrace.ingest.notes import read_note, revise_note
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import NamedToken, NamedTokens
from provtrace.schema.times import now
from provtrace.store import Store

_NONE = NamedTokens(Kind.TOKENS.uid())


def read_tokens(store: Store) -> tuple[NamedToken, ...]:
    """Every token that was ever made, oldest first."""
    return read_note(store, _NONE).tokens


def add_token(store: Store, token: NamedToken) -> None:
    def edit(note: NamedTokens) -> NamedTokens:
        if token in note.tokens:  # the store has repeated a transaction that did commit
            return note
        if token.name in _valid_names(note):
            raise ProvtraceError(
                f"There is a token named {token.name!r} already. Choose another name, or revoke it first."
            )
        return replace(note, tokens=(*note.tokens, token))

    revise_note(store, _NONE, edit)


def revoke_token(store: Store, name: str) -> None:
    """The token stays in the list, so that revoking the last one does not open the server."""
    time = now()

    def revoked(token: NamedToken) -> NamedToken:
        return replace(token, revoked=time) if token.name == name and token.revoked is None else token

    def edit(note: NamedTokens) -> NamedTokens:
        if all(token.name != name for token in note.tokens):
            raise ProvtraceError(f"There is no token named {name!r:.100}. See: provtrace token list")
        return replace(note, tokens=tuple(map(revoked, note.tokens)))

    revise_note(store, _NONE, edit)


def _valid_names(note: NamedTokens) -> set[str]:
    return {token.name for token in note.tokens if token.revoked is None}
