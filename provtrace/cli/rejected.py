"""rejected, and its list, show, retry and drop."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from provtrace.cli.options import command, command_group, json_option
from provtrace.cli.output import counted, for_output, note, print_json, printable, table
from provtrace.cli.reading import open_graph
from provtrace.errors import ProvtraceError
from provtrace.graph.view import Graph
from provtrace.ingest import messages, writer
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Rejected
from provtrace.schema.terms import Span
from provtrace.schema.times import iso
from provtrace.settings import Settings

_SHORT_UID = 13
_uids = click.argument("uids", metavar="[UID]...", nargs=-1)
_all = click.option("--all", "everything", is_flag=True, help="Every rejected message.")


rejected = command_group("rejected", "List, show, retry or drop the messages that were rejected.")


@command(group=rejected, name="list")
@json_option
def list_(settings: Settings, as_json: bool) -> None:
    """List them, oldest first."""
    with open_graph(settings) as graph:
        found = sorted(map(_summary, _every(graph)), key=lambda item: (item["received"], item["uid"]))
    if as_json:
        print_json(found)
    elif found:
        table(
            ((m["uid"][:_SHORT_UID], f"{m['received'][:19]}Z", m["routingKey"], m["reason"]) for m in found),
            0,
        )
    else:
        note("No rejected messages.")


@command(group=rejected)
@click.argument("uid")
@click.option("--raw", is_flag=True, help="Write the body alone, byte for byte.")
@json_option
def show(settings: Settings, uid: str, raw: bool, as_json: bool) -> None:
    """Show one, with its body. The start of a uid is enough."""
    with open_graph(settings) as graph:
        (message,) = _chosen(graph, (uid,), everything=False)
    body = message.body.decode(errors="backslashreplace")
    if raw:
        sys.stdout.buffer.write(for_output(message.body, sys.stdout.buffer))
    elif as_json:
        print_json(_summary(message) | {"body": body})
    else:
        table(_summary(message).items(), 0)
        click.echo(f"\n{printable(body[:2000])}{' ... (--raw gives all of it)' if len(body) > 2000 else ''}")


@command(group=rejected)
@_uids
@_all
def retry(settings: Settings, uids: tuple[str, ...], everything: bool) -> None:
    """Read them again, as after a change of settings or an upgrade."""
    stored = failed = 0
    with open_graph(settings) as graph:
        for message in _chosen(graph, uids, everything):
            if again := messages.retry(graph.store, message, settings):
                note(f"{again.uid[:_SHORT_UID]}: {again.reason}")
                failed += 1
            else:
                stored += 1
    click.echo(f"{counted(stored, 'message')} stored, {failed:,} still rejected.")
    sys.exit(failed > 0)


@command(group=rejected)
@_uids
@_all
def drop(settings: Settings, uids: tuple[str, ...], everything: bool) -> None:
    """Delete them for good."""
    with open_graph(settings) as graph:
        chosen = {message.uid for message in _chosen(graph, uids, everything)}
        writer.remove(graph.store, chosen)
    click.echo(f"{counted(len(chosen), 'message')} dropped.")


def _every(graph: Graph) -> Iterator[Rejected]:
    return graph.scan(Span.of(Kind.REJECTED), Rejected, page=20)  # each may have megabytes


def _chosen(graph: Graph, prefixes: tuple[str, ...], everything: bool) -> Iterator[Rejected]:
    if bool(prefixes) == everything:
        raise click.UsageError("Give either uids or --all.")
    if everything:
        return _every(graph)
    span = Span.of(Kind.REJECTED)
    known = [hit.uid for hit in graph.store.find(span, graph.store.count(span))]
    uids = []
    for prefix in prefixes:
        matches = [uid for uid in known if uid.startswith(prefix)]
        if len(matches) != 1:
            raise ProvtraceError(
                f"{len(matches)} rejected messages start with {prefix!r}. See: provtrace rejected"
            )
        uids += matches
    return iter(graph.load(uids, Rejected).values())


def _summary(message: Rejected) -> dict[str, Any]:
    return {
        "uid": message.uid,
        "received": iso(message.received),
        "exchange": message.exchange,
        "routingKey": message.routing_key,
        "bytes": len(message.body),
        "reason": message.reason,
    }
