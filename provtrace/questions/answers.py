"""What answers are made of: entities, activities and agents, as Python, `--json` and GraphQL all show them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, ClassVar, TypeVar, overload

import msgspec

from provtrace.graph.moves import MOVE_TYPE
from provtrace.graph.unwatched import why_unwatched
from provtrace.graph.versions import nodes as versions
from provtrace.questions import display
from provtrace.schema import nodes
from provtrace.schema.commands import command_line, run_title
from provtrace.schema.files import IDENTIFIED, as_text, from_here, names_content, path_of
from provtrace.schema.nodes import unstamped
from provtrace.schema.times import UNDATED, iso_of, moment
from provtrace.schema.words import as_typed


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
    uncertain: str | None = None
    """Why the node that lists it may not be affected."""
    column: str | None = None
    """The column that is recalled, if it is not all the data."""

    @property
    def warning(self) -> str:
        return f"RECALLED, perhaps: {self.reason}" if self.uncertain else f"RECALLED: {self.reason}"


class Version(Answer):
    """Which of an entity's versions this is."""

    uid: str
    ref: str
    """The id, an `@` and a label. It names this version wherever an id is taken."""
    is_current: bool
    is_attempt: bool = False
    """Its write failed or has not ended. It is no version, but may have touched the data."""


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
    def key(self) -> str:
        """Its uid or, for a version, one that stays with it when it is no longer current."""
        version: Version | None = getattr(self, "version", None)
        return version.uid if version else self.uid

    @property
    def title(self) -> str:
        """The id or, if a machine made that up, the name or the last part of the path."""
        is_made_up = "://" in self.id or self.id.startswith(("urn:", "setup:")) or len(self.id) > 32
        has_moved = self.id.startswith("file:") and self.place != as_typed(self.id)
        if self.name and not has_moved and (is_made_up or self.kind == "agent"):
            return self.name
        return ("://" in self.id and self.place.rstrip("/").rpartition("/")[2]) or self.id

    @property
    def place(self) -> str:
        """A file's whole path, or else the id."""
        return as_typed((self.id.startswith("file:") and getattr(self, "uri", None)) or self.id)

    @property
    def label(self) -> str:
        """A file's path, from the working folder if it is inside that, or else the id or an earlier version's ref."""
        return label_of(self.id, getattr(self, "uri", None)) + self._suffix

    @property
    def _suffix(self) -> str:
        version: Version | None = getattr(self, "version", None)
        is_earlier = version and not version.is_current and not names_content(self.id, None)
        return version.ref.removeprefix(self.id) if version and is_earlier else ""

    @property
    def group(self) -> str | None:
        """The type or, for an activity with none, the service."""
        return self.type or getattr(self, "service", None)

    def warnings(self) -> list[str]:
        """Its recalls, and any doubt about where it came from."""
        doubts = [f"uncertain: {doubt}"] if (doubt := getattr(self, "uncertain", None)) else []
        return doubts + [recall.warning for recall in getattr(self, "recalls", ())]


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
    version: Version | None = None
    """None if its id has stood for the same data all along, or if any version may be meant."""
    uncertain: str | None = None
    """Why it may not belong in this answer."""

    @property
    def path(self) -> str | None:
        """Where it was, if it is a file or folder."""
        return as_text(path) if (path := path_of(self.uri or self.id)) else None

    def warnings(self) -> list[str]:
        doubt = (
            f"not followed: may be a copy of any of {self.copy_candidate_count:,} files, which `show` lists"
        )
        attempt = ["an attempt, and no version"] * bool(self.version and self.version.is_attempt)
        unknown = ["not identified"] * (self.attributes.get(IDENTIFIED) is False)
        return attempt + unknown + [doubt] * bool(self.copy_candidate_count) + super().warnings()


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
    partial_recalls: list[Recall] = []
    """The standing recalls that affect some of its results, and leave others clean."""
    uncertain: str | None = None
    """Why it may not belong in this answer."""

    @property
    def title(self) -> str:
        """Its command, if that is one line and its id is random. A move is called by its two paths."""
        if self.type == MOVE_TYPE:
            return " → ".join(as_typed(str(self.attributes.get(end))) for end in ("from", "to"))
        return run_title(self.id, self.attributes) or super().title

    @property
    def command(self) -> str | None:
        """What it ran, as a shell would take it."""
        return command_line(self.attributes)

    @property
    def step_name(self) -> str:
        """What it is one run of: its type, or else its service."""
        return self.type or self.service

    @property
    def not_watched(self) -> str | None:
        """Why its record may lack some of the files that it read or wrote."""
        return why_unwatched(self.attributes)

    def warnings(self) -> list[str]:
        return [f"not watched in full: {self.not_watched}"] * bool(self.not_watched) + super().warnings()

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
    uncertain: str | None = None
    """Why it may not belong in this answer."""


Node = Entity | Activity | Agent
D = TypeVar("D", bound=Described)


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
        entity = Entity(*common, value("uri"), value("checksum"), value("size"), moment(value("created")))
        if isinstance(node, versions.Version):
            entity.uid = node.shown_uid
            entity.version = Version(
                node.uid, f"{node.id}@{node.label}", node.is_current, node.status != "succeeded"
            )
        return entity
    if isinstance(node, nodes.Activity):
        values = unstamped(node.parameters), unstamped(node.results)
        return Activity(
            *common, node.scenario, node.service, node.status, moment(node.start), moment(node.end), *values
        )
    return Agent(*common, value("uri"))


def doubted(node: D, doubts: Mapping[str, str | None]) -> D:
    """The same node, marked if it is uncertain."""
    if doubt := doubts.get(node.key):
        node.uncertain = doubt  # type: ignore[attr-defined]
    return node


def label_of(id: str, uri: str | None = None) -> str:
    path = path_of(uri or id) if id.startswith("file:") else None
    return id if path is None else from_here(path)


def describe_recall(recall: nodes.Recall, doubt: str | None = None) -> Recall:
    times = moment(recall.time), moment(recall.withdrawn)
    return Recall(recall.uid, recall.reason, recall.by, *times, recall.withdrawn_by, doubt, recall.column)
