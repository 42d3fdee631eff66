"""The decorator for every compiled function of ours."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache

from prudent.runtime.notice import Notice

event.register("numba:compile", Notice())


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile on first use, release the GIL, and keep the machine code on disk."""
    if function is None:
        return partial(kernel, **options)
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no writable folder: compile in each process instead
        compiled._cache = _Cache(function)
    return compiled


class _Cache(FunctionCache):
    """Numba watches only a kernel's own file; this also watches the files of its callees."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return (*super()._index_key(sig, codegen), _fingerprint(self._py_func.__module__))


@cache
def _fingerprint(name: str) -> str:
    """A hash of a module of ours and of those that it takes names from."""
    seen, waiting = set(), [name]
    while waiting:
        name = waiting.pop()
        if name not in seen and name.startswith("prudent."):
            seen.add(name)
            for used in list(vars(sys.modules[name]).values()):
                is_module = isinstance(used, ModuleType)
                waiting.append(str(getattr(used, "__name__" if is_module else "__module__", "")))
    sources = (Path(str(sys.modules[name].__file__)).read_bytes() for name in sorted(seen))
    return hashlib.sha256(b"".join(sources)).hexdigest()
