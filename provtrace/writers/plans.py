"""Writes a workflow or template as YAML."""

from typing import Any

import yaml

from provtrace.schema.controls import code_point_escape, escape_controls


def write(document: dict[str, Any]) -> str:
    layout: dict[str, Any] = {"sort_keys": False, "default_flow_style": None, "width": 110}
    text = yaml.dump(document, Dumper=_Dumper, allow_unicode=True, **layout)
    return escape_controls(text, code_point_escape)


class _Dumper(yaml.SafeDumper):
    """Puts text with control characters in double quotes, the one style in which they can be escaped."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')
