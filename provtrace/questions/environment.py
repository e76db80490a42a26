"""What a step ran on, from the attributes that the wrapper or a workflow tool gives it."""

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
        "conda": _conda(attributes.get("conda")),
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


def _conda(environment: Any) -> Any:
    """A workflow tool gives an environment's name, or the content of its file."""
    packages = environment.get("dependencies") if isinstance(environment, dict) else None
    return some([*map(str, packages)], _SHOWN) if isinstance(packages, list) else environment


def _software(attributes: Mapping[str, Any]) -> dict[str, Any]:
    software = attributes.get("software")
    return software if isinstance(software, dict) else {}
