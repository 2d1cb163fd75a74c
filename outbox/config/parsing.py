"""Turns tables of settings into typed values, with errors that name the setting and the fix."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from functools import cache
from pkgutil import resolve_name
from typing import Any, Self, TypeVar

import msgspec
from msgspec import inspect as types

from outbox.common import redaction
from outbox.common.durations import parse_duration
from outbox.errors import SettingsError
from outbox.model.states import FOREVER


class Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base class of every typed table of settings, such as `[relay]`.

    A subclass checks its values in `__post_init__`, and raises ValueError for a bad one.
    """


class Duration(float):
    """A setting that is written as text such as "30s", and held as a number of seconds."""

    @classmethod
    def parse(cls, value: object) -> Self:
        return cls(parse_duration(value))


class Horizon(Duration):
    """A duration for settings that also accept "forever", such as `dedupes_for`."""

    @classmethod
    def parse(cls, value: object) -> Self:
        return cls(FOREVER) if value == "forever" else super().parse(value)


class RetentionPeriod(Horizon):
    """A setting for how long effects keep their content after they end: 1s up to "forever"."""

    @classmethod
    def parse(cls, value: object) -> Self:
        if isinstance(value, int | float):  # days may be meant, and pruning can't be undone
            raise ValueError('it needs a unit. Write it as "30d", or as "forever"')
        if (period := super().parse(value)) < 1:
            raise ValueError('it must be "1s" or more. To prune nothing, write "forever"')
        return period


class Lease(Duration):
    """A setting for the length of a lease, which must be at least 100 ms."""

    @classmethod
    def parse(cls, value: object) -> Self:
        if (lease := super().parse(value)) < 0.1:
            raise ValueError('it is too short to be renewed in time. Use "100ms" or more')
        return lease


def seconds(value: object, what: str, kind: type[Duration] = Duration) -> float:
    """Return the seconds in a duration that the application passed as an argument.

    A bad value raises SettingsError, whose message calls the argument `what`.
    """
    try:
        return float(kind.parse(value))
    except ValueError as error:
        raise SettingsError(f"{what}: {error}.") from None


class Importable:
    """A setting whose value is a Python object, or the "package.module:name" to import it by."""

    def __init__(self, value: Any) -> None:
        self.value = value

    @classmethod
    def parse(cls, value: object) -> Self:
        return cls(import_object(value) if isinstance(value, str) else value)


def import_object(name: str) -> Any:
    try:
        return resolve_name(name)
    except Exception as error:
        fix = 'Write "package.module:name"; modules are looked for beside the settings file too'
        if type(error).__module__ == "django.core.exceptions":
            fix = 'It needs Django: add "relay.django" to INSTALLED_APPS and use `manage.py outbox`'
        cause = redaction.describe_error(error)
        raise ValueError(f"Cannot import {name!r} ({cause}). {fix}") from error


_TOML_TYPES = {
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}
_TYPE_NAME = re.compile(rf"`({'|'.join(_TOML_TYPES)})(?: \| null)?`")
TableT = TypeVar("TableT", bound=Table)
_VARIABLE = re.compile(r"\$(\$?)\{(?:([A-Za-z_][A-Za-z0-9_]*)\})?")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Inspecting a type costs more than the rest of reading a destination, and there can be thousands of
# destinations.
_type_info: Callable[[type], types.Type] = cache(types.type_info)


def parse_table(kind: type[TableT], table: object, where: str) -> TableT:
    """Convert a table of settings to the class `kind`, or raise SettingsError.

    Unknown names are refused, and ${NAME} is replaced from the environment. `where` names the table
    in errors.
    """
    check_names(kind, table, where)
    variables = redaction.Secrets()

    def parse_value(kind: Any, value: object) -> object:
        return parse_discreetly(kind.parse, value, variables)

    try:
        expanded = expand(table, where, variables.add)
        return msgspec.convert(expanded, kind, strict=False, dec_hook=parse_value)
    except RecursionError:
        raise SettingsError(f"{where} nests tables too deeply. Check its dotted names.") from None
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        problem = problem.replace("Object missing required field", "Add the missing setting")
        problem = _TYPE_NAME.sub(lambda m: _TOML_TYPES[m[1]], variables.mask(problem))
        problem = redaction.safe_detail(problem)
        raise SettingsError(f"{where}{path.rstrip('`')}: {problem}.") from None


