"""What answers are made of: entities, activities and agents, as Python, `--json` and GraphQL all show them."""

from datetime import datetime
from typing import Any, ClassVar, overload

import msgspec

from provtrace.questions import display
from provtrace.schema import nodes
from provtrace.schema.files import as_text, from_here, path_of
from provtrace.schema.nodes import unstamped
from provtrace.schema.times import UNDATED, iso_of, moment


class Answer(msgspec.Struct, rename="camel", omit_defaults=True):
    """An answer, or a part of one. Its JSON leaves out the fields that have their default."""

    def __repr__(self) -> str:
        return display.text(self)

    def _repr_html_(self) -> str:
        return display.html(self)


class Report(Answer, kw_only=True):
    """A whole answer."""

    remarks: list[str] = []
    """What to know before trusting it, such as that the file on disk has changed."""


class Recall(Answer):
    """Says that some data or activities are bad, and with them everything downstream."""

    uid: str
    reason: str
    by: str
    time: datetime | None
    withdrawn: datetime | None
    withdrawn_by: str | None = None


class Described(Answer, tag_field="kind"):
    """What entities, activities and agents have in common."""

    kind: ClassVar[str]
    """`entity`, `activity` or `agent`."""

    uid: str
    id: str
    name: str | None
    type: str | None
    attributes: dict[str, Any]
    time: datetime | None
    """What lists order it by: when an activity began, or when an entity was created or else first used."""

    def __eq__(self, other: object) -> bool:
        """The same node, though from another answer or an earlier time."""
        return isinstance(other, Described) and other.uid == self.uid

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.uid)

    def __repr__(self) -> str:
        return f"<{self.kind.title()} {self.label!r}{' RECALLED' if getattr(self, 'recalls', None) else ''}>"

    @property
    def title(self) -> str:
        """The id or, if a machine made that up, the name."""
        is_made_up = "://" in self.id or self.id.startswith(("urn:", "setup:")) or len(self.id) > 32
        return self.name if self.name and (is_made_up or self.kind == "agent") else self.id

    @property
    def label(self) -> str:
        """A file's path, from the working folder if it is inside that, or else the id."""
        return label_of(self.id, getattr(self, "uri", None))

    @property
    def group(self) -> str | None:
        """The type or, for an activity with none, the service."""
        return self.type or getattr(self, "service", None)

    def warnings(self) -> list[str]:
        """Its recalls, and any doubt about where it came from."""
        return [f"RECALLED: {recall.reason}" for recall in getattr(self, "recalls", ())]


class Entity(Described, tag="entity"):
    """A piece of data."""

    kind = "entity"

    uri: str | None
    checksum: str | None
    size: int | None
    creation_date: datetime | None
    recalls: list[Recall] = []
    """The standing recalls that affect it."""
    inferred_copy_of: list[str] = []
    """The ids of the generated file whose content it has."""
    copy_candidates: list[str] = []
    """The ids of the first 20 files that it may be a copy of. They are at several paths, so walks follow none."""
    copy_candidate_count: int = 0
    """How many such files there are. `show` lists them all."""

    @property
    def path(self) -> str | None:
        """Where it was, if it is a file or folder."""
        return as_text(path) if (path := path_of(self.uri or self.id)) else None

    def warnings(self) -> list[str]:
        doubt = (
            f"not followed: may be a copy of any of {self.copy_candidate_count:,} files, which `show` lists"
        )
        return [doubt] * bool(self.copy_candidate_count) + super().warnings()


class Activity(Described, tag="activity"):
    """A process. Its fields sum up all of its steps."""

    kind = "activity"

    scenario: str
    service: str
    status: str | None
    start_date: datetime | None
    end_date: datetime | None
    parameters: dict[str, Any]
    results: dict[str, Any]
    recalls: list[Recall] = []
    """The standing recalls that affect it."""
    job: "Activity | None" = None
    """The scheduler's record of the job that it ran in."""

    @property
    def step_name(self) -> str:
        """What it is one run of: its type, or else its service."""
        return self.type or self.service

    @property
    def job_remark(self) -> str | None:
        """How its job ended, in a few words."""
        if self.job is None:
            return None
        ending = f" at {iso_of(self.job.end_date)}" if self.job.end_date else ""
        details = self.job.attributes.get("job")
        return f"{self.job.name} {details.get('state') if isinstance(details, dict) else None}{ending}"


class Agent(Described, tag="agent"):
    """A person, an organisation or a program."""

    kind = "agent"

    uri: str | None


Node = Entity | Activity | Agent


class Tally(Answer):
    """A kind of step or data, and how many recorded ones there are."""

    name: str
    count: int


@overload
def describe(node: nodes.Entity) -> Entity: ...
@overload
def describe(node: nodes.Activity) -> Activity: ...
@overload
def describe(node: nodes.Agent) -> Agent: ...
@overload
def describe(node: nodes.Described) -> Node: ...
def describe(node: nodes.Described) -> Node:
    """A stored node as an answer shows it. `annotate` adds what is inferred about it."""
    value, time = node.value, node.listed_at()
    dated = None if time == UNDATED else moment(time)
    common = node.uid, node.id, value("name"), value("type"), unstamped(node.attributes), dated
    if isinstance(node, nodes.Entity):
        return Entity(*common, value("uri"), value("checksum"), value("size"), moment(value("created")))
    if isinstance(node, nodes.Activity):
        values = unstamped(node.parameters), unstamped(node.results)
        return Activity(
            *common, node.scenario, node.service, node.status, moment(node.start), moment(node.end), *values
        )
    return Agent(*common, value("uri"))


def label_of(id: str, uri: str | None = None) -> str:
    path = path_of(uri or id) if id.startswith("file:") else None
    return id if path is None else from_here(path)


def describe_recall(recall: nodes.Recall) -> Recall:
    times = moment(recall.time), moment(recall.withdrawn)
    return Recall(recall.uid, recall.reason, recall.by, *times, recall.withdrawn_by)
