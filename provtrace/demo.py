"""A small, made-up lattice-QCD campaign, as the messages that its jobs would send."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from provtrace.schema.envelope import Envelope

SCENARIO = "lattice-campaign"
CORRUPTED = "b340/cfg-3"

_ENSEMBLES = {"b340": 3.4, "b346": 3.46}
_CONFIGURATIONS = 4


def campaign() -> Iterator[Envelope]:
    jobs = _Jobs()
    for ensemble, beta in _ENSEMBLES.items():
        settings = {"id": f"{ensemble}/run.in", "type": "qcd:Parameters", "wasAttributedTo": "alice"}
        previous: list[dict[str, str]] = []
        for number in range(1, _CONFIGURATIONS + 1):
            job = f"{ensemble}-{number}"
            configuration = {"id": f"{ensemble}/cfg-{number}", "type": "qcd:Configuration"}
            correlator = {"id": f"{ensemble}/pion-{number}.h5", "type": "qcd:Correlator"}
            yield jobs.ran("generate", job, "alice", [settings, *previous], configuration, beta=beta)
            yield jobs.ran("measure", job, "charly", [configuration], correlator, kappa=0.1368)
            previous = [configuration]


class _Jobs:
    def __init__(self) -> None:
        self._clock = datetime(2026, 3, 2, 9, tzinfo=UTC)

    def ran(
        self, service: str, job: str, person: str, inputs: Any, outputs: Any, **parameters: Any
    ) -> Envelope:
        start, self._clock = self._clock, self._clock + timedelta(hours=1)
        body = {
            "input": inputs,
            "output": outputs,
            "activity": {
                "status": "succeeded",
                "startDate": start,
                "endDate": self._clock,
                "parameters": parameters,
            },
            "agent": {"type": "SoftwareAgent", "actedOnBehalfOf": {"id": person, "type": "Person"}},
        }
        return Envelope.of(SCENARIO, service, f"{service}-{job}", body)
