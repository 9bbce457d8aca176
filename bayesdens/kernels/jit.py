"""How every kernel is compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from zlib import crc32

import numba

# numba notices an edit to a cached function's own file, but not to a file that it calls into.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_EDITION = f"{crc32(_SOURCES):08x}"


def jit[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use and cache on disk. The result releases the GIL, for use on threads."""
    function.__qualname__ += f"_{_EDITION}"  # which names the cache files
    return numba.njit(function, cache=True, nogil=True, error_model="numpy")


def helper[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only other kernels call and that allocates nothing.

    Without Python wrappers and reference counts it compiles sooner and is free to call.
    """
    return numba.njit(
        function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False
    )


def stage[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only other kernels call, and that may allocate."""
    return numba.njit(function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
