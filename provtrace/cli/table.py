"""The command `table`."""

import sys
from typing import Any

import click

from provtrace.cli.connecting import library_command
from provtrace.cli.criteria import criteria_options
from provtrace.cli.options import json_option
from provtrace.cli.output import for_output, print_json
from provtrace.library.provenance import Provenance
from provtrace.writers.spreadsheet import csv_lines


@library_command(name="table")
@criteria_options
@click.option("--superseded", is_flag=True, help="Include the runs whose outputs have since been replaced.")
@json_option
def table_(lab: Provenance, as_json: bool, **arguments: Any) -> None:
    """Print one row a run, with its parameters and results, as CSV.

    The parameters of the steps upstream of each run are columns too, and --parameter selects by them as well.
    Runs whose outputs have since been replaced are left out, unless --superseded is passed.
    """
    answer = lab.table(**arguments)
    if as_json:
        print_json(answer.rows)
    else:
        lines = csv_lines([answer.columns, *([*row.values()] for row in answer)])
        text = "".join(f"{line[:-2]}\n" for line in lines)  # as shell tools expect
        sys.stdout.buffer.write(for_output(text.encode(), sys.stdout.buffer))
