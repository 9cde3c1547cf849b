"""Config fields with their help and bounds, checked alike from a notebook and a command line."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, Self

from experiments.errors import UserError
from games import options
from games.options import checked, declared, kind_of


class Only(NamedTuple):
    """Says that a flag is for some games, algorithms or methods alone.

    Attributes:
        flag: The flag that chooses among them.
        users: Those that take it. A mapping also has the field in which each one declares it.
        user_of: Turns the value of `flag` into the name that `users` would have for it.
    """

    flag: str
    users: Collection[str]
    user_of: Callable[[str], str] = str


def option[T](
    default: T,
    help: str,
    *,
    free: bool = False,
    grows: bool = False,
    repeats: bool = False,
    common: bool = False,
    only: Only | None = None,
    usual: Any = None,
    **rules: Any,
) -> T:
    """A config field. It takes the `rules` of `games.options.option` too.

    Args:
        free: Whether it leaves what is learnt unchanged, so that it may change on resume.
        grows: Whether it is a budget, of which a larger value extends a stored run.
        repeats: Whether it is a list that grows each time that it is given.
        common: Whether most people need it, so that `--help` opens with it.
        only: The games, algorithms or methods that take it, if not all do.
        usual: If its default is None, its value where no game or algorithm has another.
    """
    plain: Any = options.option(default, help, **rules)
    metadata = {"free": free or plain.metadata["local"], "grows": grows, "repeats": repeats}
    metadata |= {"common": common, "only": only, "usual": usual}
    return dataclasses.field(default=default, metadata=plain.metadata | metadata)


def redefault[T](owner: Any, name: str, default: T, **rules: Any) -> T:
    """A field of another class of flags, with a new default."""
    return dataclasses.field(
        default=default, metadata=owner.__dataclass_fields__[name].metadata | rules
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The base of every `Config`. It takes `1e6` for an integer and a `Path` for a string."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                value = checked(field, value, f"--{field.name}", UserError)
                object.__setattr__(self, field.name, value)

    def resolved(self) -> Self:
        """The same settings with all defaults filled in, if they agree with each other."""
        return self

    def _with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return dataclasses.replace(self, **unset)

    def _refuse_idle(self, flag: str, usual: Mapping[str, Any]) -> None:
        """Refuses a flag that the choice of `flag` ignores, unless it has its `usual` value."""
        chosen = getattr(self, flag)
        for field in dataclasses.fields(self):
            only, name = field.metadata["only"], field.name
            is_idle = only and only.flag == flag and chosen not in only.users
            if is_idle and getattr(self, name) not in (field.default, usual.get(name)):
                raise UserError(
                    f"--{name} has no effect on --{flag}={chosen}; it is for "
                    f"{', '.join(only.users)}."
                )


def flags_from(
    flag: str,
    users: Mapping[str, Mapping[str, dataclasses.Field]],
    user_of: Callable[[str], str] = str,
    unset: Callable[[dataclasses.Field], bool] = lambda _: True,
) -> Any:
    """A class of flags, with one for each option that any choice of `flag` declares.

    Args:
        flag, user_of: As in `Only`.
        users: The declared options of each choice. If several declare one, the first gives its
            bounds and its usual value.
        unset: Tells whether an option's flag is None until it is given.
    """
    fields = []
    for name in dict.fromkeys(name for own in users.values() for name in own):
        each = {user: own[name] for user, own in users.items() if name in own}
        first = next(iter(each.values()))
        rules = {**first.metadata, "flag": "", "usual": first.default}
        if len({field.metadata["choices"] for field in each.values()}) > 1:
            rules["choices"] = ()  # the one that is chosen checks them
        is_for_all = len(each) == len(users)
        rules["only"] = None if is_for_all else Only(flag, each, user_of)
        default = None if unset(first) else first.default
        fields.append((name, kind_of(first) | None, option(default, **rules)))
    return dataclasses.make_dataclass("Flags", fields, bases=(Options,), frozen=True, kw_only=True)


def built[T](kind: type[T], flags: Options, **more: Any) -> T:
    """A dataclass whose options have the values of their flags."""
    return kind(**{f.name: getattr(flags, flag) for flag, f in declared(kind).items()} | more)
