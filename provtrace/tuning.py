"""Settings of the interpreter for our own processes. The library leaves a user's as they are."""

import gc
import sys


def tune_interpreter() -> None:
    """Tune the garbage collector, the allocator and thread switching for large batches and answers."""
    gc.set_threshold(40_000)  # a batch makes many objects and no cycles; any higher, and pauses get long
    bytes(2**24)  # after freeing a block this large, glibc reuses smaller ones instead of calling mmap
    sys.setswitchinterval(0.0005)  # by default, a thread waits up to 5 ms for the GIL after a store call
