"""Takes known values out of nodes. In an id a value becomes its pseudonym, and elsewhere a mask."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus

import msgspec
from msgspec.structs import asdict, replace

from provtrace.errors import BadMessage
from provtrace.schema.envelope import KEY_SUFFIX, Envelope, fold_key
from provtrace.schema.facts import envelope_of, read_message
from provtrace.schema.identity import Kind
from provtrace.schema.masking import MASK
from provtrace.schema.masking.documents import ID_KEYS, NAMING_KEYS
from provtrace.schema.nodes import (
    Description,
    Import,
    ImportedFile,
    Node,
    Plan,
    Recall,
    Rejected,
    Removal,
    Statement,
    Step,
    encode,
)
from provtrace.schema.records import summaries_of
from provtrace.schema.rewriting import rewritten_description, with_rewritten_fields
from provtrace.schema.values import listed

REDACTIONS = Kind.REDACTIONS.uid()
PSEUDONYM = re.compile("redacted-[0-9a-f]{10}")

_LISTS = {"input", "inputs", "output", "outputs", "setups", "describes", "wasderivedfrom", "wasattributedto"}
_NAMING = {*NAMING_KEYS, *ID_KEYS, "checksum"}
_DESCRIBING = {"name", "type", "role", "alias", "size", "status", "attributes", "parameters", "results"}
_CRITERIA_OF_IDS = {"id", "scenario", "service", "agent"}
_DATES = {"timestamp", "startdate", "enddate", "creationdate"}
_JSON_ESCAPE = re.compile(r'(\\(u[0-9a-fA-F]{4}|["\\/bfnrt]))+')


class Secret(NamedTuple):
    value: str
    salt: str
    is_word: bool = False

    @property
    def pseudonym(self) -> str:
        return f"redacted-{self.salt[:10]}"


def forms(value: str) -> list[str]:
    """The value, and what a URI or a shell's quoting makes of it."""
    quoted = quote(value), quote(value, safe=""), quote_plus(value), value.replace("'", "'\"'\"'")
    return list(dict.fromkeys([value, *quoted]))


def spelled(value: str) -> bytes:
    """The value as a document has it."""
    return encode(value)[1:-1].encode()


def text_of(node: Node) -> str:
    """The JSON in which to look for a value. A rejected body is bytes, and may spell it with any escapes."""
    if not isinstance(node, Rejected):
        return encode(node)
    body = node.body.decode(errors="replace")
    return encode([node.exchange, node.routing_key, node.reason, body, unescaped(body)])


def unescaped(text: str) -> str:
    return _JSON_ESCAPE.sub(lambda run: json.loads(f'"{run[0]}"').encode(errors="replace").decode(), text)


