"""YAML is read by the rules of version 1.2."""

import math

import pytest
import yaml

from provtrace.readers import yaml12


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *(
            (text, text)
            for text in ("12:30:00", "NO", "on", "y", "0123", "2026-03-01", "1234e567", "2026_03")
        ),
        ("1e-8", 1e-8),
        ("3.40", 3.4),
        ("-7", -7),
        ("100_000", 100000),
        ("0x1F", 31),
        ("True", True),
        ("~", None),
        ("", None),
        ("-.inf", -math.inf),
        ("'7'", "7"),
        ("!!str 7", "7"),
        ("!!float '0.5'", 0.5),
        ("!include more.yaml", "!include more.yaml"),
        ("!!python/tuple [1, 2]", [1, 2]),
    ],
)
def test_scalars(written, value):
    loaded = yaml12.load(f"x: {written}".encode())["x"]
    assert (loaded, type(loaded)) == (value, type(value))


def test_keys_and_versions_stay_as_written():
    text = "{on: 1, 010: 2, version: 2.10, apiVersion: 1.20, python: [3.9, 3.10], conversion: 2.10}"
    assert yaml12.load(text) == {
        "on": 1,
        "010": 2,
        "version": "2.10",
        "apiVersion": "1.20",
        "python": ["3.9", "3.10"],
        "conversion": 2.1,
    }


def test_a_mapping_inherits_what_it_does_not_set():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}"
    assert yaml12.load(text)["c"] == {"x": 3, "y": 1, "z": 2}


_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (_BOMB, "aliases stand for more"),
        ("a: &a [*a]", "refers to nothing"),
        ("[" * 500, "levels deep"),
        ("a: 1\na: 2", "'a' is given twice"),
        ("a: 1\n---\na: 2", "several YAML documents"),
    ],
    ids=["bomb", "circle", "deep", "repeat", "documents"],
)
def test_refusals(text, reason):
    with pytest.raises((yaml.YAMLError, ValueError), match=reason):
        yaml12.load(text)
