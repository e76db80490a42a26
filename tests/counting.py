"""A store that counts what is read from it, also through its snapshots."""

from collections import Counter
from contextlib import contextmanager


class Counting:
    def __init__(self, store, counts=None):
        self._store, self.counts = store, Counter() if counts is None else counts

    @contextmanager
    def snapshot(self):
        with self._store.snapshot() as view:
            yield Counting(view, self.counts)

    def __getattr__(self, name):
        def call(*arguments):
            answer = getattr(self._store, name)(*arguments)
            self.counts.update(["calls", name])
            if name == "load":
                self.counts["nodes"] += len(answer)
            elif name in ("edges", "having"):
                self.counts["uids"] += sum(map(len, answer.values()))
            elif name in ("find", "reach"):
                self.counts["uids"] += len(answer)
            return answer

        return call
