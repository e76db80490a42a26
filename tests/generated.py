"""The files in docs/ that are made from the code. scripts/generate-docs writes them."""

import json

from provtrace.api.executor import build_schema
from provtrace.schema.message import Message
from provtrace.settings import Settings
from tests.program import ROOT
from tests.python_reference import python_reference


def generated():
    message_schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **Message.model_json_schema(),
    }
    return {
        ROOT / "docs/message.schema.json": json.dumps(message_schema, indent=2) + "\n",
        ROOT / "docs/schema.graphql": f"{build_schema(Settings())}\n",
        ROOT / "docs/python-reference.md": python_reference(),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