class Redactor:
    def __init__(self, secrets: Iterable[Secret]) -> None:
        self._secrets = {text: secret for secret in secrets for text in _spellings(secret.value)}
        choices = [
            rf"(?:(?<![^\W_])|(?<=%[0-9A-F]{{2}})){re.escape(text)}(?![^\W_])"
            if secret.is_word
            else re.escape(text)
            for text, secret in sorted(self._secrets.items(), key=lambda item: -len(item[0]))
        ]
        self._pattern = re.compile("|".join([PSEUDONYM.pattern, *choices]))  # which must stay as they are
        self._spelled = {spelled(secret.value).decode() for secret in self._secrets.values()}

    def may_be_in(self, text: str) -> bool:
        return any(value in text for value in self._spelled)

    def id(self, text: str) -> str:
        return self._replaced(text, is_id=True)

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.value(key): self.value(value[key]) for key in sorted(value)}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, str):
            return self._replaced(value, is_id=False)
        return MASK if type(value) in (int, float) and self.value(str(value)) != str(value) else value

    def scrub(self, node: Node) -> Node:
        """The node without the values, or the very same object if it has none.

        A record gets a new uid, since the old one is a hash with which to test guesses at the value.
        """
        if not self.may_be_in(text := text_of(node)):
            return node
        scrubbed = self._scrubbed(node)
        return node if text_of(replace(scrubbed, uid=node.uid)) == text else scrubbed

    def _scrubbed(self, node: Node) -> Node:
        match node:
            case Step():
                return self._step(node)
            case Description():
                return rewritten_description(node, self)
            case Statement():
                derivations = [(self.id(effect), self.id(cause)) for effect, cause in node.derivations]
                about, triples = [*map(self.id, node.about)], self._prov(node.triples, False)
                return Statement.of(
                    self.id(node.scenario), self._prov(node.record), about, derivations, triples
                )
            case Rejected():
                return self._rejected(node)
            case Plan():
                return self._plan(node)
            case Import():
                file = ImportedFile(self.id(node.file.uri), node.file.tag, self.id(node.file.scenario))
                return Import.of(file, node.records)
            case Recall():
                return self._recall(node)
            case Removal():
                return self._with_values(node, "subject", "reason", "by", "readmitted_by")
        return node

    def _with_values(self, node: Node, *names: str) -> Node:
        return replace(node, **{name: self.value(getattr(node, name)) for name in names})

    def _recall(self, recall: Recall) -> Node:
        """Its criteria change as the steps that they select do, so that it goes on selecting them."""
        selection = {
            key: [*map(self.id if key in _CRITERIA_OF_IDS else self.value, texts)]
            for key, texts in recall.selection.items()
        }
        pins = {uid: (*map(self.value, own),) for uid, own in recall.pins.items()}
        recall = replace(recall, selection=selection, pins=pins)
        return self._with_values(recall, "reason", "by", "withdrawn_by", "column")

    def _step(self, step: Step) -> Node:
        body = encode(self._message(msgspec.json.decode(step.body))).encode()
        message = Envelope(self.id(step.scenario), self._routing_key(step.routing_key), body)
        if message == envelope_of(step):
            return step
        if step.summaries is None:
            with suppress(BadMessage):  # the value may have been in a time or a status
                return read_message(message, step.zone)[-1]
        new = with_rewritten_fields(step, summaries_of(step), self)
        new = replace(
            new, uid="", scenario=message.exchange, routing_key=message.routing_key, body=msgspec.Raw(body)
        )
        return replace(new, uid=Kind.STEP.uid(encode(new)))

    def _message(self, part: Any) -> Any:
        """A message, or a part of one that names something. Its own keys stay, or it would lose its lineage."""
        if isinstance(part, list):
            return [*map(self._message, part)]
        if not isinstance(part, dict):
            return part if part is None or (id := self.id(str(part))) == str(part) else id
        scrubbed = {}
        for key, value in part.items():
            if (role := fold_key(key)) in _NAMING:
                is_list_in_text = role in _LISTS and listed(value) not in ([value], [], value)
                old = listed(value) if is_list_in_text else value
                scrubbed[key] = value if (new := self._message(old)) == old else new
            else:
                scrubbed[key if role in _DESCRIBING or role in _DATES else self.value(key)] = self.value(
                    value
                )
        return scrubbed

    def _routing_key(self, key: str) -> str:
        service, dot, process = key.removesuffix(KEY_SUFFIX).partition(".")
        return f"{self.id(service)}{dot}{self.id(process)}{KEY_SUFFIX if key.endswith(KEY_SUFFIX) else ''}"

    def _prov(self, part: Any, is_record_type: bool = True) -> Any:
        """PROV-JSON. Any of its text may be a name, so all of it gets pseudonyms."""
        if isinstance(part, list):
            return [self._prov(item, False) for item in part]
        if not isinstance(part, dict):
            return self.id(part) if isinstance(part, str) else self.value(part)
        return {
            key if is_record_type or key.startswith("prov:") or key in ("type", "lang") else self.id(key): (
                {self.id(name): self._prov(bundle) for name, bundle in value.items()}
                if is_record_type and key == "bundle"
                else self._prov(value, False)
            )
            for key, value in part.items()
        }

    def _rejected(self, node: Rejected) -> Rejected:
        # With pseudonyms, a message that is retried joins the rest of its lineage.
        body = self.id(node.body.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        reason = self.value(node.reason)
        if body != node.body:  # the reason may quote just the start of the value
            reason = re.sub(r"""(['"]).*?(\1|$)""", MASK, reason)
        parts = self.id(node.exchange), self._routing_key(node.routing_key), body
        return Rejected(Kind.REJECTED.uid(*parts), *parts, reason, node.received)

    def _plan(self, plan: Plan) -> Plan:
        """Its names must go on matching those of the steps, so they too get pseudonyms."""

        def renamed(value: Any) -> Any:
            return (
                [*map(self.id, value)]
                if isinstance(value, list)
                else self.id(value)
                if isinstance(value, str)
                else value
            )

        steps = [
            (self.id(name), replace(step, **{key: renamed(value) for key, value in asdict(step).items()}))
            for name, step in plan.outline.steps
        ]
        about = {
            name: renamed(getattr(plan.outline, name)) for name in ("description", "refines", "scenario")
        }
        id = self.id(plan.id)
        return Plan(Kind.PLAN.uid(id), id, replace(plan.outline, steps=steps, **about), plan.time)

    def _replaced(self, text: str, is_id: bool) -> str:
        def stand_in(found: re.Match[str]) -> str:
            secret = self._secrets.get(found[0])
            return found[0] if secret is None else secret.pseudonym if is_id or secret.is_word else MASK

        return self._pattern.sub(stand_in, text)


def _spellings(value: str) -> set[str]:
    """Each way in which JSON can escape the value, as a rejected body or JSON within a text may."""
    escaped = json.dumps(value)[1:-1]
    return {value, spelled(value).decode(), escaped, escaped.replace("/", "\\/")}
