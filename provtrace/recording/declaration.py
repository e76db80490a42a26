"""What the user says of a step before it starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from provtrace.recording.slots import Slot
from provtrace.recording.warn import Gaps


@dataclass
class Declaration:
    """The options of `provtrace run` or `provtrace.step`."""

    name: str
    service: str | None = None
    type: str | None = None
    alias: str | None = None
    provenance: bool | None = None
    code: Path | None = None
    inputs: Sequence[Slot] = ()
    outputs: Sequence[Slot] = ()
    setups: Sequence[str] = ()
    builds: str | None = None
    pair: Sequence[str] | None = None
    """The inputs to pair outputs with, by name. Empty is all of them, and None is no pairing."""
    verify_checksum: bool = False
    watch: bool = True
    is_command: bool = False
    is_code_guessed: bool = False
    """Whether the code was picked out of a command, so that what is seen to run may correct it."""
    parameters: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    gaps: Gaps = field(default_factory=Gaps)
