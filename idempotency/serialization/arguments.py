"""Turns a call's arguments into an effect's payload and fingerprint, however they were passed."""

import inspect
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from inspect import Parameter, Signature
from pathlib import PurePath
from types import FunctionType, MethodType
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import msgspec

from idempotency.serialization.argument_outlines import outline
from outbox.errors import InvalidPayload, SettingsError
from outbox.model.decimals import respellings
from outbox.model.keys import Key
from outbox.model.payloads import encode_payload, fingerprint

T = TypeVar("T")
_ANY_ARGUMENTS = inspect.signature(lambda *args, **kwargs: None)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Content(NamedTuple):
    """A call's arguments as the ledger has them: a fingerprint to compare, and a JSON payload."""

    fingerprint: bytes
    payload: bytes
    # Given a stored payload, the other fingerprints that this same content may be stored under.
    aliases: Callable[[bytes], Iterable[bytes]] = lambda _: ()

    def matches(self, fingerprint: bytes, payload: bytes) -> bool:
        """Return whether a stored fingerprint and payload stand for these same arguments."""
        return fingerprint == self.fingerprint or fingerprint in self.aliases(payload)


def content_of(compared: Mapping[str, Any], stored: Mapping[str, Any] | None = None) -> Content:
    """Fingerprint the arguments in `compared`. The payload is `stored`, by default the same."""
    wire, canonical = encode_payload(compared)
    payload = wire if stored is None else encode_payload(stored)[0]
    aliases = partial(_with_other_decimals, compared, wire)
    return Content(fingerprint(wire, canonical, None, None), payload, aliases)


def _with_other_decimals(compared: object, wire: bytes, first: bytes) -> Iterator[bytes]:
    for arguments in respellings(compared, wire, first):
        yield fingerprint(*encode_payload(arguments), None, None)


def _content_with_objects(
    compared: dict[str, Any], given: dict[str, Any], workspace: PurePath | None
) -> Content:
    """Build the payload and fingerprint of a step that has arguments with no JSON form.

    `given` has the arguments to store, and `compared` those of them that the fingerprint covers. An
    argument with no JSON form is compared by a digest (its outline) and is never stored, since it
    may hold a credential.
    """
    stored = {name: value for name, value in given.items() if _has_json_form(value)}
    plain = {name: value for name, value in compared.items() if name in stored}
    outlines = {
        name: {"$outline": digest}
        for name, value in compared.items()
        if name not in stored and (digest := outline(value, workspace))
    }
    content = content_of(plain | outlines, stored)

    def aliases(first: bytes) -> Iterator[bytes]:
        yield from content.aliases(first)
        # Steps that were saved before there were outlines left these arguments out altogether.
        if outlines.keys().isdisjoint(msgspec.json.decode(first or b"{}")):
            without = content_of(plain)
            yield without.fingerprint
            yield from without.aliases(first)

    return content._replace(aliases=aliases)


