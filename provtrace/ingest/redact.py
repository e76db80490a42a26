"""Removes a value from everything stored, and has the store recognise it in what arrives later."""

from collections.abc import Iterator
from typing import cast

from msgspec.structs import replace

from provtrace.chunks import chunks
from provtrace.errors import UsageError
from provtrace.ingest.leaks import MOST_RIVALS, at_its_places, keep_sieve
from provtrace.ingest.removal import Remover
from provtrace.ingest.writer import remove, replacing, rewrite, write
from provtrace.schema.fingerprints import Fingerprint, Place, Sieve, places_of
from provtrace.schema.identity import RECORDS, Kind, Uid
from provtrace.schema.merge import merge
from provtrace.schema.nodes import Import, Node, Recall, Redactions, Removal, decode, distinct
from provtrace.schema.records import summaries_of
from provtrace.schema.redaction import REDACTIONS, Redactor, Secret, forms, spelled, text_of
from provtrace.schema.rewriting import new_uids, redirected
from provtrace.schema.terms import Span
from provtrace.settings import Settings
from provtrace.store import Change, Documents, Store
from provtrace.store.protocol import pages, pages_of_kind

MIN_LENGTH = 4

_HOLDERS = (*RECORDS, Kind.REJECTED, Kind.PLAN, Kind.RECALL, Kind.REMOVAL, Kind.IMPORT)
_AT_ONCE = 1000
_SAMPLE = 2000
_MOST_PLACES = 100


class Redaction:
    def __init__(self, store: Store, settings: Settings, value: str) -> None:
        self._store, self._settings = store, settings
        stored = store.load([REDACTIONS, agent := Kind.AGENT.uid(value)])
        first = _earlier_or_new(spelled(value), _redactions_in(stored))
        self.secret = Secret(value, first.salt, first.is_word or agent in stored)
        if len(value.strip("*")) < MIN_LENGTH and not self.secret.is_word:
            raise UsageError(f"A value of under {MIN_LENGTH} characters would be found everywhere.")
        # The forms' salts start alike, so they have one pseudonym.
        self._forms = [
            self.secret._replace(value=form, salt=first.salt + "+" * number)
            for number, form in enumerate(forms(value))
        ]
        self.redactor = Redactor(self._forms)
        self._places: dict[Secret, set[Place]] = {form: set() for form in self._forms}

    def find(self) -> Iterator[tuple[Node, Node]]:
        """Each node that holds the value, and what it would become. It reads the whole store."""
        for kind in _HOLDERS:
            for documents in pages_of_kind(self._store, kind):
                texts = (
                    text
                    for text in documents.values()
                    if kind == Kind.REJECTED or self.redactor.may_be_in(text)
                )
                for node in map(decode, texts):
                    if (scrubbed := self.redactor.scrub(node)) is not node:
                        self._note_places(text_of(node).encode())
                        yield node, scrubbed

    def apply(self, removal: Removal) -> bool:
        """Call it after `find`. Returns whether the store itself now holds the sieve."""
        has_sieve = sum(map(self._remember, self._forms)) > 0  # first, for what arrives meanwhile
        remover = Remover(self._store, cast(Removal, self.redactor.scrub(removal)))
        holders, moved = list[Uid](), dict[Uid, Uid]()
        for old, new in self.find():
            holders.append(old.uid)
            moved |= new_uids(summaries_of(old), self.redactor) | (
                {old.uid: new.uid} if old.uid != new.uid else {}
            )
        self._follow(moved, keeping_old=True)  # so that a recall holds even if this is cut short
        for some in chunks(holders, _AT_ONCE):
            self._put_scrubbed(some)
        remover.remove([uid for uid in holders if uid in moved])
        self._follow(moved, keeping_old=False)
        remover.finish()
        self._store.purge()
        return has_sieve

    def _note_places(self, text: bytes) -> None:
        for form, places in self._places.items():
            if len(places) <= _MOST_PLACES:
                places |= places_of(spelled(form.value), text)

    def _remember(self, form: Secret) -> bool:
        sieve, fingerprint = Sieve.of(spelled(form.value)), Fingerprint.of(spelled(form.value), form.salt)
        fingerprint = replace(fingerprint, places=frozenset(self._places[form]), is_word=form.is_word)
        if fingerprint.is_word or self._is_at_busy_places(fingerprint):
            fingerprint = replace(fingerprint, places=frozenset(), sieve=sieve)
        else:
            keep_sieve(fingerprint, sieve, self._settings)

        def change(stored: Documents) -> Change:
            new = Redactions(REDACTIONS, {fingerprint.salt: fingerprint})
            return replacing(stored, [merge(_redactions_in(stored), new)])

        self._store.update([REDACTIONS], change, exclusive=True)
        return fingerprint.sieve is not None

    def _is_at_busy_places(self, fingerprint: Fingerprint) -> bool:
        """Whether so much else appears at its places that slow hashes of it all would stall a collector."""
        latest = next(pages(self._store, Span.of(Kind.STEP), _SAMPLE, "newest"), {})
        rivals = at_its_places(fingerprint, "\n".join(latest.values()).encode())
        return len(fingerprint.places) > _MOST_PLACES or len(rivals) > MOST_RIVALS

    def _put_scrubbed(self, uids: list[Uid]) -> None:
        pairs = [(old, self.redactor.scrub(old)) for old in map(decode, self._store.load(uids).values())]
        write(self._store, [new for old, new in pairs if new.uid != old.uid], self._settings)
        if in_place := [old.uid for old, new in pairs if new.uid == old.uid]:
            rewrite(self._store, in_place, self.redactor.scrub)

    def _follow(self, moved: dict[Uid, Uid], keeping_old: bool) -> None:
        """Have recalls and the notes of imports name the new uids."""

        def retargeted(recall: Node) -> Node:
            assert isinstance(recall, Recall)
            new, old = (
                redirected(recall, moved),
                recall if keeping_old else replace(recall, targets=[], until={}, pins={}),
            )
            targets = list(distinct(new.targets + old.targets))
            return replace(new, targets=targets, until=old.until | new.until, pins=old.pins | new.pins)

        for page in pages_of_kind(self._store, Kind.RECALL):
            rewrite(self._store, page, retargeted)
        for page in () if keeping_old else pages_of_kind(self._store, Kind.IMPORT):
            notes = (cast(Import, decode(text)) for text in page.values())
            if outdated := [note for note in notes if not moved.keys().isdisjoint(note.records)]:
                write(self._store, [note.following(moved) for note in outdated], self._settings)
                remove(self._store, [note.uid for note in outdated])


def _earlier_or_new(value: bytes, redactions: Redactions) -> Fingerprint:
    """A value that was redacted before keeps its salt, and with that its pseudonym."""
    for fingerprint in redactions.fingerprints.values():
        if fingerprint.matches(value):
            return fingerprint
    salts = (quick.salt for quick in redactions.quick_fingerprints if quick.matches(value))
    return Fingerprint.of(value, next(salts, None))


def _redactions_in(stored: Documents) -> Redactions:
    return cast(Redactions, decode(stored[REDACTIONS])) if REDACTIONS in stored else Redactions(REDACTIONS)
