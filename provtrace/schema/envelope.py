"""A message in transit: its unparsed body, with the exchange and routing key that it was sent to."""

from typing import Any, Self

import msgspec

from provtrace.errors import BadMessage
from provtrace.schema import lenient_json
from provtrace.schema.masking import Exempt, mask_id, mask_message

KEY_SUFFIX = ".provenance"
MAX_NAME_BYTES = 255  # AMQP's limit


class Envelope(msgspec.Struct, frozen=True, gc=False):
    exchange: str
    routing_key: str
    body: bytes

    @classmethod
    def of(cls, scenario: str, service: str, process: str, body: dict[str, Any]) -> Self:
        """Build the envelope for a body. If the names do not fit a routing key, they go into the body."""
        key = f"{service}.{process}{KEY_SUFFIX}"
        if "." in service or len(key.encode()) > MAX_NAME_BYTES:
            if isinstance(activity := body.get("activity"), dict | None):  # anything else is rejected later
                body = body | {"activity": (activity or {}) | {"service": service, "id": process}}
            # Mask before truncating, since a truncated credential could no longer be recognised.
            key = f"{mask_id(service).replace('.', '_')[:25]}.{mask_id(process)[:25]}{KEY_SUFFIX}"
        return cls(scenario, key, msgspec.json.encode(body))

    @classmethod
    def from_json(cls, line: bytes, default_exchange: str = "", other_keys: list[str] | None = None) -> Self:
        """Parse one line of a file of messages, or raise `BadMessage`. Keys that it ignores go to `other_keys`."""
        try:
            spelled = _SPELLED.decode(line)  # our own spelling of the keys parses four times as fast
            return cls(spelled.exchange, spelled.routing_key, bytes(spelled.body))
        except (ValueError, RecursionError):
            return cls._from_any_spelling(line, default_exchange, [] if other_keys is None else other_keys)

    @classmethod
    def _from_any_spelling(cls, line: bytes, default_exchange: str, other_keys: list[str]) -> Self:
        try:
            fields = {fold_key(key): value for key, value in lenient_json.decode(line, _FIELDS).items()}
            other_keys += sorted(fields.keys() - {"exchange", "routingkey", "body"})
            exchange = _TEXT.decode(fields["exchange"]) if "exchange" in fields else default_exchange
            return cls(exchange, _TEXT.decode(fields["routingkey"]), bytes(fields["body"]))
        except (ValueError, RecursionError, KeyError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise BadMessage(
                f'not an envelope ({cause}). Expected {{"exchange": "", "routingKey": "", "body": {{}}}}'
            ) from error

    def to_json(self) -> bytes:
        return msgspec.json.encode(_Line(self.exchange, self.routing_key, msgspec.Raw(self.body)))

    def masked(self, exempt: Exempt) -> "Envelope":
        """A copy with its secrets masked. `exempt` is the setting `not_secret`."""
        key = self.routing_key
        if "@" in key or "=" in key:
            service, dot, process = key.removesuffix(KEY_SUFFIX).partition(".")
            suffix = KEY_SUFFIX if key.endswith(KEY_SUFFIX) else ""
            key = mask_id(f"{service}{dot}{mask_id(process, exempt)}", exempt) + suffix
        return Envelope(mask_id(self.exchange, exempt), key, mask_message(self.body, exempt))

    def sender(self) -> tuple[str, str]:
        """The service and process that the routing key names. Either may be empty."""
        if not f".{self.routing_key}".endswith(KEY_SUFFIX):
            raise BadMessage(f"the routing key must be <service>.<process>{KEY_SUFFIX}")
        service, _, process = self.routing_key[: -len(KEY_SUFFIX)].partition(".")
        return service, process


class Unreadable(msgspec.Struct, frozen=True):
    """A line or record that could not be read as a message, and the reason."""

    body: bytes
    reason: str


def fold_key(key: str) -> str:
    """Normalise a key, so that `startDate`, `StartDate` and `start_date` are equal."""
    return key.lower().replace("_", "")


class _Line(msgspec.Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    exchange: str
    routing_key: str
    body: msgspec.Raw


_SPELLED = msgspec.json.Decoder(_Line)
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_TEXT = msgspec.json.Decoder(str)
