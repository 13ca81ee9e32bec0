"""Whether the optional native kernel, `keyfold._kernel`, is in use. Its source is `kernel/`.

It gives `None` for whatever is unusual, and the Python beside each call then does the work. So no
answer, message or checkpoint depends on it.
"""

import os
from functools import cache
from importlib import import_module

_SWITCH = "KEYFOLD_KERNEL"


def is_on() -> bool:
    return os.environ.get(_SWITCH) != "0" and _is_built()


def status() -> str:
    if is_on():
        return "with the native kernel"
    if _is_built():
        return f"without the native kernel, since {_SWITCH} is 0"
    return (
        "without the native kernel, so jobs on text can take several times as long; "
        "to get it, install Rust and then keyfold again"
    )


@cache
def _is_built() -> bool:
    try:
        import_module("keyfold._kernel")
    except ImportError:
        return False
    _keep_freed_memory()
    return True


def _keep_freed_memory() -> None:
    """glibc gives memory back once twice the largest buffer that it has freed is unused.

    A chunk and its columns pass that, so each batch would have to fault in all its pages again.
    This buffer is nearly the largest that counts, and is never touched.
    """
    bytes(31 * 2**20)