def parse_discreetly(
    parse: Callable[[Any], object], value: object, variables: redaction.Secrets
) -> object:
    """Return `parse(value)`. If that fails, raise its error with no secret in the message.

    `variables` has the values of the environment variables that were expanded into `value`. The
    error comes from parsing `value` again with those masked. Masking the first error's message
    would miss a secret of which the message quotes only a part.
    """
    try:
        return parse(value)
    except (ValueError, SettingsError) as error:
        complaint = error
    if isinstance(value, str) and (masked := variables.mask(value)) != value:
        parse(masked)  # raises the same complaint about the masked value
    raise complaint


def check_names(kind: type[Table], table: object, where: str) -> None:
    """Raise SettingsError if `table`, or a table in it, has a name that `kind` does not define.

    Only names are checked, so no environment variable is read and nothing is imported.
    """
    _check_names(_type_info(kind), table, where)


def _check_names(kind: types.Type, value: object, where: str) -> None:
    if isinstance(kind, types.StructType):
        if not isinstance(value, Mapping):
            raise SettingsError(f"{where} is not a table. Write it as {{ name = value }}.")
        fields = {field.encode_name: field.type for field in kind.fields}
        refuse_unknown(value, fields, where)
        for name, member in value.items():
            _check_names(fields[name], member, f"{where}.{name}")
    elif isinstance(kind, types.UnionType) and isinstance(value, Mapping | list):
        for choice in kind.types:
            if isinstance(choice, types.CollectionType) == isinstance(value, list):
                _check_names(choice, value, where)
    elif isinstance(kind, types.DictType) and isinstance(value, Mapping):
        for name, member in value.items():
            _check_names(kind.value_type, member, f"{where}.{name}")
    elif isinstance(kind, types.CollectionType) and isinstance(value, list):
        for number, member in enumerate(value):
            _check_names(kind.item_type, member, f"{where}[{number}]")


def refuse_unknown(names: Collection[str], known: Collection[str], where: str) -> None:
    for name in names:
        if name not in known:
            raise SettingsError(f"{where} has no setting {name!r:.80}. {suggest(name, known)}")


def suggest(name: object, known: Collection[str]) -> str:
    """For a misspelt `name`, return "Did you mean ...?", or else a list of the `known` names."""
    close = get_close_matches(str(name)[:100].lower(), known, n=1)
    if close:
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(sorted(known))}." if known else "There are none."


def expand(value: Any, where: str, on_variable: Callable[[str, str], None]) -> Any:
    """Replace each ${NAME} in a setting's strings with that environment variable's value.

    $${ stands for a literal ${. `on_variable` is called with each value and the "${NAME}" that it
    replaces, so that the caller can mask the value in errors.
    """

    def from_environment(match: re.Match[str]) -> str:
        escaped, name = match.groups()
        if escaped:
            return match[0][1:]
        if not name:
            raise SettingsError(
                f"{where} has a ${{ that does not start a variable. Write ${{NAME}}, with no "
                "spaces or default; or $${ for a plain ${."
            )
        if not os.environ.get(name):
            raise SettingsError(
                f"{where} needs the environment variable {name}, which is not set or is empty. "
                f"Set it: export {name}=..."
            )
        on_variable(os.environ[name], match[0])
        return os.environ[name]

    if isinstance(value, str):
        if _SURROGATE.search(text := _VARIABLE.sub(from_environment, value)):
            raise SettingsError(
                f"{where} is not UTF-8 text. Check the environment variables that it uses."
            )
        return text
    if isinstance(value, Mapping):
        return {
            name: expand(member, f"{where}.{name}", on_variable) for name, member in value.items()
        }
    if isinstance(value, list | tuple):
        return [expand(member, where, on_variable) for member in value]
    return value
