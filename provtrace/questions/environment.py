"""What a step ran on, from the attributes that the wrapper gives it."""

from collections.abc import Mapping
from typing import Any

from provtrace.wording import some

_SHOWN = 8


def summary(attributes: Mapping[str, Any]) -> dict[str, str]:
    software, ranks, launcher = _software(attributes), attributes.get("ranks"), attributes.get("launcher")
    modules = attributes.get("modules")
    facts = {
        "interpreter": software.get("interpreter"),
        **{name: some(items, _SHOWN) for name, items in installed(attributes).items()},
        "modules": some([*map(str, modules)], _SHOWN) if isinstance(modules, list) else modules,
        "container": attributes.get("container"),
        "ranks": f"{ranks}, under {launcher}" if ranks and launcher else ranks,
        "array task": job.get("arrayTask") if isinstance(job := attributes.get("job"), dict) else None,
        "private files": attributes.get("privateFiles"),
    }
    return {name: str(value) for name, value in facts.items() if value}


def installed(attributes: Mapping[str, Any]) -> dict[str, list[str]]:
    """The `packages` that it loaded, with their versions, and the system's `programs` that it ran."""
    found, software = {}, _software(attributes)
    if isinstance(packages := software.get("packages"), dict):
        found["packages"] = [f"{name} {version}" for name, version in sorted(packages.items())]
    if isinstance(programs := software.get("programs"), list):
        found["programs"] = [*map(str, programs)]
    return found


def _software(attributes: Mapping[str, Any]) -> dict[str, Any]:
    software = attributes.get("software")
    return software if isinstance(software, dict) else {}
