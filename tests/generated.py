"""The files in docs/ that are made from the code. scripts/generate-docs writes them."""

import json

from provtrace.api.executor import build_schema
from provtrace.settings import Settings
from tests.message_schema import message_schema
from tests.program import ROOT
from tests.python_reference import python_reference


def generated():
    return {
        ROOT / "docs/message.schema.json": json.dumps(message_schema(), indent=2) + "\n",
        ROOT / "docs/schema.graphql": f"{build_schema(Settings())}\n",
        ROOT / "docs/python-reference.md": python_reference(),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
