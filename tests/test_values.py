"""Parameter files, and Python's values."""

import pytest

from provtrace.errors import UsageError
from provtrace.readers.parameters import read_parameters
from provtrace.schema.values import plain

FILES = {
    "p.json": '{"Beta": 3.4,\n"solver": {"tolerance": 1e-8, "name": "cg"}}',
    "p.YAML": "Beta: 3.4\n\nsolver:\n  tolerance: 1e-8\n  name: cg",
    "p.toml": 'Beta = 3.4\n[solver]\ntolerance = 1e-8\nname = "cg"',
    "p.ini": "Beta = 3.4 ; coupling\n\n[solver]\ntolerance: 1e-8\nname = cg",
}


@pytest.mark.parametrize("name", FILES)
def test_parameter_files_as_people_save_them(tmp_path, name):
    (tmp_path / name).write_text(FILES[name], "utf-8-sig", newline="\r\n")
    assert read_parameters(tmp_path / name) == {"Beta": 3.4, "solver": {"tolerance": 1e-8, "name": "cg"}}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("content", [b"[broken", b"\xff", b"#" * (2**20 + 1)], ids=len)
def test_a_broken_parameter_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=name):
        read_parameters(tmp_path / name)


def test_yaml_aliases_cannot_blow_up(tmp_path):
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 15)]
    (tmp_path / "p.yaml").write_text("\n".join(["l0: &l0 [x]", *levels]))
    with pytest.raises(UsageError, match="aliases"):
        read_parameters(tmp_path / "p.yaml")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run.in", b"# Gr\xf6\xdfe\nbeta 3.4"),
        ("run.yaml", b"# Gr\xf6\xdfe\nbeta: 3.4"),
        ("run.input", b"beta = 3.4  # \xb5"),
        ("run.txt", b"beta: 3.4"),
        ("parameters", b'{"beta": 3.4}'),
    ],
)
def test_old_encodings_and_other_suffixes(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_parameters(tmp_path / name) == {"beta": 3.4}


class Tensor:
    def __init__(self, *shape):
        self._shape = shape

    def size(self):
        return self._shape

    def tolist(self):
        return [0.5] * self._shape[0] if self._shape else 0.5


def test_an_array_whose_size_is_a_method():
    assert plain([Tensor(), Tensor(2), Tensor(1000, 1000)]) == [0.5, [0.5, 0.5], "(Tensor)"]
