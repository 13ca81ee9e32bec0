"""What the allocators keep of freed memory: glibc's, and the jemalloc inside Polars."""

import os
from contextlib import suppress

_JEMALLOC = "_RJEM_MALLOC_CONF"
_POLARS_DEFAULTS = "dirty_decay_ms:500,muzzy_decay_ms:1000"
_THREADS_IN_AN_ARENA = 4
_AT_ONCE = f"background_thread:false,oversize_threshold:{20 * 2**20}"
"""jemalloc otherwise waits half a second, in which the copies of a long record pile up. Ordinary
jobs would take up to a quarter more memory with it."""
_M_MMAP_THRESHOLD = -3


def polars_settings(threads: int, for_long_records: bool = False) -> dict[str, str]:
    """The environment for a process that has yet to import Polars. The user's settings win.

    By default each thread frees memory to an arena of its own, where others can't reuse it, and
    pages that were given back stay resident for a second.
    """
    arenas = -(-threads // _THREADS_IN_AN_ARENA)
    own = f"muzzy_decay_ms:0,narenas:{arenas}", _AT_ONCE * for_long_records
    # Polars leaves its own defaults in the variable, for the processes that this one starts.
    given = os.environ.get(_JEMALLOC, "").removeprefix(_POLARS_DEFAULTS).lstrip(",")
    return {_JEMALLOC: ",".join(filter(None, [*own, given]))}


def release_freed_memory() -> None:
    """glibc keeps up to 62 MB for each thread, which is of no use to another process."""
    _call_glibc("malloc_trim", 0)


def never_keep_buffers_above(size: int) -> None:
    """Once glibc has freed a buffer of up to 32 MB, each thread's heap keeps those of its size."""
    _call_glibc("mallopt", _M_MMAP_THRESHOLD, size)


def _call_glibc(function: str, *arguments: int) -> None:
    import ctypes

    with suppress(AttributeError, OSError, TypeError):  # another C library, or Windows
        getattr(ctypes.CDLL(None), function)(*arguments)
