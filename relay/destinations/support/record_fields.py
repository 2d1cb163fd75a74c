"""Finds the effect's id or key in a provider's records, from an export or an HTTP listing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from msgspec import field

from outbox.audit.listings import EFFECT_ID, LIST_FIELDS, Record, UnreadableRecords
from outbox.common.redaction import brief
from outbox.config.parsing import Table
from relay.destinations.support.record_statuses import is_plain_status, may_be_status

_BLANKS = frozenset(("", "null", "none", "n/a", "na", "#n/a", "nan", "-", "\\n"))
_WRAPPING = " \t\xa0\u200b\ufeff\"'={}"  # what spreadsheets and people put around an id
_MAX_DEPTH = 8
_ANY_VALUE = "*"


class RecordFields(Table, frozen=True, kw_only=True):
    """Settings that say which fields of a provider's record identify it, and which records count.

    A nested field is named as "a.b".
    """

    id_field: str | None = None  # holds the effect's id; detected if only one field has ids
    key_field: str | None = None  # holds the effect's key, instead of the id
    ref_field: str | None = None  # the record's own id: "id" by default, "" for none
    where: dict[str, str | list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.id_field is not None and self.key_field is not None:
            raise ValueError("Name the field with the id or the field with the key, not both")

    @property
    def identifying_field(self) -> str | None:
        return self.id_field or self.key_field


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """Normalise a field's name, so that case, spacing and quotes make no difference."""
    return " ".join(name.strip(_WRAPPING).replace("_", " ").replace("-", " ").lower().split())


def value_at(record: object, path: str) -> Any:
    """Return the value at a dotted path such as "a.b", or None if there is none."""
    if not isinstance(record, dict):
        return None
    if path in record:
        return record[path]
    first, _, rest = path.partition(".")
    return value_at(record.get(first), rest) if rest else None


def is_effect_id(value: object) -> bool:
    return isinstance(value, str) and bool(EFFECT_ID.fullmatch(value.strip(_WRAPPING).lower()))


class RecordReader:
    """Converts a provider's raw records, which are dicts, into `Record`s for an audit.

    It works out from `sample`, the first records, which fields hold the effect's id or key, the
    record's own id and its statuses.
    """

    def __init__(self, fields: RecordFields, sample: Sequence[Mapping[str, Any]]) -> None:
        leaves = [leaf for record in sample for leaf in _leaves(record)]
        self._names = {fold(name): name for name, _ in leaves}
        self._by_key = fields.key_field is not None
        named = fields.identifying_field
        self._identifying_field = (
            self._names.get(fold(named), named) if named else _detect_id_field(leaves)
        )
        self._has_seen_field = False
        self._ref = self._names.get("id") if fields.ref_field is None else None
        self._ref_is_a_guess = self._ref is not None
        if fields.ref_field:
            self._ref = self._find(fields.ref_field)
        self._where = {
            self._find(name): {
                _text(v).lower() for v in ([values] if isinstance(values, str) else values)
            }
            for name, values in fields.where.items()
        }
        self._not_statuses = {*self._where, self._identifying_field, self._ref}
        # If `where` filters on the main status, ignore lesser ones such as that of a card check.
        self._filters_on_status = any(
            is_plain_status(name) and _ANY_VALUE not in accepted
            for name, accepted in self._where.items()
        )
        if {"destination", "in_doubt", "attempts"} <= set(self._names.values()):
            if self._where.keys() <= set(LIST_FIELDS):
                raise UnreadableRecords(
                    "These rows are from `outbox list`, and prove nothing. Give the provider's "
                    "records, or name a column that the provider added: --where NAME=VALUE."
                )
            self._not_statuses |= set(LIST_FIELDS)

    def read(self, record: Mapping[str, Any], location: str) -> Record | None:
        """Convert one record, or return None if the `where` setting filters it out."""
        named = value_at(record, self._identifying_field)
        self._has_seen_field = self._has_seen_field or named is not None
        for name, accepted in self._where.items():
            if accepted.isdisjoint((_text(value_at(record, name)).lower(), _ANY_VALUE)):
                return None
        text = _text(named)
        if not text or (not self._by_key and text.lower() in _BLANKS):
            return Record()
        statuses = tuple(self._statuses(record))
        ref = _text(value_at(record, self._ref)) if self._ref else ""
        if ref.lower() in _BLANKS or ref.lower() == text.lower():
            ref = ""  # useless for telling records apart
        # A field that we only guess to be the record's own id may be, say, an order's id, which
        # both records of a real duplicate would share. The digest tells such records apart.
        digest = hash(repr(record)) if self._ref_is_a_guess else 0
        if not self._by_key:
            return Record(text, None, ref, location, True, digest, statuses)
        if "\ufffd" in text:
            raise UnreadableRecords(f"The key in {location} is not UTF-8. Save the file as UTF-8.")
        return Record(None, text, ref, location, True, digest, statuses)

    def check_identifying_field(self) -> None:
        """Raise if no record had the id or key field. Call this after reading every record."""
        if not self._has_seen_field:
            self._find(self._identifying_field)

    def _statuses(self, record: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        for name, value in _leaves(record):
            if not may_be_status(name) or name in self._not_statuses:
                continue
            if self._filters_on_status and not is_plain_status(name):
                continue
            yield name, "" if value in ([], {}) else _text(value)

    def _find(self, name: str) -> str:
        if fold(name) not in self._names:
            known = _comma_list(self._names.values())
            raise UnreadableRecords(f"The records have no field {brief(name)}. They have: {known}.")
        return self._names[fold(name)]


def _detect_id_field(leaves: Sequence[tuple[str, Any]]) -> str:
    found = [(name, value) for name, value in leaves if is_effect_id(value)]
    # One hex digest in 64 looks like an effect's id without dashes, so prefer ids with dashes.
    found = [(name, value) for name, value in found if "-" in value] or found
    holding = list(dict.fromkeys(name for name, _ in found))
    if len(holding) == 1:
        return holding[0]
    problem = f"Several fields hold effects' ids: {_comma_list(holding)}."
    if not holding:
        names = _comma_list(dict.fromkeys(name for name, _ in leaves))
        problem = f"No field of the first records holds an effect's id. They have: {names}."
    raise UnreadableRecords(
        f"{problem} Name the one that identifies the effect: --id-field or --key-field for an "
        "export, `id_field` or `key_field` for a listing."
    )


def _leaves(
    record: Mapping[str, Any], prefix: str = "", depth: int = 0
) -> Iterator[tuple[str, Any]]:
    """Yield each field of a record as a name and a value. Nested fields get dotted names."""
    for name, value in record.items():
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            yield from _leaves(value, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, value


def _text(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else str(value)


def _comma_list(names: Iterable[str]) -> str:
    return ", ".join(names)[:400]
