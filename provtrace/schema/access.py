"""Who is asking, and what they may do."""

from typing import Literal, NamedTuple, get_args

from provtrace.errors import Forbidden

Role = Literal["read", "send", "curate"]
ROLES: frozenset[Role] = frozenset(get_args(Role))

TOKEN_PREFIX = "provtrace_token_"
"""How the secret of a named token begins, so that masking can recognise it."""


class Caller(NamedTuple):
    token: str | None
    """The name of the token that they gave, if it has one."""
    roles: frozenset[Role]

    def name_or(self, person: str) -> str:
        """Whom to record as having made a change. A token's name outranks the name that the caller gives."""
        return self.token or person

    def require(self, role: Role, doing: str = "This") -> None:
        """Raise `Forbidden` unless they have the role. A curator may also read and send."""
        if role not in self.roles and "curate" not in self.roles:
            holder = f"The token {self.token!r} lacks it. " if self.token else ""
            raise Forbidden(
                f"{doing} needs a token with the role `{role}`. {holder}"
                f"On the server, make one with: provtrace token add NAME --role {role}"
            )


OWNER = Caller(None, ROLES)
"""Someone who has opened the store itself."""
READER = Caller(None, frozenset({"read"}))
