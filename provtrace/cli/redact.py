"""redact."""

import sys
from collections import Counter

import click
from msgspec.structs import asdict

from provtrace.cli.options import command
from provtrace.cli.output import counted, heading, note, table
from provtrace.cli.reading import open_graph
from provtrace.ingest.redact import Redaction
from provtrace.schema.nodes import encode
from provtrace.settings import Settings


@command()
@click.argument("value", required=False)
@click.option("--yes", is_flag=True, help="Do not ask.")
def redact(settings: Settings, value: str | None, yes: bool) -> None:
    """Remove a leaked value from everything stored, for good.

    Without VALUE it is read from standard input, which keeps it out of the shell's history.
    """
    if value in (None, "-"):
        typed = click.prompt("Value", hide_input=True, err=True) if sys.stdin.isatty() else None
        value = typed or sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    with open_graph(settings) as graph:
        redaction = Redaction(graph.store, str(value))
        places: Counter[tuple[str, str]] = Counter()
        records = 0
        for records, (node, scrubbed) in enumerate(redaction.find(), 1):  # noqa: B007
            changed = (
                name for name, old in asdict(node).items() if encode(old) != encode(getattr(scrubbed, name))
            )
            places.update((type(node).__name__.lower(), name) for name in changed)
        heading(f"The value is in {counted(records, 'record')}, and will be masked in any that arrive later.")
        table((f"{count:>7,}", kind, name) for (kind, name), count in sorted(places.items()))
        if not (yes or (sys.stdin.isatty() and click.confirm("This cannot be undone. Go on?", err=True))):
            note("Nothing was changed. To go ahead, pass --yes.")
            sys.exit(1)
        redaction.apply()
    click.echo("Redacted. Revoke the secret too: backups, logs and the broker are beyond this command.")
