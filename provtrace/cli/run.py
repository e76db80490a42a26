"""The `run` command."""

import os
from pathlib import Path
from typing import Any

import click

from provtrace.cli.options import assignments, command
from provtrace.recording.code import real_program
from provtrace.recording.declaration import Declaration
from provtrace.recording.slots import Slot
from provtrace.recording.warn import Gaps, tolerated, warn
from provtrace.recording.wrapper import wrap

Texts = tuple[str, ...]

_FILE_CONTENT = "a parameter file's content"


def _unread(flags: Any) -> Any:
    """Leave the flags as they are. The wrapper loads the settings itself, so that a wrong one stops no job."""
    return flags


@command("scenario", "person", load=_unread, context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option("--input", "-i", "inputs", multiple=True, metavar="FILES", help="Files that the command reads.")
@click.option(
    "--output", "-o", "outputs", multiple=True, metavar="FILES", help="Files that the command writes."
)
@click.option(
    "--parameter", "-p", "parameters", multiple=True, metavar="NAME=VALUE", help="A parameter to record."
)
@click.option(
    "--parameters",
    "files",
    multiple=True,
    metavar="FILE",
    help="A file of parameters: JSON, YAML, TOML, INI, Fortran namelists or `name value` lines.",
)
@click.option("--name", metavar="NAME", help="The command's name.  [default: the service, or the program]")
@click.option("--service", metavar="NAME", help="The service that it belongs to.  [default: the name]")
@click.option("--type", metavar="TYPE", help="The kind of step, such as qcd:Generation.")
@click.option("--as", "alias", metavar="ALIAS", help="A name for this call within the step that calls it.")
@click.option(
    "--code",
    type=click.Path(readable=False, path_type=Path),
    help="The program or script to record as the code.  [default: found in the command]",
)
@click.option(
    "--setup", "setups", multiple=True, metavar="NAME|PATH", help="An environment or build that it relies on."
)
@click.option("--builds", metavar="NAME", help="Record that it builds this setup, for a later --setup.")
@click.option("--pair", is_flag=True, help="Derive each output from the inputs that match its name.")
@click.option(
    "--pair-with", multiple=True, metavar="NAME", help="Like --pair, but match only the input with this name."
)
@click.option("--verify-checksum", is_flag=True, help="Refuse an input that changed since it was produced.")
@click.option(
    "--no-watch", is_flag=True, help="Record only the declared files, and load nothing into the job."
)
@click.option("--skip-large-checksums", is_flag=True, help="Take no checksums of files over 256 MiB.")
@click.option(
    "--with-provenance/--without-provenance",
    "provenance",
    default=None,
    help="Record this command or not, whatever the settings say.",
)
def run(
    flags: dict[str, Any], words: Texts, skip_large_checksums: bool, no_watch: bool = False, **options: Any
) -> None:
    """Run a command, and record what it read and wrote.

    It watches which files the command opens, so none has to be declared. A declaration adds a role, a kind
    or a check.

    \b
    FILES is a path, a folder, a URL, a glob or a comma list, optionally behind [NAME][:KIND][+|*]=
      -i run1.in                    exactly this file
      -o 'cnfg/run1n*'              one or more
      -i 'shards:Shard+=part/*'     one or more, each recorded as a Shard
      -o 'logs*=*.log'              zero or more

    An argument of the command that is just {NAME}, {inputs} or {outputs} becomes those paths. The command
    can append NAME=VALUE or output=PATH lines to the file $PROVTRACE_REPORT.
    """
    flags |= {"checksum_large_files": False} if skip_large_checksums else {}
    flags |= {"watch": False} if no_watch else {}
    wrap(words, lambda: _declaration(words, **options), flags)


def _declaration(
    words: Texts,
    inputs: Texts,
    outputs: Texts,
    parameters: Texts,
    files: Texts,
    name: str | None,
    code: Path | None,
    pair: bool,
    pair_with: Texts,
    **details: Any,
) -> Declaration:
    if code and not os.path.exists(code):
        warn(f"the code has no checksum: {code} does not exist.")
    is_guessed = code is None
    with tolerated("the program is not found"):
        code = code or real_program(words)
    stated, gaps = dict[str, Any](), Gaps()
    if files:
        with gaps.tolerating(_FILE_CONTENT):
            stated = _parameters_in(files, gaps)
    for text in parameters:
        with gaps.tolerating("a parameter"):
            stated |= assignments((text,))
    return Declaration(
        name or details["service"] or (code or Path(words[0])).name,
        code=code,
        is_command=True,
        is_code_guessed=is_guessed,
        inputs=[*map(Slot.parse, inputs), *(Slot((file,), "parameters") for file in files)],
        outputs=[*map(Slot.parse, outputs)],
        parameters=stated,
        pair=pair_with if pair or pair_with else None,
        gaps=gaps,
        **details,
    )


def _parameters_in(files: Texts, gaps: Gaps) -> dict[str, Any]:
    from provtrace.readers.parameters import read_parameters  # most jobs need not import these
    from provtrace.readers.parameters.names import gathered

    def on_fault(reason: str) -> None:
        gaps.add(_FILE_CONTENT)
        warn(f"{_FILE_CONTENT} is not recorded in full: {reason}")

    return gathered(pair for file in files for pair in read_parameters(Path(file), on_fault).items())
