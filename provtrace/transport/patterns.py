"""Patterns that stand for the exchanges of many scenarios, such as `scn-*`."""

import fnmatch
import re
from collections.abc import Iterable


def is_pattern(scenario: str) -> bool:
    return re.search(r"[*?[]", scenario) is not None


def as_regex(scenario: str, queue: str) -> str:
    """Translate a scenario's name or pattern to a regular expression that Python and RabbitMQ both read.

    A pattern never matches the broker's own exchanges, or the queue's.
    """
    spared = rf"(?!$|amq\.|{re.escape(queue)}\.(undecodable|unrouted)$)" if is_pattern(scenario) else ""
    return f"^{spared}{fnmatch.translate(scenario)}"


def matcher(scenarios: Iterable[str], queue: str) -> re.Pattern[str]:
    return re.compile("|".join(as_regex(scenario, queue) for scenario in sorted(scenarios)) or "(?!)")


def takes_provenance(binding_key: str) -> bool:
    """Whether a topic binding can match a key that ends in `.provenance`."""
    return binding_key.rpartition(".")[2] in ("#", "*", "provenance")