class Parameters:
    """A wrapped function's signature, which turns a call's arguments into its content and key."""

    def __init__(
        self,
        function: Callable[..., Any],
        exclude: str | Collection[str] = (),
        exclude_is_shared: bool = False,
    ) -> None:
        """Read the function's signature. Arguments named in `exclude` are not stored or compared.

        A name that is no parameter is refused, unless `exclude_is_shared` says that the same
        `exclude` serves several functions, as it does for the steps of a job.
        """
        if (
            not callable(function)
            or inspect.isgeneratorfunction(function)
            or inspect.isasyncgenfunction(function)
        ):
            raise SettingsError(
                f"{function!r:.80} is not a function that runs when it is called. "
                "Pass a def or an async def, without calling it."
            )
        self._signature = _signature(function)
        self.names = parameters = self._signature.parameters
        # How many parameters there are, if each takes one positional argument.
        takes_all = all(p.kind < Parameter.VAR_POSITIONAL for p in parameters.values())
        self._positional = len(parameters) if takes_all else None
        self._excluded = {exclude} if isinstance(exclude, str) else set(exclude)
        unknown = self._excluded - parameters.keys() - {"self", "cls"}
        self.takes_any_keyword = any(p.kind is Parameter.VAR_KEYWORD for p in parameters.values())
        if unknown and not (self.takes_any_keyword or exclude_is_shared):
            raise SettingsError(
                f"exclude names {min(unknown)!r}, which is no parameter of the function. "
                f"It has: {', '.join(parameters)}."
            )
        self._excluded_by_user = set(self._excluded)
        self._excluded |= {"self", "cls"} & set(list(parameters)[:1])
        self._defaults = {
            name: parameter.default
            for name, parameter in parameters.items()
            if parameter.default is not Parameter.empty and _has_json_form(parameter.default)
        }

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> inspect.BoundArguments:
        """Match arguments to parameters, so that a bad call raises TypeError before any claim."""
        if not kwargs and len(args) == self._positional:  # the usual call, which this speeds up
            arguments = OrderedDict(zip(self.names, args, strict=True))
            return inspect.BoundArguments(self._signature, arguments)
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound

    def content(
        self,
        bound: inspect.BoundArguments,
        *,
        skip_objects: bool = False,
        workspace: PurePath | None = None,
    ) -> Content:
        """Return the payload and the fingerprint of a call's arguments.

        Default values are stored but not compared, so that adding a parameter breaks no old key.
        With `skip_objects`, an argument with no JSON form is not refused, but left unstored. Paths
        in the folder `workspace` are compared relative to it, since its location differs between
        hosts.
        """
        stored, compared = {}, {}
        for name, value in self._by_name(bound).items():
            if name in self._excluded:
                continue
            if name in self._defaults and _equal(value, self._defaults[name]):
                stored[name] = value
            elif name not in self.names or value is not self.names[name].default:
                stored[name] = compared[name] = value
        try:
            return content_of(compared, stored if len(stored) > len(compared) else None)
        except InvalidPayload as error:
            if not skip_objects:
                raise InvalidPayload(
                    f"{error} Arguments are the call's content: name a client or a secret in "
                    "`exclude`."
                ) from None
        return _content_with_objects(compared, stored, workspace)

    def objects(self, bound: inspect.BoundArguments) -> list[object]:
        """Return the call's arguments that are left out of the payload, such as `self` or a client.

        Those that the user listed in `exclude` are not returned.
        """
        return [
            value
            for name, value in self._by_name(bound).items()
            if name not in self._excluded_by_user
            and (name in self._excluded or not _has_json_form(value))
        ]

    def key_function(
        self, key: Key | Callable[..., Key]
    ) -> Callable[[inspect.BoundArguments], Key]:
        """Return a function that computes the effect's key from a call's bound arguments.

        `key` is a fixed key, or the user's function that computes one. If each parameter of `key`
        has the name of a parameter of the wrapped function, `key` gets just those arguments, by
        name. Otherwise it gets all of the call's arguments.
        """
        if not callable(key):
            return lambda _: key
        signature = _signature(key)
        needed = signature.parameters
        if needed.keys() <= self.names.keys() and not any(
            p.kind in _VARIADIC or p.kind is Parameter.POSITIONAL_ONLY for p in needed.values()
        ):
            return lambda bound: key(**{name: bound.arguments[name] for name in needed})
        kinds = {parameter.kind for parameter in needed.values()}
        if Parameter.VAR_KEYWORD in kinds and Parameter.VAR_POSITIONAL not in kinds:
            return lambda bound: key(**self._by_name(bound))
        self._check_fits(signature)
        return lambda bound: key(*bound.args, **bound.kwargs)

    def _check_fits(self, key: Signature) -> None:
        if not any(p.kind in _VARIADIC for p in self.names.values()):
            sample = inspect.BoundArguments(self._signature, OrderedDict.fromkeys(self.names))
            try:
                key.bind(*sample.args, **sample.kwargs)
            except TypeError as error:
                raise SettingsError(
                    f"The key function does not fit the call ({error}). Give it parameters with "
                    f"names from the call's, or all of them in order: {', '.join(self.names)}."
                ) from None

    def _by_name(self, bound: inspect.BoundArguments) -> dict[str, Any]:
        named = {}
        for name, value in bound.arguments.items():
            kind = self.names[name].kind
            if kind is Parameter.VAR_KEYWORD:
                named.update(value)
            elif kind is not Parameter.VAR_POSITIONAL or value:
                named[name] = value
        return named


def per_function(read: Callable[[Any], T]) -> Callable[[Any], T]:
    """Wrap `read`, which inspects a function, so that it runs only once for each function.

    Inspecting is slow. A cached value is dropped when its function is garbage collected.
    """
    of_functions: WeakKeyDictionary[FunctionType, T] = WeakKeyDictionary()
    of_methods: WeakKeyDictionary[FunctionType, T] = WeakKeyDictionary()

    def remembered(function: Any) -> T:
        is_method = type(function) is MethodType
        known, plain = (of_methods, function.__func__) if is_method else (of_functions, function)
        if type(plain) is not FunctionType:
            return read(function)
        try:
            return known[plain]
        except KeyError:
            return known.setdefault(plain, read(function))

    return remembered


def _signature(function: Callable[..., Any]) -> Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # some built-ins have none
        return _ANY_ARGUMENTS


def _has_json_form(value: object) -> bool:
    try:
        encode_payload([value])
    except InvalidPayload:
        return False
    return True


def _equal(value: object, default: object) -> bool:
    return value is default or (type(value) is type(default) and value == default)
