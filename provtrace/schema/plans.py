"""Plans. A workflow is a community's general outline of steps, and a template is a group's refinement of it."""

from typing import Any, Literal

import msgspec


class PlanStep(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    description: str | None = None
    refines: str | None = None
    """The workflow's step that this is all or part of."""
    type: str | None = None
    service: str | None = None
    code: str | None = None
    role: str | None = None
    """The expertise that it takes."""
    after: list[str] = []
    """The steps that it takes data from. By default, those that make the kinds that it needs."""
    inputs: list[str] = []
    outputs: list[str] = []
    parameters: list[str] = []
    optional: list[str] = []
    """Those of its inputs, parameters and earlier steps that a run may lack."""
    count: int | None = None
    """How many activities it was inferred from."""


class Outline(msgspec.Struct, frozen=True, omit_defaults=True):
    layer: Literal["workflow", "template"]
    steps: list[tuple[str, PlanStep]]
    description: str | None = None
    refines: str | None = None
    scenario: str | None = None
    """If given, only its activities are linked."""

    def step(self, name: str) -> PlanStep:
        return next(step for own, step in self.steps if own == name)

    def before(self, name: str) -> set[str]:
        """The other steps that this one takes data from."""
        step = self.step(name)
        makers = {other for other, maker in self.steps if set(maker.outputs) & set(step.inputs)}
        return (set(step.after) or makers) - {name}

    def as_document(self, name: str) -> dict[str, Any]:
        """The plan in the shape of its YAML file."""
        fields = msgspec.to_builtins(self)
        return {
            fields.pop("layer"): name,
            **{k: v for k, v in fields.items() if k != "steps"},
            "steps": dict(fields["steps"]),
        }
