"""Checks an input's kind and checksum against its receipt, before a step may start."""

from provtrace.errors import Refused
from provtrace.recording.artifacts import Artifact
from provtrace.recording.receipts import Receipt, Receipts
from provtrace.schema.files import Version, checksum


def check_input(artifact: Artifact, receipts: Receipts, verify_checksum: bool) -> None:
    if not (artifact.kind or verify_checksum):
        return
    name, version = artifact.member.spelling, artifact.version
    receipt = receipts.get(version.uri if version else artifact.id)
    if receipt is None and version and version.checksum:  # it may have been moved, or staged to scratch
        receipt = receipts.get(version.checksum)
    if artifact.kind and receipt is None:
        raise Refused(
            f"{name} must be a {artifact.kind}, but no recorded step wrote it. Record the step that does."
        )
    if artifact.kind and receipt and receipt.kind != artifact.kind:
        raise Refused(
            f"{name} must be a {artifact.kind}, but was recorded as {receipt.kind or 'having no kind'}."
        )
    if verify_checksum and receipt and version:
        _check_unchanged(name, version, receipt, receipts)


def _check_unchanged(name: str, version: Version, receipt: Receipt, receipts: Receipts) -> None:
    if version.is_folder:
        same = version.id == receipt.id
    elif expected := receipt.checksum or (receipts.get(receipt.id) or receipt).checksum:
        same = expected == (version.checksum or _reread(version))
    else:
        raise Refused(f"{name} was recorded without a checksum, so it cannot be verified.")
    if not same:
        raise Refused(f"{name} has changed since it was produced. Run the step that makes it again.")


def _reread(version: Version) -> str:
    try:
        with version.path.open("rb") as file:
            return checksum(file)
    except OSError as error:
        raise Refused(f"Cannot verify {version.path}: {error.strerror}.") from error
