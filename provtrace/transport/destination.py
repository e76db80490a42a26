"""Identifies the store or server that a message in the spool is meant for."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from provtrace.disk import database_file
from provtrace.settings import Settings

UNKNOWN_STORE = "unknown://"
"""The `store` of a job that could not read its settings."""

_PORTS = {"dgraph": 9080, "neo4j": 7687, "http": 80, "https": 443}
_LOOPBACK = re.compile(r"^(127\.0\.0\.1|\[::1\])(?=:|$)")


class Destination(NamedTuple):
    places: tuple[str, ...]
    """URLs with no login, or a file's path: absolute, and relative to the spool, as the two may move together."""
    chosen: bool
    """False for the default store, which no setting named."""

    @classmethod
    def of(cls, settings: Settings, spool: Path) -> Self:
        """The store in the settings."""
        if file := database_file(settings.store_address):
            places = [file.as_posix(), os.path.relpath(file, os.path.realpath(spool))]
        else:
            places = _servers(settings.store_address)
        return cls(tuple(places), settings.store is not None)

    @classmethod
    def of_server(cls, url: str) -> Self:
        """A provtrace server. Different spellings of its URL give one destination, which holds no login."""
        parts = urlsplit(url)
        host = _LOOPBACK.sub("localhost", parts.netloc.rpartition("@")[2].lower())
        host = host.removesuffix(f":{_PORTS.get(parts.scheme)}")
        return cls((f"{parts.scheme}://{host}{parts.path.rstrip('/')}",), chosen=True)

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        match json.loads(text):
            case {"places": [*places], "chosen": bool(chosen)}:
                return cls(tuple(map(str, places)), chosen)
        raise ValueError("not the description of a store")

    def to_json(self) -> bytes:
        return json.dumps(self._asdict()).encode()

    @property
    def key(self) -> str:
        return hashlib.sha256(self.to_json()).hexdigest()[:16]

    @property
    def name(self) -> str:
        return self.places[0] if self.places else "a store that the spool no longer describes"

    @property
    def is_server(self) -> bool:
        return self.name.startswith(("http://", "https://"))

    def is_same_store(self, other: Self, spool: Path) -> bool:
        return not self._identities(spool).isdisjoint(other._identities(spool))

    def _identities(self, spool: Path) -> set[str]:
        return {place if "://" in place else os.path.realpath(spool / place) for place in self.places}


def _servers(address: str) -> list[str]:
    """The normalised URL of each database server in a store's address, with no login."""
    scheme, _, rest = address.partition("://")
    engine = scheme.partition("+")[0].replace("bolt", "neo4j")
    servers, _, database = rest.rpartition("@")[2].partition("?")[0].lower().partition("/")
    database = database.strip("/")
    path = f"/{database}" if database not in ("", "neo4j") else ""
    hosts = (_LOOPBACK.sub("localhost", server) for server in servers.split(","))
    return [f"{engine}://{host.removesuffix(f':{_PORTS.get(engine)}')}{path}" for host in hosts]
