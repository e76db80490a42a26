"""No recorded text reaches a terminal as control characters, and none is lost for that."""

import json
import os
import pty
import subprocess

import pytest
import yaml
from prov.model import ProvDocument

from tests.graphs import message, record

# An 8-bit CSI, a delete, an override of direction, a line separator and an invisible tag.
BEYOND_C0 = "é\x9b2J\x7f\u202e\u2028\U000e0041"
NASTY = f"\x1b]0;x\x07\r\b{BEYOND_C0}"


def controls(text):
    return {character for character in text if not character.isprintable()} - {"\n"}


@pytest.fixture
def recorded(provtrace, sqlite):
    def recorded(text):
        facts = {"command": ["echo", text], "directory": f"/{text}", "environment": {text: text}}
        activity = {"name": text, "type": text, "parameters": {text: text}, "attributes": facts}
        record(sqlite, message(input={"id": text, "type": text}, output="out", activity=activity))
        return provtrace

    return recorded


@pytest.mark.parametrize(
    "command",
    [
        "upstream out --json",
        "show process --json",
        "recipe out",
        "recipe out --script",
        "template infer",
        "query {entities{nodes{id}}}",
        "query --sparql CONSTRUCT{?a?b?c}{?a?b?c}",
        *(f"export --format {name}" for name in ("prov-json", "turtle", "ro-crate", "dot", "svg", "dump")),
    ],
)
def test_output_has_no_control_characters(recorded, command):
    printed = recorded(NASTY)(*command.split(), text=False).stdout.decode()
    assert "2J" in printed
    assert not controls(printed)


def test_json_yaml_and_dumps_still_say_the_same(recorded):
    provtrace = recorded(NASTY)
    assert provtrace.json("upstream", "out")["entities"][0]["id"] == NASTY
    assert yaml.safe_load(provtrace("template", "infer").stdout) == provtrace.json("template", "infer")
    provtrace.shell("provtrace export --format dump | provtrace import --store copy.db -")
    assert provtrace.json("show", "process", "--store", "copy.db")["parameters"] == {NASTY: NASTY}


@pytest.mark.parametrize(
    ("format", "syntax"), [("prov-json", "json"), ("prov-xml", "xml"), ("turtle", "rdf")]
)
def test_prov_still_says_the_same(recorded, format, syntax):
    printed = recorded(BEYOND_C0)("export", "--format", format).stdout
    assert not controls(printed)
    read = ProvDocument.deserialize(content=printed.encode(), format=syntax)
    assert json.dumps(BEYOND_C0) in read.serialize(format="json")


def test_a_format_with_no_escapes_is_spelled_out_for_a_terminal_alone(recorded):
    provtrace, command = recorded(NASTY), ["provtrace", "export", "--format", "prov-n"]
    assert BEYOND_C0 in provtrace.run(command).stdout
    screen, terminal = pty.openpty()
    subprocess.run(command, stdout=terminal, env=provtrace.environment, check=True)
    shown = os.read(screen, 2**16).decode().replace("\r\n", "\n")
    os.close(screen), os.close(terminal)
    assert "2J" in shown
    assert not controls(shown)


@pytest.mark.parametrize("arguments", [["status", NASTY], ["import", NASTY], [f"--{NASTY}"], [NASTY]])
def test_a_complaint_has_no_control_characters(provtrace, arguments):
    assert not controls(provtrace(*arguments, status=2, text=False).stderr.decode())
