"""Flags, then PROVTRACE_* variables, then the YAML file, as one frozen value."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import tzinfo
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin
from urllib.parse import quote, urlsplit

import msgspec
import platformdirs

from provtrace.errors import UsageError

Count = Annotated[int, msgspec.Meta(ge=1)]
Seconds = Annotated[float, msgspec.Meta(gt=0, le=600)]
Name = Annotated[str, msgspec.Meta(min_length=1)]


class Registry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An HTTP look-up, and the keys of its JSON answer that hold each field."""

    url: Annotated[str, msgspec.Meta(pattern=r"^https?://[^/{]+/.*\{id\}")]
    of: Literal["agent", "entity"] = "agent"
    ids: str = "*"
    name: str = "name"
    type: str = "type"
    uri: str = "uri"
    acts_for: str = "actedOnBehalfOf"


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """Every setting. The config.yaml in the repository explains each one."""

    config: str | None = None
    overridden: frozenset[str] = frozenset()
    """The keys that a flag or variable set, for which the file has no say."""

    home: Name = msgspec.field(default_factory=lambda: platformdirs.user_data_dir("provtrace"))
    store: Name | None = None
    server: Name | None = None
    spool: Name | None = None
    timezone: Name = "UTC"
    max_message_bytes: Count = 8 * 2**20
    max_message_entities: Count = 200_000
    not_secret: tuple[Name, ...] = ()
    log_format: Literal["auto", "json", "text"] = "auto"

    broker: Name | None = None
    broker_password: Name | None = None
    broker_management: Annotated[str, msgspec.Meta(pattern=r"^https?://[^/]")] | None = None
    broker_timeout: Seconds = 10
    scenario: Name = "default"
    scenarios: tuple[Name, ...] = ()
    queue: Name = "provtrace"
    create_exchanges: bool = True
    # Four batches are prefetched, and AMQP counts the prefetch in 16 bits.
    batch_size: Annotated[int, msgspec.Meta(ge=1, le=16_000)] = 1000
    batch_seconds: Annotated[float, msgspec.Meta(gt=0, le=5)] = 0.2
    log_exchange: Name | None = None
    syslog_host: Name = "127.0.0.1"
    syslog_port: Annotated[int, msgspec.Meta(ge=0, le=65535)] | None = None
    metrics_port: Annotated[int, msgspec.Meta(ge=0, le=65535)] | None = None
    rules: Name | None = None
    registries: tuple[Registry, ...] = ()

    person: Name | None = None
    send_seconds: Annotated[float, msgspec.Meta(ge=0, le=600)] = 2
    checksum_large_files: bool = True
    watch: bool = True
    watched_paths: tuple[Name, ...] = ()
    unwatched_paths: tuple[Name, ...] = ()
    recorded_variables: tuple[Name, ...] = ()
    without_provenance: tuple[Name, ...] = ()
    with_provenance: tuple[Name, ...] = ()

    host: Name = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 8000
    token: Name | None = None
    allow_anonymous: bool = False
    require_token: bool = False
    allowed_hosts: tuple[Annotated[str, msgspec.Meta(pattern=r"^(\*|(\*\.)?[^*/]+)$")], ...] = ()
    allowed_origins: tuple[Name, ...] = ()
    max_query_depth: Annotated[int, msgspec.Meta(ge=1, le=50)] = 20
    max_query_aliases: Count = 100
    max_query_tokens: Count = 5000
    max_query_nodes: Count = 200_000
    max_query_visits: Count = 10_000_000
    max_query_seconds: Annotated[float, msgspec.Meta(gt=0)] = 60

    @property
    def store_address(self) -> str:
        return self.store or f"sqlite://{Path(self.home, 'provtrace.db').expanduser().absolute()}"

    @property
    def spool_folder(self) -> Path:
        return Path(self.spool or Path(self.home, "spool")).expanduser().absolute()

    @property
    def collected_scenarios(self) -> tuple[str, ...]:
        return self.scenarios or (self.scenario,)

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.timezone)

    def require_broker(self) -> str:
        if self.broker is None:
            raise UsageError("No broker is set. Pass --broker amqp://HOST, or set PROVTRACE_BROKER.")
        return self.broker


_TYPES = {
    field.name: field.type
    for field in msgspec.structs.fields(Settings)
    if field.name not in ("config", "overridden")
}


