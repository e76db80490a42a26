"""Writes the Python reference from the library's signatures and docstrings."""

import ast
import inspect
import re
import textwrap
from itertools import pairwise
from typing import get_args, get_type_hints

from provtrace import public
from provtrace.library.options import Where, Which
from provtrace.questions.answers import Answer

_HEAD = """# Python reference

`scripts/generate-docs` writes this page from the code. [Python](python.md) has the examples.

A `Ref` is an id, a uid, a path or a node. `**which` takes {which}.
`**where` takes {where}.
"""


def python_reference():
    keys = {
        name: ", ".join(f"`{key}`" for key in kind.__annotations__)
        for name, kind in [("which", Which), ("where", Where)]
    }
    parts, returned = [_HEAD.format(**keys), _function(public.connect)], []
    for group in public.Provenance.__mro__:
        methods = [m for name, m in vars(group).items() if inspect.isfunction(m) and not name.startswith("_")]
        returned += [get_type_hints(method)["return"] for method in methods]
        parts += map(_function, methods)
    parts.append(
        "## Answers\n\nA `Node` is an `Entity`, `Activity` or `Agent`. "
        "`Nodes` is a [list that pages](python.md#long-answers).\n"
    )
    answers = {}
    while returned:
        if not (isinstance(kind := returned.pop(0), type) and issubclass(kind, Answer)):
            returned[:0] = get_args(kind)
        elif kind not in (*answers, Answer):
            answers[kind] = _answer(kind)
            returned += [kind.__base__, *get_type_hints(kind).values()]
    return "\n".join([*parts, *(answers[kind] for kind in sorted(answers, key=lambda kind: kind.__name__))])


def _function(function):
    (definition,) = _parsed(function)
    arguments = re.sub(r"^self(, /)?(, )?|: Unpack\[\w+\]", "", ast.unparse(definition.args))
    signature = re.sub(
        r"\b[a-z]+\.(?=[A-Z])", "", f"{definition.name}({arguments}) -> {ast.unparse(definition.returns)}"
    )
    return f"## {definition.name}\n\n`{signature}`\n\n{inspect.getdoc(function)}\n"


def _answer(kind):
    rows = []
    for line, following in pairwise([*_parsed(kind)[0].body, None]):
        if isinstance(line, ast.AnnAssign):
            rows.append(
                (
                    line.target.id,
                    line.annotation,
                    following.value.value if isinstance(following, ast.Expr) else "",
                )
            )
        elif isinstance(line, ast.FunctionDef) and line.name[0] != "_" and (note := ast.get_docstring(line)):
            rows.append((line.name + ("" if line.decorator_list else "()"), line.returns, note))
    base = kind.__base__
    inherited = (
        "" if base is Answer else f" It also has the fields of [{base.__name__}](#{base.__name__.lower()})."
    )
    table = "".join(f"| `{name}` | `{_type(type)}` | {note} |\n" for name, type, note in rows)
    return f"### {kind.__name__}\n\n{kind.__doc__}{inherited}\n\n| Field | Type | |\n|---|---|---|\n{table}"


def _type(annotation):
    return ast.unparse(annotation).strip("'").replace(" | ", " or ").replace("ClassVar[str]", "str")


def _parsed(thing):
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body
