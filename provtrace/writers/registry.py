"""Finds the installed writers, by a format's name or an output's suffix."""

from pathlib import Path
from typing import IO

from provtrace import plugins
from provtrace.errors import UsageError
from provtrace.plugins import Plugin
from provtrace.writers.writer import Subject, Writer

__all__ = ["Subject", "file_in_folder", "format_for", "formats", "write"]

_GROUP = "provtrace.writers"


def formats() -> list[str]:
    """The names of the installed formats. No writer is imported for this."""
    return list(plugins.installed(_GROUP))


def format_for(path: Path) -> str | None:
    """The format that a file's suffix stands for. Ours come first."""
    writers = plugins.working(_GROUP, Writer)
    return next((it.entry.name for it, writer in writers if writer.suffix == path.suffix.lower()), None)


def file_in_folder(format: str) -> str | None:
    """If the format's output is a folder, the name of the file to write there."""
    writer: Writer = _plugin(format).load(Writer)
    return writer.file_in_folder


def write(format: str, subject: Subject, file: IO[bytes]) -> None:
    plugin = _plugin(format)
    writer: Writer = plugin.load(Writer)
    with plugin.blamed("failed"):
        writer.write(subject, file)


def _plugin(format: str) -> Plugin:
    if plugin := plugins.installed(_GROUP).get(format):
        return plugin
    raise UsageError(f"There is no format {format!r}. Choose one of: {', '.join(formats())}.")
