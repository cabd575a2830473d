"""Numba's `njit`, for modules that a command imports and may never run. Numba loads slowly."""

import functools
from collections.abc import Callable
from typing import Any


class Compiled:
    """A decorator. The function is compiled at its first call, and kept on disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.interpreted = function
        functools.update_wrapper(self, function)

    @functools.cached_property
    def _dispatcher(self) -> Any:
        import numba

        return numba.njit(self.interpreted, cache=True, nogil=True)

    @property
    def _numba_type_(self) -> Any:  # so that one compiled function can call another
        return self._dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._dispatcher(*arguments)
