"""Call edges, aliases, and opting in and out."""

import pytest

RUN = "provtrace run --name"


def calls(provtrace):
    found = provtrace.activities("name calledBy { alias caller { name } }")
    return [
        (
            *(call["caller"]["name"] for call in a["calledBy"]),
            a["name"],
            *filter(None, (c["alias"] for c in a["calledBy"])),
        )
        for a in found
    ]


def test_calls_cross_processes_and_an_alias_lands_on_one_edge(provtrace):
    provtrace.shell(
        f"{RUN} top --scenario lab sh -c '{RUN} fit --as fast {RUN} inner true; {RUN} fit --as slow true'"
    )
    assert calls(provtrace) == [("top",), ("top", "fit", "fast"), ("fit", "inner"), ("top", "fit", "slow")]
    top, fit, inner, _ = provtrace.activities("id scenario endDate calls { endDate }")
    assert (fit["calls"], inner["scenario"]) == ([{"endDate": inner["endDate"]}], "lab")
    drawn = provtrace("show", top["id"]).stdout.split("Calls\n")[1]
    assert [line.split("-")[0] for line in drawn.splitlines()] == [
        "  top",
        "  ├─ fit",
        "  │  └─ inner",
        "  └─ fit",
    ]
    assert not any((provtrace.folder / "home/spool/calls").iterdir())


@pytest.mark.parametrize(
    ("second_call", "complaint"),
    [
        ('b --as ""', "alias is empty"),
        ("b --as top", "name of a command"),
        ("b --as a", "name of a command"),
        ("b --as b", "name of a command"),
        ("b --as fast", "already used"),
    ],
)
def test_aliases_that_are_refused(provtrace, second_call, complaint):
    done = provtrace.shell(
        f"{RUN} top sh -c '{RUN} a --as fast true; {RUN} {second_call} echo ran'", status=2
    )
    assert (done.stdout, complaint in done.stderr) == ("", True)


def test_another_caller_may_use_the_same_alias(provtrace):
    provtrace.shell(f"{RUN} top {RUN} a --as fast {RUN} b --as fast true")
    assert calls(provtrace) == [("top",), ("top", "a", "fast"), ("a", "b", "fast")]


def test_a_transparent_command_leaves_no_node_and_marks_none_of_its_calls(provtrace):
    provtrace.shell(f"{RUN} top {RUN} glue --without-provenance {RUN} glue:sub {RUN} glue {RUN} leaf true")
    assert calls(provtrace) == [("top",), ("top", "glue"), ("glue", "leaf")]


def test_marks_in_the_config_file_are_inherited_by_name(provtrace, tmp_path):
    (tmp_path / "c.yaml").write_text("without_provenance: [a]\nwith_provenance: ['a:kept']")
    provtrace.set(config="c.yaml")
    provtrace.shell(f"""for name in a a:b ab a:kept:c; do {RUN} $name true; done
                        {RUN} a:forced --with-provenance true; {RUN} a {RUN} callee true""")
    assert calls(provtrace) == [("ab",), ("a:kept:c",), ("a:forced",), ("callee",)]
