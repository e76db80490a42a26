"""The command `invalidate`."""

from typing import Any

import click

from provtrace.cli.connecting import kind_option, library_command
from provtrace.cli.criteria import criteria_options
from provtrace.cli.listing import labels, print_columns, print_nodes, when
from provtrace.cli.options import as_of_option, column_option, json_option, limit_option, order_option
from provtrace.cli.output import heading, note, print_json
from provtrace.library.options import Order, Which
from provtrace.library.provenance import Provenance
from provtrace.questions.recalls import RecallReport
from provtrace.wording import counted, some


@library_command("person")
@click.argument("id", metavar="[ID|PATH]", required=False)
@click.option("--reason", help="Why it is bad.")
@click.option(
    "--lasting", is_flag=True, help="Follow the rewrites that do not say that they replace the data."
)
@click.option("--withdraw", is_flag=True, help="Withdraw its recalls, or the recall with this uid.")
@column_option
@as_of_option
@order_option
@limit_option
@json_option
@kind_option
@criteria_options
def invalidate(
    lab: Provenance,
    id: str | None,
    reason: str | None,
    lasting: bool,
    withdraw: bool,
    order: Order,
    limit: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Recall data, an activity or the selected steps, and with them everything downstream.

    An ID stands for every version so far or, with options that select steps, for those steps that read it. The
    recall covers results that are recorded later, but not what is rebuilt from clean inputs. On its own,
    this lists the standing recalls.
    """
    given = {key: value for key, value in options.items() if value}
    if bool(reason) + withdraw != bool(id or given) or (lasting and not reason):
        raise click.UsageError(
            "Give an ID or a selection with either --reason or --withdraw, or nothing at all."
        )
    recalls = []
    if reason:
        recalls = [lab.invalidate(id, reason, lasting=lasting, **given)]
    elif withdraw and id and given.keys() <= Which.__optional_keys__:
        note(f"{counted(len(lab.withdraw(id, **given)), 'recall')} withdrawn.")
    elif withdraw:
        raise click.UsageError(
            "Withdraw the recall of a selection or a column by its uid, which `provtrace invalidate` shows."
        )
    elif not (recalls := lab.recalls(order=order, limit=limit)):
        note("No standing recalls.")
    if as_json:
        print_json({"recalls": recalls})
        return
    for recall in recalls:
        _print(recall)


def _print(recall: RecallReport) -> None:
    heading(f"Recall of {_subject(recall)}, by {recall.by} at {when(recall.time)}: {recall.reason}")
    print_nodes("Recalled, and not replaced", recall.unreplaced, mark_recalls=False)
    print_nodes("Affected now", recall.affected, mark_recalls=False)
    print_columns("Columns that are affected now", recall.columns)
    print_nodes("To run again, in order", recall.rerun, mark_recalls=False)
    print_nodes("Affected, and since rebuilt", recall.rebuilt, mark_recalls=False)
    print_nodes("Taken for replacements; if they kept old rows, use --lasting", recall.replacements)
    if recall.is_clear:
        heading(
            f"All clear. It touched {counted(len(recall.activities), 'run')}, and nothing is left to run again."
        )


def _subject(recall: RecallReport) -> str:
    if not recall.selection:
        named = (
            some(list(dict.fromkeys(each.label for each in recall.targets)))
            or "something that has been removed"
        )
        return f"the column {recall.column} of {named} ({recall.uid})" if recall.column else named
    criteria = " ".join(f"--{key} {text}" for key, texts in recall.selection.items() for text in texts)
    return f"the steps with {criteria}{f' that read {labels(recall.targets)}' if recall.targets else ''} ({recall.uid})"
