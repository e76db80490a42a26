"""Parameter files, and the masking of secrets."""

import shlex

import pytest

from provtrace.errors import UsageError
from provtrace.formats.parameters import read_parameters
from provtrace.schema.masking import mask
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
    assert len(str(plain(read_parameters(tmp_path / "p.yaml")))) < 10**6


@pytest.mark.parametrize(
    "command",
    [
        "login --password SECRET",
        "login --db-password='two SECRET words'",
        "env PGPASSWORD=SECRET AWS_SECRET_ACCESS_KEY=SECRET psql",
        "psql postgres://me:p@SECRET@host/db",
        "psql 'host=db password=SECRET'",
        "curl 'https://host/?X-Amz-Signature=SECRET&a=1'",
        "curl -H 'Authorization: Basic SECRET' -H 'X-Api-Key: SECRET' -u me:SECRET",
        """curl -d '{"accessToken": "two SECRET words"}'""",
        "git clone https://ghp_SECRET0123456789abcdef@host/repo",
        "mysql -u root -pSECRET",
        "sshpass -p SECRET ssh host",
    ],
)
def test_secrets_are_masked_in_arguments_and_in_scripts(command):
    assert "SECRET" not in str(mask(shlex.split(command))).replace("AWS_SECRET_", "")
    assert "SECRET" not in str(mask(["sh", "-c", command])).replace("AWS_SECRET_", "")


@pytest.mark.parametrize(
    "command",
    [
        "train --max-tokens 512 --tokenizer bpe --password-file pw.txt --key id token_count=5 high_pass=0.1",
        "mkdir -p out",
        "ssh -p 22 git@host:repo https://host:8080/a@b",
        "docker run -u 1000:1000 image",
        "fetch --no-token --verbose",
    ],
)
def test_what_only_looks_like_a_secret_is_kept(command):
    assert mask(shlex.split(command)) == shlex.split(command)
    assert mask(command) == command
