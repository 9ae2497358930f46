"""Compilation of Numba kernels: lazy, free of the GIL, and cached on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
from numba.core.caching import FunctionCache

from unicone._core import progress
from unicone._core.compiled.ahead import start_helper

Function = TypeVar("Function", bound=Callable[..., Any])

# Lets sums vectorize and multiply-adds fuse, but keeps NaN and infinity meaningful.
_REORDER = {"reassoc", "contract", "nsz"}


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(
    *, reorder: bool = False, inner: bool = False, allocates: bool = True, inline: bool = False
) -> Callable[[Function], Function]: ...
def kernel(
    function: Any = None,
    /,
    *,
    reorder: bool = False,
    inner: bool = False,
    allocates: bool = True,
    inline: bool = False,
) -> Any:
    """Compiles a function on its first call.

    `reorder` allows floating-point sums in any order. `inner` marks a kernel that only other kernels call: it
    compiles faster, and calling it from Python crashes. A kernel with `allocates=False` can neither make nor
    return arrays, and in exchange skips the reference counting of those that it is passed. Each level of
    calls optimizes all below it again, so a thin wrapper of a large kernel compiles sooner `inline`.
    """

    def compile_lazily(function: Any) -> Any:
        dispatcher = numba.njit(  # type: ignore[call-overload]
            function,
            nogil=True,
            error_model="numpy",
            fastmath=_REORDER if reorder else False,
            no_cpython_wrapper=inner,
            no_cfunc_wrapper=True,
            _nrt=allocates,
            inline="always" if inline else "never",
        )
        # Numba would compile a callee again for each constant that it is passed.
        resolve = dispatcher.get_call_template
        dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(numba.types.unliteral, args)), kws)
        # With no writable cache folder Numba raises; each process then compiles for itself.
        with suppress(RuntimeError):
            dispatcher._cache = _CalleeAwareCache(function)
        return dispatcher

    return compile_lazily if function is None else compile_lazily(function)


class _CalleeAwareCache(FunctionCache):
    """Numba's cache watches only a kernel's own file. This one also watches the files of its callees."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file: Any = _KeyedEntries(self._cache_file)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        files = sorted({function.__code__.co_filename for function in _reachable(self._py_func, set())})
        return (*super()._index_key(sig, codegen), tuple(map(_digest, files)))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        compiled = super().load_overload(sig, target_context)
        if compiled is None:
            progress.announce_compilation()
            start_helper()
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        # A full disk costs the cache, not the answer.
        with suppress(OSError):
            super().save_overload(sig, data)


class _KeyedEntries:
    """Stores each kernel with its key, and loads it only for that key.

    Numba writes its index before the kernel, under a reused number. After a crash between the two, or two
    processes compiling at once, the index can point at another version's code.
    """

    def __init__(self, entries: Any) -> None:
        self.entries, self.flush = entries, entries.flush

    def save(self, key: Any, data: Any) -> None:
        self.entries.save(key, (key, data))

    def load(self, key: Any) -> Any:
        try:
            stored = self.entries.load(key)
        except (ImportError, AttributeError):
            # The entry names a type that an upgrade has moved.
            self.flush()
            return None
        return stored[1] if stored is not None and stored[0] == key else None


def _digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def _reachable(function: Any, seen: set[Any]) -> set[Any]:
    """`function` and the kernels that it calls by their bare names, at any depth."""
    seen.add(function)
    for name in function.__code__.co_names:
        callee = getattr(function.__globals__.get(name), "py_func", None)
        if callee is not None and callee not in seen:
            _reachable(callee, seen)
    return seen
