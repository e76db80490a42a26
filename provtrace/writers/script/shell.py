"""The shell functions that every script starts with, and the quoting of words.

Everything that was recorded enters a script through `quote`.
"""

import shlex
from itertools import groupby

PRELUDE = r"""#!/bin/sh
# Makes a recorded result again. Read it, then run it in an empty folder.
set -eu
here=$PWD
export PROVTRACE_REPORT=/dev/null

say() { printf '%s\n' "$1" | LC_ALL=C tr -c '[:print:]\n' '[?*]'; }
fail() { say "$1" >&2; exit 1; }
ours() { case $1 in "$here"/*) ;; *) return 1 ;; esac; }
room() { ours "$1" && mkdir -p "$(dirname "$1")" && rm -f "$1" || fail "Cannot write $1."; }
not_in() { [ ! "$here" -ef "$1" ] || [ "$(ls -A | wc -l)" -le 1 ] || fail "Run this in an empty folder."; }

# FILE SHA256 SIZE. What is not known is empty.
holds() {
  [ -f "$1" ] && { [ -z "$3" ] || [ "$(wc -c <"$1")" -eq "$3" ]; } &&
    { [ -z "$2" ] || [ "$(sha256sum <"$1" | cut -c1-64)" = "$2" ]; }
}
check() { holds "$1" "$2" "${3-}" || fail "$1 is not as recorded."; }
on_the_way() {
  [ -n "${ONLY_THE_RESULT-}" ] || ("$@") ||
    fail "If it never comes out the same, as an archive with times does not, set ONLY_THE_RESULT=1."
}
copy() { room "$2"; cp -p "$1" "$2"; }
link() { ! ours "$1" || { room "$1"; ln -s "$2" "$1"; }; }

# `want PLACE SHA256 SIZE` is followed by the ways to get that file, until one succeeds.
want() { place=$1 sum=$2 size=$3; ! ours "$place" || got || { room "$place"; false; }; }
got() { holds "$place" "$sum" "$size"; }
from() { holds "$1" "$sum" "$size" && cp -p "$1" "$place"; }
from_start_of() { [ -f "$1" ] && head -c "$size" "$1" >"$place" && got; }
from_git() {
  for commit in "$2" $(git -C "$1" rev-list --all -n 100 -- "$3" 2>/dev/null); do
    git -C "$1" cat-file blob "$commit:$3" >"$place" 2>/dev/null && got || continue
    case $(git -C "$1" ls-tree "$commit" -- "$3") in 100755*) chmod +x "$place" ;; esac
    return 0
  done
  false
}
from_below() {
  folder=$1; shift  # the rest are results, which cannot stand in for their own source
  find "$folder" -type f -size "${size}c" 2>/dev/null | while IFS= read -r file; do
    for result; do [ "$file" != "$result" ] || continue 2; done
    ! from "$file" || break
  done
  got
}
lost() { rm -f "$place"; fail "$1 is not as recorded, and its recorded content was not found."; }
missed() { say "$1 is not as recorded. The commands may not need it." >&2; }
keeps_out() {
  ! grep -IqE -- "$2" "$1" 2>/dev/null ||
    fail "$1 names a path of the original results, and may overwrite them. To go on, delete its keeps_out line."
}

# STATUS STEP [the status that it was recorded with]
ended() { [ "$1" = "${3-}" ] || fail "Step $2 failed with status $1."; }
cut_off() { case $1 in 126 | 127) : >"$here"/.pipes/failed ;; esac; }
piped() { [ ! -e "$here"/.pipes/failed ] || fail "A command that feeds step $1 could not be started."; }
strict='sh -e'
! command -v bash >/dev/null || strict='bash -e -o pipefail'
"""
PLAIN_HERE = (
    """case $here in *[!A-Za-z0-9_./-]*) fail "Run this in a folder whose path needs no quoting." ;; esac"""
)


def quote(value: object) -> str:
    """One word for any sh, in which control characters stand as octal escapes for printf."""
    runs = groupby(str(value), lambda character: character.isprintable() or character == "\n")
    return "".join((shlex.quote if is_plain else _printed)("".join(run)) for is_plain, run in runs) or "''"


def _printed(text: str) -> str:
    octal = "".join(f"\\{byte:03o}" for byte in text.encode(errors="surrogateescape"))
    return f"\"$(printf '{octal}')\""
