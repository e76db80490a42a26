"""RabbitMQ's management API, for what AMQP cannot do: list exchanges, and set policies."""

import re
import ssl
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from provtrace.errors import ProvtraceError, root_cause
from provtrace.settings import Settings, without_password
from provtrace.transport.patterns import as_regex, takes_provenance
from provtrace.transport.queue import BINDING_KEY, Queue, connection_parameters

T = TypeVar("T")

_ALTERNATE = "alternate-exchange"
# Only one policy applies to an exchange, and ours must never displace its owner's.
_PRIORITY = -1000


class ManagementFails(ProvtraceError):
    """The management API is unreachable, or refused the request."""


class _Exchange(msgspec.Struct):
    name: str
    type: str
    arguments: dict[str, Any] = {}


class _Binding(msgspec.Struct):
    source: str
    destination: str
    routing_key: str


class _Policy(msgspec.Struct, rename="kebab"):
    name: str
    pattern: str
    apply_to: str
    priority: int
    definition: dict[str, Any]

    def applies_to(self, exchange: str) -> bool:
        with suppress(re.error):  # RabbitMQ knows a few constructs that Python does not
            return self.apply_to in ("all", "exchanges") and bool(re.search(self.pattern, exchange))
        return False


class Survey(NamedTuple):
    """The broker's exchanges and policies, and the exchanges that the queue is bound to."""

    exchanges: dict[str, _Exchange]
    bound: set[str]
    policies: list[_Policy]

    def policy_for(self, exchange: str) -> _Policy | None:
        applying = (policy for policy in self.policies if policy.applies_to(exchange))
        return max(applying, key=lambda policy: policy.priority, default=None)

    def alternate_of(self, exchange: str) -> object:
        policy = self.policy_for(exchange)
        return ((policy.definition if policy else {}) | self.exchanges[exchange].arguments).get(_ALTERNATE)


class Management:
    def __init__(self, url: str, settings: Settings, queue: Queue) -> None:
        broker: Any = connection_parameters(settings.require_broker())
        self._queue, self._vhost, self._shown = queue, broker.virtual_host, without_password(url)
        self._http = httpx.Client(
            base_url=url,
            auth=None if "@" in url else (broker.credentials.username, broker.credentials.password),
            verify=broker.ssl_options.context if broker.ssl_options else ssl.create_default_context(),
            timeout=settings.broker_timeout,
            trust_env=False,  # a proxy would see the password, and AMQP uses none either
        )

    def close(self) -> None:
        self._http.close()

    def survey(self) -> Survey:
        exchanges = self._get(
            list[_Exchange], "exchanges", disable_stats="true", columns="name,type,arguments"
        )
        bindings = self._get(list[_Binding], "queues", self._queue.name, "bindings")
        return Survey(
            {exchange.name: exchange for exchange in exchanges},
            {binding.source for binding in bindings if binding.routing_key == BINDING_KEY},
            self._get(list[_Policy], "policies"),
        )

    def catch_unrouted(self, scenario: str, survey: Survey) -> str | None:
        """Set a policy that sends a scenario's unrouted messages to the queue. Returns why that fails, or None."""
        name, unrouted, failure = self._policy_name(scenario), self._queue.unrouted, None
        if name not in (policy.name for policy in survey.policies):
            regex = as_regex(scenario, self._queue.name)
            policy = _Policy(name, regex, "exchanges", _PRIORITY, {_ALTERNATE: unrouted})
            try:
                self._call("PUT", "policies", name, json=msgspec.to_builtins(policy))
            except ManagementFails as error:
                failure = str(error)
        if (ruling := survey.policy_for(scenario)) is None:
            return failure
        if ruling.definition.get(_ALTERNATE) != unrouted:
            return (
                f'The policy {ruling.name!r} applies to it. Add "{_ALTERNATE}": "{unrouted}" to that policy.'
            )
        return None

    def remove_policy(self, scenario: str, survey: Survey) -> None:
        if (name := self._policy_name(scenario)) in (policy.name for policy in survey.policies):
            self._call("DELETE", "policies", name)

    def has_other_takers(self, exchange: str) -> bool:
        """Whether another queue is bound for its provenance, which then never reaches the alternate exchange."""
        return any(
            binding.destination != self._queue.name and takes_provenance(binding.routing_key)
            for binding in self._get(list[_Binding], "exchanges", exchange, "bindings", "source")
        )

    def _policy_name(self, scenario: str) -> str:
        return f"{self._queue.name}:{scenario}"

    def _get(self, shape: type[T], kind: str, *names: str, **query: str) -> T:
        try:
            return msgspec.json.decode(self._call("GET", kind, *names, params=query), type=shape)
        except ValueError as error:
            raise ManagementFails(f"{self._shown} is not RabbitMQ's management API: {error}.") from error

    def _call(self, method: str, kind: str, *names: str, **details: Any) -> bytes:
        path = "/".join(quote(part, safe="") for part in ("api", kind, self._vhost, *names))
        try:
            response = self._http.request(method, path, **details)
        except httpx.HTTPError as error:
            raise ManagementFails(
                f"Cannot use the management API {self._shown}: {root_cause(error)}."
            ) from error
        if response.is_success:
            return response.content
        advice = " Give its user the tag policymaker." if response.status_code in (401, 403) else ""
        raise ManagementFails(
            f"The management API {self._shown} answers {method} {kind} with {response.status_code}.{advice}"
        )
