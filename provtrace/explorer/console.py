"""A GraphQL console, with the schema's reference and examples that fit what is stored."""

import json
from functools import cache
from typing import Any

from graphql import build_schema as read_sdl
from graphql import is_introspection_type, is_specified_scalar_type, parse, print_ast
from starlette.responses import Response

from provtrace.api.executor import build_schema
from provtrace.explorer.visit import Visit
from provtrace.settings import Settings

_EXAMPLES = {
    "A result": "{ entity(id: $id) { id type creationDate wasGeneratedBy { id parameters } } }",
    "Upstream": "{ entity(id: $id) { upstream { entities(first: 20) { totalCount nodes { id } } } } }",
    "Who": "{ who(id: $id) { agent { id type } deeds { role what } } }",
    "Recipe": "{ recipe(id: $id) { sources { id checksum } steps { code parameters } } }",
    "Failed steps": '{ find(where: {status: "failed"}) { activities { totalCount nodes { id endDate } } } }',
    "Scenarios": "{ scenarios { nodes { id activities { totalCount } } } }",
}


def console(visit: Visit) -> Response:
    made = visit.library.recent_result()
    id = json.dumps(made.id if made else "", ensure_ascii=False)
    examples = {
        name: print_ast(parse(query)).replace("$id", id)
        for name, query in _EXAMPLES.items()
        if made or "$id" not in query
    }
    return visit.page("console", examples=examples, types=_types(), print_ast=print_ast)


@cache
def _types() -> list[Any]:
    types = read_sdl(str(build_schema(Settings()))).type_map.values()
    described = (
        type for type in types if not (is_introspection_type(type) or is_specified_scalar_type(type))
    )
    return sorted(described, key=lambda type: (type.name != "Query", type.name))
