"""`harvest`, with the shipped rules and with a user's own."""

import hashlib

import h5py
import pytest

from provtrace import connect
from tests.graphs import ask, contents

NEW_RUN = (
    "New run, start from random configuration\nProgram version openQCD-2.4\nbeta = 5.7\nnth = 8, ntr = 16\n"
)
CONTINUATION = "Continuation run, start from configuration r1n2\nntr = 8\nConfiguration no 3 exported\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text, mode="w"):
        (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode, newline="\r\n") as file:
            file.write(text)

    return write


@pytest.fixture
def ensemble(write):
    write("log/r1.log", NEW_RUN + "Configuration no 1 exported\nConfiguration no 2 exported\n")
    write("input/r1.in", "[Lattice]\nbeta  5.70 # coupling\nntr 16\nc0 1.0\n")
    write("cnfg/r1n2", "two")
    write("log/r1.log~", NEW_RUN)


def test_openqcd_runs_continuations_and_measurements(provtrace, ensemble, write):
    write("log/r1.log", CONTINUATION, "a")
    write("input/r1.continue.in", "ntr 999\n")  # left from another run
    write("log/r1.ms3.log", "Configuration no 1 fully processed\nConfiguration no 3 fully processed\n")
    for name in ("cnfg/r1n3", "dat/r1.ms3.dat"):
        write(name, name)
    preview = provtrace.json("harvest", "data", "--dry-run")
    assert (len(preview["runs"]), preview["unmatched"]) == (
        3,
        ["data/input/r1.continue.in", "data/log/r1.log~"],
    )
    assert provtrace.activities() == []

    provtrace("harvest", "data")
    history = provtrace.json("upstream", "data/dat/r1.ms3.dat")
    assert sorted(entity["name"] for entity in history["entities"]) == ["r1.in", "r1n1", "r1n2", "r1n3"]
    assert [a["parameters"] for a in history["activities"]] == [
        {"beta": 5.7, "c0": 1.0, "ntr": 16},
        {"ntr": 8},
        {},
    ]
    assert {(a["startDate"], a["endDate"], a["status"]) for a in history["activities"]} == {
        (None, None, None)
    }
    assert [agent["id"] for agent in history["agents"]] == ["openqcd"]


def test_a_second_harvest_adds_only_what_is_new(provtrace, sqlite, ensemble, write, tmp_path):
    provtrace("harvest", "data")
    documents, edges = contents(sqlite)
    (tmp_path / "data/cnfg/r1n2").unlink()
    provtrace("harvest", "data")
    assert contents(sqlite) == (documents, edges)
    write("log/r1.log", CONTINUATION, "a")
    provtrace("harvest", "data")
    assert documents.items() <= contents(sqlite)[0].items()
    assert [
        len(a["generated"])
        for a in provtrace.json("query", "{ activities { nodes { generated { id } } } }")["data"][
            "activities"
        ]["nodes"]
    ] == [2, 1]


def test_a_run_that_a_wrapper_recorded_is_not_a_second_one(provtrace, ensemble):
    provtrace.shell("provtrace run --name ym1 -o data/cnfg/r1n2 touch data/cnfg/r1n2; provtrace harvest data")
    (activity,) = provtrace.activities("name parameters generated { name generations { uid } }")
    assert (activity["name"], activity["parameters"]["beta"]) == ("ym1", 5.7)
    assert sorted((made["name"], len(made["generations"])) for made in activity["generated"]) == [
        ("r1n1", 1),
        ("r1n2", 1),
    ]


@pytest.mark.parametrize("edited", [False, True])
def test_sfcf_names_its_parameter_file_by_checksum(provtrace, write, edited):
    write("p.in", "beta 3.5")
    md5 = hashlib.md5(b"beta 3.5").hexdigest()
    write("c_r0_n1", f"[run]\ndate  2022-01-19 11:03:58 +0100\nuser  ann\nparam_name p.in\nparam_md5 {md5}\n")
    if edited:
        write("p.in", "beta 9")
    provtrace("harvest", "data", "--rules", "sfcf")
    history = provtrace.json("upstream", "data/c_r0_n1")
    (activity,), (source,) = history["activities"], history["entities"]
    assert (activity["startDate"], history["agents"][0]["id"]) == ("2022-01-19T10:03:58Z", "ann")
    assert (activity["parameters"], source["checksum"][:3]) == (
        ({}, "md5") if edited else ({"beta": 3.5}, "sha")
    )


