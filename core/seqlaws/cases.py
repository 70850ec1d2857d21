"""A case is one concrete input. A recipe is the short description that a case is built from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from seqlaws.conventions import Conventions
from seqlaws.dtypes import FORMATS, FloatFormat

Sizes: TypeAlias = Mapping[str, int]


class InvalidCase(Exception):
    """The input is outside the protocol, so nothing that a target does with it is judged."""


@dataclass(frozen=True, eq=False)
class Case:
    """The arguments of one call, as NumPy arrays and plain scalars.

    `args` is flat: a weights tuple appears as its fields, and a decoder as its script. An option
    that is not in `args` is not passed.
    """

    op: str
    dtype: str
    args: Mapping[str, Any]
    conventions: Conventions
    seed: int = 0  # for whatever else a law needs to choose
    layouts: Mapping[str, str] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)  # an argument that is another one
    autodiff: str = "idle"  # or "on" (inputs are tracked), or "off" (disabled outright)
    invalid_on_purpose: bool = False  # a law made it so, to see it refused or a promise kept

    def __getitem__(self, name: str) -> Any:
        return self.args[self.aliases.get(name, name)]

    def get(self, name: str, default: Any = None) -> Any:
        """An option's value; `default` where it is left out or None."""
        value = self.args.get(name)
        return default if value is None else value

    @property
    def format(self) -> FloatFormat:
        return FORMATS[self.dtype]

    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, 1])

    def changed(self, **args: Any) -> "Case":
        """This case with some arguments replaced. None leaves one out."""
        merged = {name: value for name, value in self.args.items() if name not in args}
        merged |= {name: value for name, value in args.items() if value is not None}
        aliases = {name: same for name, same in self.aliases.items() if name not in args}
        return replace(self, args=merged, aliases=aliases)


@dataclass(frozen=True)
class Recipe:
    """A size for each axis, a value for each knob, and where the numbers come from."""

    sizes: Sizes
    knobs: Mapping[str, Any]
    seed: int
    elements: tuple[float, ...] = ()  # used up before the seeded generator takes over


@dataclass(frozen=True)
class Axis:
    """A size that cases vary. The ladder climbs it to `most`, then tries each of `beyond`."""

    noun: str  # as in "fails with 513 keys"
    most: int = 2049
    beyond: tuple[int, ...] = ()


class Work(NamedTuple):
    """A rough count of what one case costs."""

    elements: float
    products: float = 0  # multiplications inside matrix products
    steps: float = 0  # that must run one after another


@dataclass(frozen=True)
class Space:
    """All the cases of an operation.

    Each knob lists its simplest value first, and a value listed twice is taken twice as often. A
    knob named after an option leaves that option out when it is None. `build` makes the
    arguments, before rounding to the dtype.
    """

    axes: Mapping[str, Axis]
    knobs: Mapping[str, tuple[Any, ...]]
    work: Callable[[Sizes], Work]
    build: Callable[[Recipe, FloatFormat, Conventions], dict[str, Any]]
    loud: tuple[str, ...] = ("values", "spike", "holes")  # knobs that can drown a fault out
    together: tuple[str, ...] = ()  # axes that are often long at once in real use


@dataclass(frozen=True)
class SameAs:
    """Stands, among the arguments that a space builds, for the very object of another one."""

    name: str
