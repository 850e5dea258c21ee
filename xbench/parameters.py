"""Typed fields: the one source for parsing, validation, listings and the tuning space."""

import ast
import dataclasses
import inspect
import itertools
import re
import textwrap
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache, cached_property
from typing import Annotated, Any, dataclass_transform, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from xbench.errors import InputError

_PYDANTIC_LEAD = re.compile(r"^(\w+ should |Value error, )")


@dataclass(frozen=True)
class Tune:
    """Marks a field for tuning, over a range or among choices: `Annotated[float, Tune(0.1, 10, log=True)]`."""

    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    log: bool = False
    choices: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        if self.choices is not None:
            object.__setattr__(self, "choices", tuple(self.choices))
        elif self.low is None or self.high is None or self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("Tune needs low <= high, both above 0 if log=True, or else choices=[...]")


@dataclass(frozen=True)
class Parameter:
    """One field that a user may set."""

    name: str
    annotation: Any
    default: Any
    """`dataclasses.MISSING` where the user must give a value."""

    @property
    def type(self) -> Any:
        return get_args(self.annotation)[0] if get_origin(self.annotation) is Annotated else self.annotation

    @property
    def tune(self) -> Tune | None:
        return next((mark for mark in getattr(self.annotation, "__metadata__", ()) if isinstance(mark, Tune)), None)

    def convert(self, value: Any, owner: str) -> Any:
        """The value in the field's type, from that type or from its spelling on a command line."""
        if isinstance(value, str) and value.casefold() in ("none", "null") and type(None) in get_args(self.type):
            return None
        try:
            return self._adapter.validate_python(value)
        except ValidationError as error:
            problems = " or ".join(dict.fromkeys(_PYDANTIC_LEAD.sub("", each["msg"]) for each in error.errors()))
            raise InputError(f"{owner}: {self.name}={value!r} is not valid; it should {problems}") from None

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        # A wrapped learner has checked its own fields.
        if isinstance(self.type, type) and issubclass(self.type, Configurable):
            return TypeAdapter(Any)
        return TypeAdapter(self.annotation, config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
class Configurable:
    """A class whose subclasses are keyword-only dataclasses that check their fields."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(kw_only=True, eq=False)(cls)

    def __post_init__(self) -> None:
        for name, parameter in parameters(type(self)).items():
            setattr(self, name, parameter.convert(getattr(self, name), type(self).__name__))


def parameters(cls: Any) -> dict[str, Parameter]:
    """The fields of a dataclass that its constructor takes."""
    return _parameters(cls)


@cache
def _parameters(cls: Any) -> dict[str, Parameter]:
    try:
        hints = get_type_hints(cls, include_extras=True)
    except NameError:  # postponed annotations that name something only a type checker imports
        hints = {}
    return {
        field.name: Parameter(
            field.name,
            hints.get(field.name, Any if isinstance(field.type, str) else field.type),
            field.default if field.default_factory is dataclasses.MISSING else field.default_factory(),
        )
        for field in dataclasses.fields(cls)
        if field.init
    }


def descriptions(cls: type) -> dict[str, str]:
    """The string under each field in the class's source, where there is one."""
    found = {}
    for base in reversed(cls.__mro__):
        try:
            body = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0].body  # type: ignore[attr-defined]
        except (OSError, TypeError, SyntaxError):
            continue
        for pair in itertools.pairwise(body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[name] = " ".join(text.split())
    return found
