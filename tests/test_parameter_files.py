"""Parameter files of each syntax, whatever they are called."""

import pytest

from provtrace.readers.parameters import read_parameters
from provtrace.schema.masking import mask
from provtrace.schema.values import from_text, plain


@pytest.fixture
def read(tmp_path):
    def read(text, name="input", on_fault=None):
        (tmp_path / name).write_text(text)
        return plain(read_parameters(tmp_path / name, on_fault))

    return read


NAMELISTS = """Silicon's ground state
 &CONTROL title = 'a / b ! c', outdir = ./tmp/, Restart = .TRUE., quiet=.f  ! it's a comment
   pseudo = /opt/upf
 /
&system celldm(3) = 1.5D0, nr = 2*8, 16
  names = 'a ', "it""s", grid%dx = 1d-2, z = (1, -2), unset = , third = 1/3 /
$ions title = T $end
K_POINTS {automatic}
  4 4 4  0 0 0
"""


def test_namelists_and_their_cards(read):
    assert read(NAMELISTS) == {
        "control.title": "a / b ! c",
        "outdir": "./tmp/",
        "restart": True,
        "quiet": False,
        "pseudo": "/opt/upf",
        "celldm(3)": 1.5,
        "nr": [8, 8, 16],
        "names": ["a", 'it"s'],
        "grid.dx": 0.01,
        "z": "(1, -2)",
        "unset": None,
        "third": "1/3",
        "ions.title": True,
        "(text)": "Silicon's ground state",
        "K_POINTS": "{automatic}\n4 4 4 0 0 0",
    }


def test_a_namelist_cannot_fill_the_memory(read):
    assert read("&g a = 999999999999*0, b(999999999) = 1 /") == {"a": "999999999999*0", "b(999999999)": 1}


@pytest.mark.parametrize(
    "text",
    ["m 1\nm 2", "m = 1\nm = 2", "m: 1\nm: 2", "m: 1\n---\nm: 2", '{"m": 1, "m": 2}', "&g m = 1, M = 2 /"],
)
def test_a_repeated_name_keeps_every_value(read, text):
    assert read(text) == {"m": {"#1": 1, "#2": 2}}


@pytest.mark.parametrize(
    "text",
    [
        "&ion m = 1 /\n&ion m = 2, q = 3 /",
        "[ion]\nm = 1\n[ion]\nm = 2\nq = 3",
        "[ion]\nm 1\n[ion]\nm 2\nq 3",
        "Beginion\n  m = 1\nEndion\nBeginion\n m = 2\n   q = 3\nEndion",
        "&ion\n  m 1\n&END ion\n&ion\n  m 2\n  q 3\n&END",
    ],
)
def test_a_repeated_section_keeps_its_values_together(read, text):
    assert read(text) == {"ion": {"#1": {"m": 1}, "#2": {"m": 2, "q": 3}}}


def test_a_repeated_secret_is_masked(read):
    assert "hunter" not in str(mask(read("password = hunter2\npassword = hunter3")))


@pytest.mark.parametrize("name", ["p.json", "p.yaml", "p.ini", "p.in", "p"])
@pytest.mark.parametrize("line", ["{} {}", "{} = {}", "{}: {}"])
def test_values_mean_the_same_in_each_syntax(read, name, line):
    written = {"at": "12:30:00", "land": "NO", "on": "True", "seed": "0123", "version": "2.10", "b": "3.40"}
    text = "".join(line.format(*pair) + "  # comment\n" for pair in written.items())
    assert read(text, name) == written | {"on": True, "b": 3.4}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("version = 2.10\nx = nan", {"version": "2.10", "x": "nan"}),
        ("x = NaN\ncommit = 1234e567", {"x": "nan", "commit": "1234e567"}),
        ("{\n# Sumatra's\n'a': {'b': True},\n}", {"a": {"b": True}}),
        (
            "a = 'x # y' # z\nb = (1, None)\nc = 4 4 8\nd = 3,4",
            {"a": "x # y", "b": [1, None], "c": [4, 4, 8], "d": "3,4"},
        ),
        (
            "ENCUT = 400 ! eV\ntol = 1.d-8# tight\nLWAVE = .FALSE.",
            {"ENCUT": 400, "tol": 1e-8, "LWAVE": False},
        ),
        (
            "[s]\nto: a:1#b\ncolour = #fff\nneeds =\n  x==1\n  y",
            {"s": {"to": "a:1#b", "colour": "#fff", "needs": "x==1\ny"}},
        ),
        ("args:\n- x=1\n- y=2", {"args": ["x=1", "y=2"]}),
        ("[s]\nwhy = to\n  be or\n  not to", {"s": {"why": "to\nbe or\nnot to"}}),
        ("a: 1\nb = 2", {"a": 1, "b": 2}),
        ('// why\n{"a": 1}', {"a": 1}),
        ("a = True\nb = [\n  1,\n  2,\n]", {"a": True, "b": [1, 2]}),
        ("run: |\n  a=1\n  b=2\n  &g x=1 /", {"run": "a=1\nb=2\n&g x=1 /"}),
        ("k = 1\nBeginMonomial DET\n  k = 2\nEndMonomial\nL = 4", {"k": 1, "L": 4, "Monomial DET.k": 2}),
    ],
)
def test_files_as_people_write_them(read, text, values):
    assert read(text) == values


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("[run]\nsteps = 1\nverbose\nn = 2", {"run": {"steps": 1, "n": 2}}),
        ("a 1\n\n0.5 0.5\nb 2", {"a": 1, "b": 2}),
        ("&g a = 1 /\n&h\n 7, b = 2 /", {"a": 1, "b": 2}),
        ("&g a = 1 /\n\n&h b = 2", {}),
        ("a: 1\nb: 2\nc: d: e", {}),
        ('{"a": 1,\n"b": 2,\n"c" 3 ]', {}),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, values):
    faults = []
    assert read(text, on_fault=faults.append) == values
    assert ["line 3" in fault for fault in faults] == [True]


def test_a_value_on_the_command_line_is_read_like_one_in_a_file():
    assert [from_text("True"), from_text("2.10", "version"), from_text("NaN")] == [True, "2.10", "nan"]
