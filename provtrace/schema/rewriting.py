"""Changes users' text in a record's summaries, and gives those whose ids change their new uids."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar, cast

from msgspec.structs import replace

from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import (
    Activity,
    Claims,
    Described,
    Description,
    Node,
    Step,
    Summary,
    decode,
    encode,
)

N = TypeVar("N", bound=Node)
S = TypeVar("S", bound=Summary)

_UID = re.compile(r"[a-z]{2}-[0-9a-f]{32}")
_NAMING_VALUES = ("uri", "checksum", "iri")
_TEXT_VALUES = ("name", "type", "code", "alias")
_GROUPS = ("attributes", "parameters", "results")


class Rewriter(Protocol):
    def id(self, text: str) -> str: ...

    def value(self, value: Any) -> Any:
        """Any JSON value."""


def rewritten_summary(summary: S, edit: Rewriter) -> S:
    fields: dict[str, Any] = {"id": (id := edit.id(summary.id))}
    if isinstance(summary, Activity):
        fields |= {"scenario": edit.id(summary.scenario), "service": edit.id(summary.service)}
        fields["uid"] = Kind.ACTIVITY.uid(fields["scenario"], fields["service"], id)
    else:
        fields["uid"] = Kind(summary.uid[:3]).uid(id)
    if isinstance(summary, Described):
        fields |= {
            group: _claims(getattr(summary, group), edit) for group in _GROUPS if hasattr(summary, group)
        }
        fields["values"] = {
            key: (
                time,
                edit.id(old) if key in _NAMING_VALUES else edit.value(old) if key in _TEXT_VALUES else old,
            )
            for key, (time, old) in summary.values.items()
        }
        if "inputs" in summary.values:  # a checksum of their old uids, with which guesses could be tested
            fields["values"]["inputs"] = None, 0
    return replace(summary, **fields)


def new_uids(summaries: Iterable[Summary], edit: Rewriter) -> dict[Uid, Uid]:
    """For each summary whose id would change, its old uid and its new one."""
    uids = {summary.uid: rewritten_summary(summary, edit).uid for summary in summaries}
    return {old: new for old, new in uids.items() if old != new}


def redirected(node: N, uids: Mapping[Uid, Uid]) -> N:
    """The node with each of these uids replaced, wherever it refers to them."""
    return cast(N, decode(_UID.sub(lambda uid: uids.get(uid[0], uid[0]), encode(node)))) if uids else node


def rewritten_description(description: Description, edit: Rewriter) -> Description:
    summaries = [rewritten_summary(summary, edit) for summary in description.summaries]
    new = redirected(replace(description, summaries=summaries), new_uids(description.summaries, edit))
    return Description.of(new.summaries, new.links, new.scenario and edit.id(new.scenario), new.subject)


def with_rewritten_fields(step: Step, summaries: Sequence[Summary], edit: Rewriter) -> Step:
    """A step that carries its summaries, for when its body can no longer be read. The body is left as it is."""
    fields = {name: edit.value(getattr(step, name)) for name in (*_GROUPS, "code", "alias")}
    for name in ("inputs", "outputs", "setups"):
        fields[name] = [
            replace(port, role=edit.value(port.role), pins=(*map(edit.id, port.pins),))
            for port in getattr(step, name)
        ]
    new = replace(step, **fields, summaries=[rewritten_summary(summary, edit) for summary in summaries])
    return redirected(new, new_uids(summaries, edit))


def _claims(claims: Claims, edit: Rewriter) -> Claims:
    """Each value is edited under its name, since the name may be what marks it as secret."""
    return {
        name: (time, value)
        for key, (time, old) in sorted(claims.items())
        for name, value in edit.value({key: old}).items()
    }
