"""Who may read the files that provtrace makes."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from provtrace.store import open_store
from tests.test_many_jobs import GROUP, as_user


def modes(folder):
    return {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("folder_mode", "umask", "mode"), [(0o777, 0, 0o600), (0o775, 0o002, 0o600), (0o2770, 0o077, 0o660)]
)
def test_a_store_is_private_unless_its_folder_is_a_groups(tmp_path, folder_mode, umask, mode):
    tmp_path.chmod(folder_mode)
    before = os.umask(umask)
    try:
        with closing(open_store(f"{tmp_path}/a.db")):
            assert modes(tmp_path) == dict.fromkeys(["a.db", "a.db-wal", "a.db-shm", "a.db-host"], mode)
    finally:
        os.umask(before)


def test_two_users_share_a_store_in_a_groups_folder(provtrace):
    with tempfile.TemporaryDirectory() as name:
        os.chown(name, -1, GROUP if os.geteuid() == 0 else -1)
        Path(name).chmod(0o2770)
        provtrace.set(spool=name, store=f"{name}/shared.db")
        for user in 1, 2:
            for command in f"emit s.{user} -o {user}", f"show {user} --kind entity":
                provtrace.run([*as_user(user), "provtrace", *command.split()], cwd=name, umask=0o077)


def test_a_new_dump_is_private_and_files_that_exist_keep_their_modes(provtrace, tmp_path):
    provtrace.shell(
        """umask 0; mkdir out; cd out; touch old.jsonl old.json old.db; chmod 640 old.*
           for file in new.jsonl old.jsonl old.json; do provtrace export --store old.db -o $file; done"""
    )
    old = dict.fromkeys(["old.jsonl", "old.json", "old.db", "old.db-host"], 0o640)
    assert modes(tmp_path / "out") == {"new.jsonl": 0o600, **old}
