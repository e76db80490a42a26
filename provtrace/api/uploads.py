"""What the endpoints that take provenance share: the body, its size limit and the scenario."""

import codecs
import gzip
import io
import zlib

from msgspec.structs import replace
from starlette.exceptions import HTTPException
from starlette.requests import Request

from provtrace.schema.envelope import MAX_NAME_BYTES
from provtrace.settings import Settings

_SPARE_BYTES = 8 * 2**20  # so that a message somewhat over its limit is still kept as rejected
_MAX_RECORDS = 100_000
_GZIP_MAGIC = b"\x1f\x8b"


async def read_body(request: Request, settings: Settings) -> bytes:
    """The body, unpacked and with no byte order mark. Raises `HTTPException` as soon as it is too large."""
    limit = settings.max_message_bytes + _SPARE_BYTES

    def check(size: int) -> None:
        if size > limit:
            raise HTTPException(
                413, f"A request may hold {limit:,} bytes. Split it, or raise max_message_bytes."
            )

    encoding = request.headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip"):
        raise HTTPException(415, f"The encoding {encoding!r:.50} is not supported. Use gzip, or none.")
    check(int(request.headers.get("content-length", 0)))
    received = bytearray()
    async for piece in request.stream():
        received += piece
        check(len(received))
    body = bytes(received)
    if encoding == "gzip" or body.startswith(_GZIP_MAGIC):
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise HTTPException(400, f"The body is not gzip, or is cut short: {error}.") from error
        check(len(body))
    return body.removeprefix(codecs.BOM_UTF8)


def check_count(records: int) -> None:
    if records > _MAX_RECORDS:
        raise HTTPException(413, f"A request may hold {_MAX_RECORDS:,} lines or items. Split it.")


def with_scenario(request: Request, settings: Settings) -> Settings:
    """The settings, with the scenario that `?scenario=` names, if any."""
    scenario = request.query_params.get("scenario") or settings.scenario
    if len(scenario.encode()) > MAX_NAME_BYTES:
        raise HTTPException(400, f"A scenario's name has at most {MAX_NAME_BYTES} bytes.")
    return replace(settings, scenario=scenario)
