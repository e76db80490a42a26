"""Says what a file is that no reader takes, and what to import instead."""

import re

from provtrace.readers.source import Source

NO_RECORDS = (
    "holds no record of Snakemake, Nextflow, CWL or DVC, and no RO-Crate. Nextflow keeps one with "
    "`lineage.enabled = true`, and cwltool with `--provenance`. To import other files, name each. "
    "For a program's own logs, see `provtrace harvest`."
)
_NEXTFLOW = "Set `lineage.enabled = true`, run the pipeline, and import the folder that it was launched in."

_BY_OPENING = {
    rb"\x1f\x8b": "is compressed with gzip. Run: gzip -dc FILE | provtrace import -",
    rb"BZh\d1AY": "is compressed with bzip2. Run: bzip2 -dc FILE | provtrace import -",
    rb"\xfd7zXZ": "is compressed with xz. Run: xz -dc FILE | provtrace import -",
    rb"\x28\xb5\x2f\xfd": "is compressed with Zstandard. Run: zstd -dc FILE | provtrace import -",
    rb"PK\x03\x04": "is a ZIP archive. If it holds a crate or a research object, unpack it and import the folder.",
    rb"(?s:.{257})ustar": "is a tar archive. Unpack it, and import what it holds.",
    rb"\xff\xfe|\xfe\xff": "is in UTF-16. Save it as UTF-8, or run: iconv -f utf-16 FILE | provtrace import -",
    rb"SQLite format 3\0": "is an SQLite database. If it is a store, pass it to --store, or import a dump of it.",
    rb"\x89HDF": "is an HDF5 file. `provtrace harvest` reads those in a folder.",
    rb"LPKSHHRH": "is a binary journal. Run: journalctl --file FILE --all -o json | provtrace import -",
    rb"version https://git-lfs": "is a Git LFS pointer. Fetch the file with `git lfs pull`.",
    rb"(?i:\s*<(!doctype html|html))": "is a web page. If it was meant to be a download, fetch the raw file.",
    rb"task_id\t|hash\t": f"is a Nextflow trace, which names no files. {_NEXTFLOW}",
    rb'\{"rule": ': "is one of Snakemake's records. Import the folder that holds .snakemake.",
    rb'\{\s*"version":\s*"lineage/': "is one record of a Nextflow lineage store. Import the whole store's folder.",
}
_BY_NAME = {
    r"Snakefile|.*\.smk|.*\.snakemake\.log": "is not Snakemake's record. Import the folder that holds .snakemake.",
    r".*\.nf|nextflow\.config|\.nextflow\.log": f"is not Nextflow's record of a run. {_NEXTFLOW}",
    r".*\.cwl": "is a CWL workflow, and no run. Run `cwltool --provenance FOLDER`, and import that folder.",
    r"dvc\.yaml|.*\.dvc": "is not DVC's record of a run. Import dvc.lock, which `dvc repro` writes.",
}


def explanation(source: Source) -> str | None:
    opening, name = b"".join(source.head), source.name.rpartition("/")[2]
    found = [text for pattern, text in _BY_OPENING.items() if re.match(pattern, opening)]
    found += [text for pattern, text in _BY_NAME.items() if re.fullmatch(pattern, name)]
    return found[0] if found else None