def test_hdf5_attributes_and_shapes(provtrace, write, tmp_path):
    write("cfg", "gauge field")
    write("broken.h5", "not HDF5")
    with h5py.File(tmp_path / "data/pion.h5", "w") as file:
        file.attrs.update(program="hadrons", configuration="cfg", kappa=0.1368)
        file.create_dataset("pion/corr", (4, 48), "f8").attrs["gamma"] = b"g5"
    assert "broken.h5" in provtrace("harvest", "data", status=1).stderr
    history = provtrace.json("upstream", "data/pion.h5")
    (activity,) = history["activities"]
    assert (activity["service"], history["entities"][0]["name"]) == ("hadrons", "cfg")
    assert activity["parameters"].items() >= {"kappa": 0.1368, "pion/corr@gamma": "g5"}.items()
    assert activity["parameters"]["pion/corr.shape"] == [4, 48]


RULES = r"""
- files: '(?P<ensemble>\w+)/(?P<name>\w+)\.xml'
  service: meta
  read: xml
  end: '{when}'
  parameters: {ensemble: '{ensemble}', beta: '{action.beta}', unit: '{action.beta@unit}', absent: '{nothing}'}
  outputs: [{id: '{name}'}]
"""


def test_a_users_rules_over_folder_names_and_xml(provtrace, write):
    write("rules.yaml", RULES)
    write("b34/good.xml", '<m xmlns="urn:x"><action><beta unit="1">3.4</beta></action></m>')
    write("b34/bomb.xml", '<!DOCTYPE m [<!ENTITY a "aa">]><m>&a;</m>')
    write("b34/date.xml", "<m><when>noon</when></m>")
    report = provtrace.json("harvest", "data", "--rules", "data/rules.yaml", status=1)
    assert [run["parameters"] for run in report["runs"]] == [{"ensemble": "b34", "beta": 3.4, "unit": 1}]
    bomb, date = report["faults"]
    assert ("bomb.xml: it is not XML" in bomb, "date.xml:1: activity.endDate" in date) == (True, True)


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        ("- {files: '(', service: s}", "rule 1: '(' is no regular"),
        ("- {file: x, service: s}", "unknown field `file`"),
    ],
)
def test_mistakes_in_rules_are_named(provtrace, write, rules, complaint):
    write("rules.yaml", rules)
    assert complaint in provtrace("harvest", "data", "--rules", "data/rules.yaml", status=1).stderr


def test_configurations_derive_from_each_other_however_they_were_stored(sqlite, write, tmp_path):
    ways = "block-exported", "exported and locally stored", "locally stored"
    write(
        "log/r1.log",
        NEW_RUN + "".join(f"Configuration no {n} {way} in 1 sec\n" for n, way in enumerate(ways)),
    )
    write("log/r1.log", CONTINUATION + "Configuration no 4 saved on the local disks\n", "a")
    write("input/r1.in", "c0 1.0\n0.5 0.5\n")
    with connect() as lab:
        assert ["line 2" in fault for fault in lab.harvest(tmp_path / "data").faults] == [True]
        ids = {entity.name: entity.id for entity in lab.find(kind="entity").entities}
        for n in range(5):
            found = lab.upstream(ids[f"r1n{n}"]).entities
            assert sorted(entity.name for entity in found) == ["r1.in", *(f"r1n{m}" for m in range(n))]


def test_a_configuration_is_written_once_although_the_one_before_it_turns_up(
    sqlite, ensemble, write, tmp_path
):
    with connect() as lab:
        lab.harvest(tmp_path / "data")
        write("cnfg/r1n1", "one")
        assert [run.was_recorded for run in lab.harvest(tmp_path / "data").runs] == [False]
        (second,) = lab.find(kind="entity", name="r1n2").entities
    found = ask(sqlite, f'{{ entity(id: "{second.id}") {{ generations {{ uid }} }} }}')
    assert len(found["entity"]["generations"]) == 1
