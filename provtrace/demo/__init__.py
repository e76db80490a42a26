"""A made-up lattice-QCD campaign, as the messages that its jobs would send.

Alice sets the parameters and generates configurations, Bob verifies them, and Charly measures. Along the
way openQCD is upgraded, Charly generates one ensemble himself, and one configuration skips verification.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from provtrace.schema.envelope import Envelope

SCENARIO = "lattice-campaign"
PLANS = [Path(__file__).with_name(name) for name in ("workflow.yaml", "template.yaml")]
CORRUPTED = "b340/cfg-3"
UNVERIFIED = "b355/cfg-4"
CONFIGURATIONS = 4

Json = dict[str, Any]


class Ensemble(NamedTuple):
    name: str
    beta: float
    generated_by: str
    upgraded_at: int
    """The number of the first configuration that openQCD 2.4 made."""


ENSEMBLES = (
    Ensemble("b340", 3.4, "alice", 5),
    Ensemble("b346", 3.46, "alice", 3),
    Ensemble("b355", 3.55, "charly", 1),
)


def campaign() -> Iterator[Envelope]:
    jobs = _Jobs()
    for version in ("2.0", "2.4"):
        source = _data(f"src/openQCD-{version}.tar.gz", "Source")
        yield jobs.run(
            "build", "Build", version, "alice", [source], _binary(version), {"cc": "gcc 13", "flags": "-O2"}
        )
    for ensemble in ENSEMBLES:
        for number in range(1, CONFIGURATIONS + 1):
            yield from _configuration(jobs, ensemble, number)


def _configuration(jobs: "_Jobs", ensemble: Ensemble, number: int) -> Iterator[Envelope]:
    name, job = ensemble.name, f"{ensemble.name}-{number}"
    version = "2.4" if number >= ensemble.upgraded_at else "2.0"
    settings = _data(f"{name}/run.in", "Parameters") | {"wasAttributedTo": _person("alice")}
    request = _data("pion.toml", "MeasurementParameters") | {"wasAttributedTo": _person("charly")}
    previous = [_data(f"{name}/cfg-{number - 1}", "Configuration")] if number > 1 else []
    configuration = _data(f"{name}/cfg-{number}", "Configuration")
    metadata = _data(f"{name}/cfg-{number}.xml", "Metadata")
    certificates = (
        [] if configuration["id"] == UNVERIFIED else [_data(f"{name}/cfg-{number}.ok", "Certificate")]
    )
    xml = _data(f"{name}/pion-{number}.xml", "XmlInput")

    yield jobs.run(
        "openqcd",
        "Generation",
        job,
        ensemble.generated_by,
        [settings, *previous],
        configuration,
        {"beta": ensemble.beta, "tau": 2.0},
        code={"name": "openQCD", "version": version},
        setup=_binary(version),
    )
    yield jobs.run("metadata", "Extraction", job, "bob", [configuration], metadata)
    for certificate in certificates:
        yield jobs.run("verifier", "Verification", job, "bob", [metadata], certificate)
    parameters = {"kappa": 0.1368, "sources": 4}
    yield jobs.run("xml-generator", "Preparation", job, "charly", [request, *certificates], xml, parameters)
    correlator = _data(f"{name}/pion-{number}.h5", "Correlator")
    code = {"name": "hadrons", "version": "1.3"}
    yield jobs.run("hadrons", "Measurement", job, "charly", [configuration, xml], correlator, code=code)


class _Jobs:
    """Builds the message for each job, and advances a made-up clock."""

    def __init__(self) -> None:
        self._clock = datetime(2026, 3, 2, 9, tzinfo=UTC)
        self._count = 0

    def run(
        self,
        service: str,
        type: str,
        job: str,
        person: str,
        inputs: list[Json],
        output: Json,
        parameters: Json | None = None,
        code: Json | None = None,
        setup: Json | None = None,
    ) -> Envelope:
        start, self._clock = self._clock, self._clock + timedelta(hours=6 if setup else 1)
        self._count += 1
        activity = {
            "type": f"qcd:{type}",
            "status": "succeeded",
            "startDate": start,
            "endDate": self._clock,
            "parameters": parameters,
            "attributes": {
                "host": f"n{41 + self._count % 3:03}",
                "code": code or {"name": service, "version": "1.0"},
            },
        }
        agent = {"type": "SoftwareAgent", "actedOnBehalfOf": _person(person)}
        body = {"input": inputs, "output": output, "setups": setup, "activity": activity, "agent": agent}
        return Envelope.of(SCENARIO, service, f"{service}-{job}", body)


def _data(id: str, type: str) -> Json:
    return {"id": id, "type": f"qcd:{type}", "checksum": f"sha256:{sha256(id.encode()).hexdigest()}"}


def _binary(version: str) -> Json:
    return _data(f"bin/qcd1-{version}", "Program")


def _person(name: str) -> Json:
    return {"id": name, "type": "Person", "actedOnBehalfOf": {"id": "lattice-group", "type": "Organization"}}
