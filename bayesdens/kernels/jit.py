"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba


def jit[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use and cache on disk. The result releases the GIL, for use on threads."""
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
