"""Which arguments the functions of an entry have."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Unpack, get_args, get_origin


def arguments_of(make: Callable[..., object]) -> list[str]:
    """A keyword that a partial fixes to a word picks a variant, as `trust="local"` does: it is left out."""
    if isinstance(make, partial):
        return [name for name in arguments_of(make.func) if not isinstance(make.keywords.get(name), str)]
    try:
        parameters = inspect.signature(make).parameters.values()
    except ValueError:  # Compiled code may not say.
        return []
    names = []
    for parameter in parameters:
        if get_origin(parameter.annotation) is Unpack:
            names += get_args(parameter.annotation)[0].__annotations__
        elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            names.append(parameter.name)
    return names


def can_take(function: Callable[..., object], count: int) -> bool:
    """Whether it has room for so many arguments by position, or does not say."""
    try:
        inspect.signature(function).bind_partial(*range(count))
    except (TypeError, ValueError) as error:
        return isinstance(error, ValueError)
    return True
