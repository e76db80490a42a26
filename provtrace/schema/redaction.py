"""Removes a leaked value from nodes. The value is found by its fingerprint, so it need not be stored."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from itertools import accumulate
from operator import sub
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from provtrace.schema.identity import Kind
from provtrace.schema.masking import MASK
from provtrace.schema.nodes import (
    Activity,
    Claims,
    Described,
    Fingerprint,
    Node,
    Plan,
    Recall,
    Rejected,
    Scenario,
    Statement,
    Step,
    Subscription,
    encode,
)

REDACTIONS = Kind.REDACTIONS.uid()
_OUR_OWN_VALUES = {"generator", "agent", "principal", "registered_for", "created", "size"}


def fingerprints_of(value: str) -> set[Fingerprint]:
    """A fingerprint for each way in which JSON can escape the value."""
    escaped = json.dumps(value)[1:-1]
    spellings = {text.encode() for text in (value, encode(value)[1:-1], escaped, escaped.replace("/", "\\/"))}
    salt = os.urandom(16).hex()
    return {Fingerprint(len(text), sum(text), salt, _digest(text, salt)) for text in spellings}


def identities(node: Node) -> list[str]:
    """The texts that identify a node, and so cannot be redacted from it."""
    match node:
        case Activity():
            return [node.id, node.scenario, node.service]
        case Described() | Scenario() | Plan():
            return [node.id]
        case Subscription():
            return [node.exchange]
    return []


class Redactor:
    """Finds and masks the values that have these fingerprints."""

    def __init__(self, fingerprints: Iterable[Fingerprint]) -> None:
        self._fingerprints = sorted(fingerprints, reverse=True)  # longest first

    def is_in(self, text: str | bytes) -> bool:
        data = text.encode() if isinstance(text, str) else text
        return any(True for fingerprint in self._fingerprints for _ in _places(data, fingerprint))

    def scrub(self, node: Node) -> Node:
        """Return the node with the values masked, or the very same object if it holds none."""
        if isinstance(node, Rejected):
            return self._rejected(node)
        if not self.is_in(document := encode(node)):
            return node
        scrubbed = replace(node, **self._fields(node))
        return node if encode(scrubbed) == document else scrubbed

    def _fields(self, node: Node) -> dict[str, Any]:
        """Mask each field that holds users' text. Uids and times are skipped, as they may match by chance."""
        match node:
            case Described():
                groups = (
                    ("attributes", "parameters", "results") if isinstance(node, Activity) else ("attributes",)
                )
                fields = {group: self._claims(getattr(node, group)) for group in groups}
                values = {
                    k: (t, v if k in _OUR_OWN_VALUES else self._json(v)) for k, (t, v) in node.values.items()
                }
                return fields | {"values": values}
            case Step():
                texts = ("routing_key", "parameters", "attributes", "results", "code")
                ports = ("inputs", "outputs", "setups")
                return {
                    **{name: self._json(getattr(node, name)) for name in texts},
                    **{
                        n: [replace(port, role=self._json(port.role)) for port in getattr(node, n)]
                        for n in ports
                    },
                    "body": msgspec.Raw(encode(self._json(msgspec.json.decode(node.body))).encode()),
                }
            case Statement():
                return {"record": self._json(node.record), "about": self._json(node.about)}
            case Recall():
                return {"reason": self._json(node.reason), "by": self._json(node.by)}
            case Plan():
                steps = [
                    (
                        self._json(name),
                        replace(step, **{k: self._json(v) for k, v in asdict(step).items() if k != "count"}),
                    )
                    for name, step in node.outline.steps
                ]
                about = {
                    name: self._json(getattr(node.outline, name))
                    for name in ("description", "refines", "scenario")
                }
                return {"outline": replace(node.outline, steps=steps, **about)}
        return {}

    def _rejected(self, node: Rejected) -> Rejected:
        body = self._bytes(node.body)
        texts = {name: self._json(getattr(node, name)) for name in ("exchange", "routing_key", "reason")}
        if body != node.body:  # the reason may quote just the start of the value
            texts["reason"] = re.sub(r"""(['"]).*?(\1|$)""", MASK, texts["reason"])
        scrubbed = replace(node, body=body, **texts)
        return node if scrubbed == node else scrubbed

    def _claims(self, claims: Claims) -> Claims:
        return {self._json(key): (time, self._json(value)) for key, (time, value) in sorted(claims.items())}

    def _json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._json(key): self._json(value[key]) for key in sorted(value)}
        if isinstance(value, list):
            return [self._json(item) for item in value]
        if isinstance(value, str):
            return self._bytes(value.encode()).decode()
        return MASK if type(value) in (int, float) and self.is_in(str(value)) else value

    def _bytes(self, data: bytes) -> bytes:
        for fingerprint in self._fingerprints:
            for place in _places(data, fingerprint):
                data = data.replace(data[place : place + fingerprint.length], MASK.encode())
                break
        return data


def _places(data: bytes, fingerprint: Fingerprint) -> Iterator[int]:
    """Yield each offset at which the value occurs. Only windows with the right byte sum are hashed, and they are
    few.
    """
    length, total, salt, digest = fingerprint
    sums = [0, *accumulate(data)]
    windows = list(map(sub, sums[length:], sums))
    place = -1
    with suppress(ValueError):
        while True:
            place = windows.index(total, place + 1)
            if _digest(data[place : place + length], salt) == digest:
                yield place


def _digest(text: bytes, salt: str) -> str:
    return blake2b(text, key=salt.encode(), digest_size=16).hexdigest()
