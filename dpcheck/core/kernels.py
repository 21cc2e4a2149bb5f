"""The decorators for compiled code: kernels, their helpers, and NamedTuples with methods."""

import inspect
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

import numba
from numba.extending import is_jitted, register_jitable

from dpcheck.core.errors import UsageError
from dpcheck.core.kernel_cache import cache_on_disk
from dpcheck.core.state_types import compiled_twins, register_state

Function = TypeVar("Function", bound=Callable[..., object])
State = TypeVar("State", bound=type)

_NAME_USES: Counter[str] = Counter()


def kernel(function: Function, **options: bool) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    if is_jitted(compiled):
        cache_on_disk(compiled)
    return compiled


def inlined_kernel(function: Function) -> Function:
    """A kernel so short that a call from another's loop, with its arrays, would cost more than its work."""
    return kernel(function, forceinline=True)


def helper(function: Function) -> Function:
    """Let kernels call a plain function. Python keeps calling the plain one."""
    return register_jitable(error_model="numpy")(function)


def in_kernels(twin: Callable[..., object]) -> Callable[[Function], Function]:
    """Let kernels run `twin` in place of a method that has a shortcut for Python."""

    def mark(method: Function) -> Function:
        method.in_kernels = twin  # type: ignore[attr-defined]
        return method

    return mark


def compiled_methods(cls: State) -> State:
    """Let compiled code call the methods of a NamedTuple, or of a subclass that overrides some.

    The methods stay ordinary Python for ordinary callers. What changes is kept in array fields.

    Parameters
    ----------
    cls : type
        A NamedTuple whose fields are numbers, arrays or tuples of them, and whose methods numba can compile.

    Returns
    -------
    type
        The same class. A method compiles when a kernel first calls it.

    Examples
    --------
    >>> from typing import NamedTuple
    >>> @compiled_methods
    ... class Line(NamedTuple):
    ...     slope: float
    ...     def at(self, x): return self.slope * x
    >>> Line(2.0).at(3.0), numba.njit(lambda line: line.at(3.0))(Line(2.0))
    (6.0, 6.0)
    """
    if not (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        raise UsageError(f"compiled_methods needs a NamedTuple, got the class {cls.__name__}")
    # numba tells NamedTuples apart by name and fields alone, so namesakes would run each other's code.
    _NAME_USES[cls.__name__] += 1
    if (uses := _NAME_USES[cls.__name__]) > 1:
        cls.__name__ = f"{cls.__name__}_{uses}"
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("__") and method.__module__ != "collections":
            compiled_twins[method] = getattr(method, "in_kernels", method)
    register_state(cls)
    return cls


def has_compiled_methods(value: object) -> bool:
    """Whether kernels can drive this object."""
    members = (member for cls in type(value).__mro__ for member in vars(cls).values())
    return any(inspect.isfunction(member) and member in compiled_twins for member in members)
