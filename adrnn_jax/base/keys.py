"""Config keys: their types, defaults and limits, from a table or from a signature."""

import dataclasses
import inspect
import math
import types
import typing
from collections.abc import Callable, Collection
from typing import Annotated, Any, NamedTuple

REQUIRED = inspect.Parameter.empty  # in place of a default
TYPES = {  # the word for each, and what passes for one
    int: ("whole number", int),
    float: ("number", int | float),
    bool: ("truth value", int),
    str: ("string", str),
    dict: ("stage", dict),
}


@dataclasses.dataclass(frozen=True)
class Bounds:
    """The numbers that a key allows, as in `Bounds(at_least=0, under=1)`."""

    at_least: float = -math.inf
    above: float = -math.inf
    at_most: float = math.inf
    under: float = math.inf

    def __contains__(self, value: float) -> bool:
        return self.at_least <= value <= self.at_most and self.above < value < self.under

    def __str__(self) -> str:
        bounds = ((name, x) for name, x in vars(self).items() if math.isfinite(x))
        return ", ".join(f"{name.replace('_', ' ')} {x}" for name, x in bounds)


COUNT, NON_NEGATIVE, POSITIVE = Bounds(at_least=1), Bounds(at_least=0), Bounds(above=0)
SHARE, SEED = Bounds(at_least=0, under=1), Bounds(at_least=0, under=2**32)

# For signatures. A config is held to the bounds, and a type checker sees a plain number.
Count = Annotated[int, COUNT]
Natural = Annotated[int, NON_NEGATIVE]
NonNegative = Annotated[float, NON_NEGATIVE]
Share = Annotated[float, SHARE]


class Key(NamedTuple):
    """One config key.

    Attributes:
        type: int, float, bool, str, a list of one of those, or None for any. A `list[dict]` holds
            stages, whose fields are declared as `KEY.N.FIELD`.
        default: its value where no config sets it. None is allowed only if it is the default.
        limits: `Bounds`, the allowed values, or a table of them. In a list, they hold for each
            entry.
        meaning: for the manual.
        options: for a key that chooses from a table, a function from the chosen entry to the keys
            that it reads, or to None if it may read any. They stand in the same section.
    """

    type: Any
    default: Any
    limits: Any = None
    meaning: str = ""
    options: Callable[[Any], "Keys | None"] | None = None

    def allows(self, value: Any) -> bool:
        if self.type is None or value is None:
            return self.type is None or self.default is None
        if typing.get_origin(self.type) is list:
            entry = self._replace(type=typing.get_args(self.type)[0], default=())
            return isinstance(value, list | tuple) and bool(value) and all(map(entry.allows, value))
        if not isinstance(value, TYPES[self.type][1]):
            return False
        if self.type is bool:
            return value in (False, True)
        if isinstance(value, float) and not math.isfinite(value):
            return False
        return self.limits is None or value in self.limits

    def describe(self) -> str:
        """What `allows` asks for, in words."""
        kind, lists = self.type, 0
        while typing.get_origin(kind) is list:
            kind, lists = typing.get_args(kind)[0], lists + 1
        noun = TYPES[kind][0] if kind else "value"
        noun = f"a list of {'lists of ' * (lists - 1)}{noun}s" if lists else f"a {noun}"
        if not isinstance(self.limits, Collection):
            return f"{noun}, {self.limits}" if self.limits else noun
        return f"{'a list from' if lists else 'one of'} {', '.join(map(str, self.limits))}"


Keys = dict[str, Key]  # by dotted name


def _key(annotation: Any, default: Any) -> Key:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType) and arguments[1:] == (types.NoneType,):
        return _key(arguments[0], default)
    if origin is Annotated and arguments[0] in TYPES:
        return Key(arguments[0], default, arguments[1])
    return Key(annotation if annotation in (int, float, bool, str) else None, default)


def parameters_of(part: Callable) -> list[inspect.Parameter]:
    signature = inspect.signature(part.__init__ if inspect.isclass(part) else part)
    return [x for x in signature.parameters.values() if x.name != "self"]


def arguments_of(part: Callable) -> Keys:
    """The named arguments of a class or a function, bar those whose default no config can hold."""
    return {
        x.name: _key(x.annotation, x.default)
        for x in parameters_of(part)
        if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)
        and (x.default is REQUIRED or isinstance(x.default, int | float | str | None))
    }


def keys_of(part: Callable, given: Collection[str] = ()) -> Keys | None:
    """Its arguments but those that its caller gives, or None if it takes any keyword."""
    if any(x.kind is x.VAR_KEYWORD for x in parameters_of(part)):
        return None
    return {name: key for name, key in arguments_of(part).items() if name not in ("rngs", *given)}
