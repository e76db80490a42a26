import doctest
import json
import re

import jsonschema
import pytest

from provtrace.demo import campaign
from provtrace.ingest.messages import ingest
from tests.generated import generated
from tests.graphs import SETTINGS, ask, layers, message, record
from tests.program import ROOT
from tests.test_message import WHOLE

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def test_the_generated_schemas_are_current():
    for path, text in generated().items():
        assert path.read_text() == text, "Run scripts/generate-docs."


def test_the_json_schema_takes_what_the_collector_takes():
    schema = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/message.schema.json").read_text()))
    for body in [
        WHOLE,
        {"input": '["a"]', "output": 7, "timestamp": 0},
        *(json.loads(m.body) for m in campaign()),
    ]:
        schema.validate(body)
    assert not any(map(schema.is_valid, [{"input": True}, {"output": {}}, {"activity": {"status": "fine"}}]))


def test_the_example_messages_are_accepted(sqlite):
    examples = blocks(ROOT / "docs/messages.md", "json")
    assert examples
    record(sqlite, *(message(**json.loads(example)) for example in examples))


def test_the_example_queries_have_answers_in_the_demo(sqlite):
    ingest(sqlite, [*campaign(), *layers()], SETTINGS)
    examples = [example for page in PAGES for example in blocks(page, "graphql")]
    assert examples
    for example in examples:
        assert all(ask(sqlite, example).values())


def transcript_of(page):
    needs_make = " make " in "".join(blocks(page, "console"))
    return pytest.param(page, id=page.name, marks=[pytest.mark.servers] if needs_make else [])


@pytest.mark.parametrize("page", [transcript_of(page) for page in PAGES if blocks(page, "console")])
def test_transcripts_print_what_the_docs_show(provtrace, page, monkeypatch):
    """In `console` and `pycon` blocks, `...` stands for any text."""
    provtrace.environment["REPOSITORY"] = str(ROOT)
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            if exported := re.fullmatch(r"export (\w+)=(.*)", command):
                provtrace.environment[exported[1]] = provtrace.shell(f"printf %s {exported[2]}").stdout
                continue
            printed = provtrace.shell(f"{command} 2>&1 || test $? = 1").stdout
            assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed, re.DOTALL), printed
    monkeypatch.chdir(provtrace.folder)
    session = doctest.DocTestParser().get_doctest("".join(blocks(page, "pycon")), {}, page.name, None, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session).failed


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
