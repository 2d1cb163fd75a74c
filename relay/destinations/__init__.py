"""Builds a destination from each [destinations.NAME] table of the settings.

Every type of destination extends the class in `base.py`, and sends the attempts that `attempts.py`
defines. To add a type, give it a module here and list it in `_BUILT_IN`.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from outbox.common.redaction import safe_detail
from outbox.config.extras import MissingExtra
from outbox.config.parsing import check_names, import_object, parse_table, suggest
from outbox.config.settings import Settings
from outbox.errors import SettingsError
from relay.destinations.base import Destination
from relay.destinations.masking import Masking

_BUILT_IN = {
    "http": "relay.destinations.http:HttpDestination",
    "kafka": "relay.destinations.kafka:KafkaDestination",
    "celery": "relay.destinations.celery:CeleryDestination",
    "python": "relay.destinations.python:PythonDestination",
    "smtp": "relay.destinations.smtp:SmtpDestination",
    "nats": "relay.destinations.nats:NatsDestination",
    "sns": "relay.destinations.aws:SnsDestination",
    "sqs": "relay.destinations.aws:SqsDestination",
    "adyen": "relay.destinations.presets.adyen:Adyen",
    "postmark": "relay.destinations.presets.postmark:Postmark",
    "resend": "relay.destinations.presets.resend:Resend",
    "slack": "relay.destinations.presets.slack:Slack",
    "github-issues": "relay.destinations.presets.github:GitHubIssues",
    "standard-webhooks": "relay.destinations.presets.webhooks:StandardWebhooks",
    "stripe": "relay.destinations.presets.stripe:Stripe",
}


def build_destinations(settings: Settings, only: Collection[str] = ()) -> dict[str, Destination]:
    """Build the destinations that the settings declare, or just those in `only`, by name.

    A function wrapped by `once` gets a stand-in destination if it has a lookup or an outcome
    handler, so that relays can run those.
    """
    wrapped = _wrapped_calls(settings)
    names = [*settings.destinations, *wrapped]
    for name in only:
        if name not in names:
            raise SettingsError(
                f"The settings have no destination {name!r}. {suggest(name, names)}"
            )
    built = {}
    for name in only or names:
        if name in wrapped:
            built[name] = wrapped[name]
            continue
        where, table = f"destinations.{name}", settings.destinations[name]
        kind = _destination_class(table, where)
        parsed = parse_table(kind.Settings, table, where)
        masking = Masking(table, where)
        try:
            built[name] = kind(parsed, settings.folder or Path.cwd())
            _check_can_send(built[name])
        except (ValueError, OSError) as error:
            raise SettingsError(f"{where}: {safe_detail(masking.message(str(error)))}.") from None
        masking.apply_to(built[name])
    return built


def buildable_names(settings: Settings) -> set[str]:
    """Return every name that `build_destinations` accepts in `only`.

    These are the destinations in the settings, which this does not build, and the `once` calls that
    have a lookup or an outcome handler.
    """
    return {*settings.destinations, *_wrapped_calls(settings)}


def check_spelling(settings: Settings) -> None:
    """Raise SettingsError if a destination of a built-in type has a misspelt setting.

    No destination is built, so this needs neither secrets nor the application's modules.
    """
    for name, table in settings.destinations.items():
        kind, where = table.get("type"), f"destinations.{name}"
        if not isinstance(kind, str) or ":" not in kind:
            with suppress(MissingExtra):  # commands that never send must work without the extra
                check_names(_destination_class(table, where).Settings, table, where)


def _check_can_send(destination: Destination) -> None:
    kind = type(destination)
    has_own_executor = kind.new_executor is not Destination.new_executor
    if kind.send is Destination.send and not (destination.sends_batches or has_own_executor):
        raise ValueError(
            f"{kind.__name__} has no `send`. Write that, or `send_batch` with a `batch_size`"
        )


def _wrapped_calls(settings: Settings) -> dict[str, Destination]:
    from relay.destinations.once_calls import wrapped_calls

    settings.import_modules()
    wrapped = wrapped_calls(settings)
    for name in wrapped.keys() & settings.destinations.keys():
        raise SettingsError(
            f"{name!r} names both a destination and a call that `once` wraps, so it is unclear "
            "whose lookup applies. Rename the one that has no effects yet."
        )
    return wrapped


def _destination_class(table: Mapping[str, Any], where: str) -> type[Destination]:
    kind = table.get("type")
    if isinstance(kind, str) and kind in _BUILT_IN:
        kind = resolve_name(_BUILT_IN[kind])
    elif isinstance(kind, str) and ":" in kind:
        try:
            kind = import_object(kind)
        except ValueError as error:
            raise SettingsError(f"{where}.type: {error}.") from error
    if isinstance(kind, type) and issubclass(kind, Destination):
        return kind
    problem = "has no `type`" if kind is None else f"has the unknown type {table['type']!r:.80}"
    raise SettingsError(
        f"{where} {problem}. {suggest(kind, _BUILT_IN)} "
        'A subclass of relay.Destination is named as "package.module:Class".'
    )
