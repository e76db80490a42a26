"""Fills in names, types, URIs and principals from HTTP registries, in a thread apart from collection."""

import threading
import time
from fnmatch import fnmatchcase
from functools import reduce
from typing import Any
from urllib.parse import quote, urlsplit

import httpx
import msgspec
import structlog
from msgspec.structs import replace

from provtrace.errors import BadMessage, StoreUnavailable, Unstorable
from provtrace.graph.view import Graph
from provtrace.ingest.writer import write
from provtrace.schema.facts import described_in
from provtrace.schema.identity import Kind
from provtrace.schema.masking import mask_id
from provtrace.schema.nodes import Claim, Described, Description, unstamped
from provtrace.schema.terms import Span
from provtrace.settings import Registry, Settings
from provtrace.store import Store

log = structlog.get_logger(__name__)

_MAX_ANSWER_BYTES = 2**20
_IDLE_SECONDS = 1
_MAX_PAUSE_SECONDS = 60
_AGAIN_SECONDS = 86_400
_FIRST_REVISION = -(2**62)


def consult(registry: Registry, store: Store, settings: Settings, stop: threading.Event) -> None:
    """Look up every stored id in the registry, then new ones as they come, and start over once a day."""
    span, host = Span.of(Kind[registry.of.upper()]), urlsplit(registry.url).hostname
    position, began, pause = None, time.monotonic(), 0.0
    with httpx.Client(timeout=10) as http:
        while not stop.wait(pause):
            try:
                hits = store.find(span, 100, position)
                nodes = Graph(store).load([hit.uid for hit in hits], Described)
                for hit in hits:
                    if stop.is_set():
                        return
                    if hit.uid in nodes:  # unless it has just been retracted
                        _fill_in(nodes[hit.uid], registry, http, store, settings)
                    position = hit
                pause = 0 if hits else _IDLE_SECONDS
            except (httpx.HTTPError, StoreUnavailable) as error:
                log.warning("registry unavailable, retrying", registry=host, cause=type(error).__name__)
                pause = min(2 * pause + 1, _MAX_PAUSE_SECONDS)
            if pause == _IDLE_SECONDS and time.monotonic() > began + _AGAIN_SECONDS:
                position, began = None, time.monotonic()


def _fill_in(
    node: Described, registry: Registry, http: httpx.Client, store: Store, settings: Settings
) -> None:
    if not fnmatchcase(node.id, registry.ids) or node.id in (".", "..") or len(node.id) > 1000:
        return
    try:
        answer = _fetch(http, registry.url.replace("{id}", quote(node.id, safe="")))
        if answer is None:
            return
        told = {
            "id": node.id,
            **{key: _at(answer, getattr(registry, key)) for key in ("name", "type", "uri")},
        }
        principal = _at(answer, registry.acts_for)
        body = (
            {"agent": told | {"actedOnBehalfOf": principal}}
            if registry.of == "agent"
            else {"describes": told}
        )
        (*principals, own), links = described_in(body, settings)
        values = unstamped(own.values)
        if "principal" in values:
            values["registered_for"] = values["principal"]
        claims = {key: _revision(node.values.get(key), value) for key, value in values.items()}
        write(
            store,
            [Description.of([*principals, replace(own, values=claims)], links, subject=own.uid)],
            settings,
        )
    except (ValueError, RecursionError, BadMessage, Unstorable) as error:
        log.warning("registry's answer ignored", id=mask_id(node.id), cause=str(error))


def _revision(stored: Claim | None, value: object) -> Claim:
    """Date a registry's answer so that it overrides earlier answers, and any dated message overrides it.

    The date is a counter that starts long before any real time.
    """
    count, before = stored or (None, None)
    if count is None or count > _FIRST_REVISION // 2:
        return _FIRST_REVISION, value
    return count + (value != before), value


def _fetch(http: httpx.Client, url: str) -> Any:
    with http.stream("GET", url) as response:
        if response.status_code in (401, 403, 429, 502, 503, 504):  # not about this id, so it is asked again
            response.raise_for_status()
        if response.status_code == 404:
            return None
        if not response.is_success:
            raise ValueError(f"status {response.status_code}")
        content = b""
        for chunk in response.iter_bytes():
            if len(content := content + chunk) > _MAX_ANSWER_BYTES:
                raise ValueError(f"it is over {_MAX_ANSWER_BYTES:,} bytes")
    return msgspec.json.decode(content)


def _at(answer: Any, path: str) -> Any:
    """The value at a dotted path in a JSON answer, or None."""
    return reduce(
        lambda value, key: value.get(key) if isinstance(value, dict) else None, path.split("."), answer
    )