def load_settings(flags: Mapping[str, Any] = {}, environ: Mapping[str, str] = os.environ) -> Settings:
    config = flags.get("config") or environ.get("PROVTRACE_CONFIG") or None
    variables = {f"PROVTRACE_{key.upper()}": key for key in _TYPES}
    in_file = _converted(_read_file(config)) if config else {}
    in_variables = _converted((name, key, environ.get(name) or None) for name, key in variables.items())
    in_flags = _converted((f"--{key.replace('_', '-')}", key, flags.get(key)) for key in _TYPES)
    values = layered(in_file, in_variables, in_flags)
    if "broker" in values and "broker_password" in values:
        values["broker"] = _with_password(values["broker"], values["broker_password"])
    return Settings(config=config, overridden=frozenset(in_variables | in_flags), **values)


def layered(*sources: Mapping[str, Any]) -> dict[str, Any]:
    """Merge settings, with later sources overriding earlier ones."""
    values: dict[str, Any] = {}
    for stated in sources:
        if "store" in stated:  # --store means that store, though PROVTRACE_SERVER is set
            values.pop("server", None)
        values |= stated
    return values


def without_password(url: str) -> str:
    hidden = re.sub(r"(?<=://)([^:/@]*):.*@", r"\1:***@", url)
    return hidden.partition("?")[0] if url.startswith("amqp") else hidden  # an option may be a key's password


def _with_password(url: str, password: str) -> str:
    """Add the password, unless the URL has one of its own."""
    parts = urlsplit(url)
    if parts.password is not None:
        return url
    login = f"{parts.username or 'guest'}:{quote(password, safe='')}"
    return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()


def _with_password_encoded(url: str) -> str:
    """Generated passwords are pasted into URLs as they are, and a `/` in one would end the host's part."""
    pasted = re.fullmatch(r"([\w+]+://[^:/@\[]*:)([^@]*)(@.*)", url)
    return pasted[1] + quote(pasted[2], safe="%") + pasted[3] if pasted else url


def read_config(path: str) -> list[tuple[str, str, Any]]:
    """Each entry, unchecked: its key as spelled, the setting that this would be, and its value."""
    import yaml  # a job without a config file should not pay for this import

    try:
        with Path(path).expanduser().open("rb") as file:
            document = yaml.safe_load(file) or {}
    except OSError as error:
        raise UsageError(f"Cannot read the config file {path}: {error.strerror}.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(document, dict):
        raise UsageError(f"{path} must hold `key: value` lines.")
    return [
        (spelling, str(spelling).lower().replace("-", "_"), value) for spelling, value in document.items()
    ]


def _read_file(path: str) -> Iterator[tuple[str, str, Any]]:
    for spelling, key, value in read_config(path):
        if key not in _TYPES:
            import difflib  # most jobs need not import it

            near = difflib.get_close_matches(key, _TYPES, n=1)
            hint = f"Did you mean {near[0]}?" if near else f"The keys are {', '.join(_TYPES)}."
            raise UsageError(f"{path}: {spelling}: no such setting. {hint}")
        yield f"{path}: {spelling}", key, value


def _converted(stated: Iterable[tuple[str, str, Any]]) -> dict[str, Any]:
    return {key: _convert(origin, key, value) for origin, key, value in stated if value is not None}


def _convert(origin: str, key: str, value: Any) -> Any:
    if isinstance(value, str) and get_origin(_TYPES[key]) is tuple:
        value = [word.strip() for word in value.split(",") if word.strip()]
    try:
        value = msgspec.convert(value, _TYPES[key], strict=False)
        if key == "timezone":
            zone_named(value)
        if key in ("broker", "broker_management", "store", "server"):
            value = _with_password_encoded(value)
        if key == "broker":
            _check_url(value, "amqp", "USER:PASSWORD@HOST:PORT/VHOST, with the password percent-encoded")
        if key == "server":
            _check_url(value, "http", "HOST:PORT or https://HOST/PATH")
        if key == "allowed_origins":
            value = tuple(map(_as_origin, value))
    except ValueError as error:
        raise UsageError(f"{origin}: {error}.") from error
    return value


@cache
def zone_named(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError  # most jobs need not import it

    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is no time zone. Use a name such as UTC or Europe/Berlin") from None


def _check_url(url: str, scheme: str, form: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in (scheme, f"{scheme}s") and parts.hostname and parts.port != 0
    except ValueError:  # its text would quote part of the password
        valid = False
    if not valid:
        raise ValueError(f"expected {scheme}://{form}")


def _as_origin(text: str) -> str:
    """Spell it as browsers do in the Origin header."""
    if not (match := re.fullmatch(r"(https?)://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?", text.lower())):
        raise ValueError(
            f"{text!r} is no origin. Name each as https://HOST or http://HOST:PORT, with no path"
        )
    scheme, host, port = match.groups("")
    return f"{scheme}://{host}{'' if (scheme, port) in (('http', ':80'), ('https', ':443')) else port}"
