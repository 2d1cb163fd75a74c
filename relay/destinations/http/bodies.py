"""Encodes payloads as request bodies, and decodes responses as results."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias
from urllib.parse import urlencode

import msgspec

from outbox.model.effects import Effect
from relay.destinations.http.transfer import Response
from relay.destinations.support.templates import Unsendable

BodyKind: TypeAlias = Literal["json", "form", "raw", "none"]

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
_BINARY = "application/octet-stream"
_NOT_JSON = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)
_WORD_ENDS = ' \n",<>&'
_read_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_read_exactly = msgspec.json.Decoder(float_hook=str).decode


def request_body(effect: Effect, kind: BodyKind, key_path: Sequence[str]) -> tuple[bytes, str]:
    """Return an effect's request body and content type, which are the same on every attempt.

    `kind` is the `body` setting. `key_path` leads to the nested field that gets the idempotency
    key, and is empty if the key does not go in the body.
    """
    if kind == "none":
        return b"", ""
    body = effect.body
    if key_path:
        body = with_field(body, key_path, effect.id_text, "key_field")
    elif not effect.is_json:
        return body, FORM if kind == "form" else _BINARY
    if kind == "form":
        fields = _read_exactly(body)
        if not isinstance(fields, dict):
            raise Unsendable('body = "form" needs a payload with fields. Enqueue a dict.')
        return urlencode([p for n, v in fields.items() for p in _form_pairs(n, v)]).encode(), FORM
    if kind == "raw" and body.startswith(b'"'):
        return effect.payload.encode(), "text/plain; charset=utf-8"
    return body, JSON


def fields_of(effect: Effect) -> dict[str, Any]:
    """Split the effect's JSON payload into its top-level fields, or raise Unsendable.

    Each value stays encoded as JSON, so that no number is rounded.
    """
    try:
        return _read_fields(effect.body)
    except _NOT_JSON:
        raise Unsendable("this provider needs a payload with fields. Enqueue a dict.") from None


def field_path(field: str | Sequence[str], setting: str) -> Sequence[str]:
    """Return the names that lead to a nested field, which is written as "a.b" or ["a", "b"]."""
    path = field.split(".") if isinstance(field, str) else field
    if not path or not all(path):
        raise ValueError(f'{setting} has an empty name. Write it as "ref" or "metadata.ref"')
    return path


def with_field(body: bytes, path: Sequence[str], value: object, setting: str) -> bytes:
    """Return the JSON object `body` with `value` added at `path`, creating parents as needed.

    Raises Unsendable if the field exists already. The error names `setting` as what adds the field.
    """
    try:
        fields: dict[str, Any] = _read_fields(body)
    except _NOT_JSON:
        raise Unsendable(
            f"{setting} needs a payload with fields, in which it can set {'.'.join(path)!r}. "
            "Enqueue a dict."
        ) from None
    name = path[0]
    if len(path) > 1:
        parent = bytes(fields.get(name, b"null"))
        inner = with_field(b"{}" if parent == b"null" else parent, path[1:], value, setting)
        value = msgspec.Raw(inner)
    elif name in fields:
        raise Unsendable(f"its payload has the field {name!r}, which {setting} sets. Leave it out.")
    fields[name] = value
    return msgspec.json.encode(fields)


def _form_pairs(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Flatten a value to form fields such as a[b][0], which Stripe, Rails and PHP understand."""
    if isinstance(value, dict | list):
        for inner, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _form_pairs(f"{name}[{inner}]", member)
    elif isinstance(value, bool):
        yield name, "true" if value else "false"
    else:
        yield name, "" if value is None else str(value)


def response_body(reply: Response) -> Any:
    """Return the response's body as parsed JSON if possible, else as text, or None if empty."""
    if not reply.body:
        return None
    if not reply.is_whole:
        # Drop the last word of a truncated body, since masking would not recognise half a secret.
        text = reply.body.decode(errors="replace")
        return text[: max(map(text.rfind, _WORD_ENDS)) + 1]
    try:
        return msgspec.json.decode(reply.body)
    except _NOT_JSON:
        return reply.body.decode(errors="replace")


def describe_reply(reply: Response) -> str:
    """Return a response's status and body as text, for an error message.

    JSON is decoded and encoded again, so that no unusual escape hides a secret from masking.
    """
    body = response_body(reply)
    if isinstance(body, dict | list):
        try:
            body = msgspec.json.encode(body).decode()
        except RecursionError:
            body = None
    return f"HTTP {reply.status} {'' if body is None else body}".strip()


def result_of(reply: Response, body: Any) -> dict[str, Any]:
    result = {"status": reply.status, "body": body}
    return result if reply.is_whole else result | {"truncated": True}
