"""Running the service: what is collected, the state of each part, and who may use it."""

from datetime import datetime

from provtrace.errors import ServerUnavailable, StoreUnavailable
from provtrace.library.client import Connected
from provtrace.library.migration import migrate
from provtrace.library.operations import changes, status
from provtrace.library.operations.status import Status
from provtrace.library.tokens import open_tokens
from provtrace.questions.answers import Answer
from provtrace.schema.access import Role
from provtrace.schema.times import moment
from provtrace.transport.spool import Spool


class Token(Answer):
    """A named token, without its secret."""

    name: str
    roles: list[Role]
    made: datetime | None
    revoked: datetime | None


class Operations(Connected):
    def listen(self, scenario: str) -> changes.Listening:
        """Collect an exchange, or a pattern such as `scn-*`, from now on."""
        self._backend.create()
        return self._ask(changes.listen, scenario)

    def stop_listening(self, scenario: str) -> None:
        """Stop collecting an exchange or a pattern. What is stored stays."""
        self._ask(changes.stop_listening, scenario)

    def status(self, *, check: bool = False) -> Status:
        """The state of the store, the broker and the spool. With `check`, count nothing and require a collector."""
        settings = self.settings
        try:
            report = self._ask(status.status, check)
        except (StoreUnavailable, ServerUnavailable) as error:
            report = status.without_store(settings, check, error)
        report.config = settings.config
        report.spool = {"folder": str(settings.spool_folder), "waiting": len(Spool.of(settings).waiting())}
        return report

    def migrate(self) -> bool:
        """Bring the store to the present format, and return whether it needed that. After a kill, call it again.

        An SQLite store does this by itself when it is opened. Progress is passed to `on_remark`.
        """
        return migrate(self.settings, self._on_remark)

    def add_token(self, name: str, *roles: Role) -> str:
        """Make a token for this store's servers, and return its secret, which cannot be shown again."""
        with open_tokens(self.settings, self._on_remark, create=True) as tokens:
            return tokens.add(name, roles)

    def tokens(self) -> list[Token]:
        """Every token of this store, oldest first. Tokens cannot be managed through a server."""
        with open_tokens(self.settings, self._on_remark) as tokens:
            return [Token(t.name, list(t.roles), moment(t.made), moment(t.revoked)) for t in tokens.all()]

    def revoke_token(self, name: str) -> None:
        """Revoke a token. Running servers refuse it at once."""
        with open_tokens(self.settings, self._on_remark) as tokens:
            tokens.revoke(name)
