"""Makes one activity of the ranks of a parallel launch."""

from typing import Any

from provtrace.recording import surroundings
from provtrace.recording.calls import Callers
from provtrace.recording.declaration import Declaration
from provtrace.recording.receipts import file_name
from provtrace.recording.reporter import recordable
from provtrace.recording.surroundings import Rank
from provtrace.recording.watch.survey import Survey
from provtrace.schema.masking import mask
from provtrace.settings import Settings


def shared_token(rank: Rank, declaration: Declaration, callers: Callers, settings: Settings) -> str | None:
    """The id suffix of the ranks that run one command with the same declarations. Secrets stay out of this hash."""
    if not (declaration.inputs or declaration.outputs or (declaration.is_command and settings.watch)):
        return None
    # Converted one by one, since a large value is cut short, which could hide a difference between ranks.
    parts = *vars(declaration).values(), *declaration.inputs, *declaration.outputs
    declared = mask([recordable(part, settings.not_secret) for part in parts], settings.not_secret)
    return file_name(repr((rank.launch, surroundings.working_folder(), declared, callers)))[:16]


def launch(rank: Rank) -> dict[str, Any]:
    """The attributes that say how the ranks were started, which their command does not show."""
    return {"launcher": rank.launcher} | ({"ranks": rank.size} if rank.size else {})


def shares_data(rank: Rank, survey: Survey) -> bool:
    """Whether what one rank wrote may derive from what another read. The tasks of a farm keep to themselves."""
    return rank.launcher == "mpirun" or survey.software.communicates or bool(survey.doubts())
