"""Takes a PROV file from its text to the items that are stored."""

from collections.abc import Iterator
from xml.parsers.expat import ExpatError

from provtrace.errors import BadFile
from provtrace.extras import require
from provtrace.readers.prov import prov_json, prov_n
from provtrace.readers.prov.lineage import Lineage
from provtrace.readers.prov.records import Record, records_of
from provtrace.readers.prov.stated import Found, Stated
from provtrace.readers.reader import LeftOut
from provtrace.readers.source import Source
from provtrace.schema.envelope import Unreadable
from provtrace.schema.items import Item

MAX_BYTES = 64 * 2**20


def read(source: Source, syntax: str) -> Iterator[Item | LeftOut]:
    """An irregular record costs only itself. A file in which there is no PROV record to read is refused."""
    if len(source.document) > MAX_BYTES:
        raise BadFile(f"{source.name}: a PROV document may have {MAX_BYTES >> 20} MiB. Split it.")
    try:
        found = list(_parse(source, syntax))
    except RecursionError as error:
        raise _invalid(source, syntax, "it is nested too deeply") from error
    except (SyntaxError, ValueError, ExpatError) as error:
        raise _invalid(source, syntax, " ".join(str(error).split())) from error
    built = records_of([each for each in found if isinstance(each, Stated)], source.settings.not_secret)
    records = [each for each in built if isinstance(each, Record)]
    notes = [each for each in (*found, *built) if isinstance(each, LeftOut | Unreadable)]
    if not any(record.kind for record in records):
        if fault := next((note for note in notes if isinstance(note, Unreadable)), None):
            raise _invalid(source, syntax, fault.reason)
        raise BadFile(
            f"{source.name} is {syntax}, but holds no PROV records. "
            "It needs an entity, an activity, an agent or a relation in PROV's terms."
        )
    yield from Lineage(records, source).items()
    yield from notes


def _parse(source: Source, syntax: str) -> Iterator[Found]:
    if syntax == "PROV-JSON":
        return prov_json.stated_in(source)
    if syntax == "PROV-N":
        return prov_n.stated_in(source)
    if syntax == "PROV-XML":
        require("lxml", "prov-xml")
        from provtrace.readers.prov import prov_xml

        return prov_xml.stated_in(source)
    require("pyoxigraph", "turtle")
    from provtrace.readers.prov import prov_o

    return prov_o.stated_in(source, syntax)


def _invalid(source: Source, syntax: str, cause: str) -> BadFile:
    return BadFile(
        f"{source.name} looks like {syntax}, but is not valid PROV: {cause:.400}. Mend it, or export it again in UTF-8."
    )
