"""Encodes payloads as request bodies, and decodes responses as results."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias
from urllib.parse import urlencode

import msgspec

from outbox.model.effects import Effect
from relay.destinations.http.transfer import Response
from relay.destinations.support.templates import Unsendable

BodyKind: TypeAlias = Literal["json", "form", "raw", "none"]

JSON = "application/json"
_FORM = "application/x-www-form-urlencoded"
_BINARY = "application/octet-stream"
_NOT_JSON = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)
_WORD_ENDS = ' \n",<>&'
_read_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_read_exactly = msgspec.json.Decoder(float_hook=str).decode


def request_body(effect: Effect, kind: BodyKind, key_field: str | None) -> tuple[bytes, str]:
    """Return an effect's request body and content type, which are the same on every attempt."""
    if kind == "none":
        return b"", ""
    body = effect.body
    if key_field is not None:
        body = _with_key(effect, key_field)
    elif not effect.is_json:
        return body, _FORM if kind == "form" else _BINARY
    if kind == "form":
        fields = _read_exactly(body)
        if not isinstance(fields, dict):
            raise Unsendable('body = "form" needs a payload with fields. Enqueue a dict.')
        return urlencode([p for n, v in fields.items() for p in _form_pairs(n, v)]).encode(), _FORM
    if kind == "raw" and body.startswith(b'"'):
        return effect.payload.encode(), "text/plain; charset=utf-8"
    return body, JSON


def fields_of(effect: Effect, needed_by: str = "this provider") -> dict[str, Any]:
    """Return the payload's fields with their values still as JSON, so that numbers stay exact."""
    try:
        return _read_fields(effect.body)
    except _NOT_JSON:
        raise Unsendable(f"{needed_by} needs a payload with fields. Enqueue a dict.") from None


def _with_key(effect: Effect, name: str) -> bytes:
    fields = fields_of(effect, "key_field")
    if name in fields:
        raise Unsendable(f"its payload has the field {name!r}, which is for the key. Leave it out.")
    return msgspec.json.encode({**fields, name: effect.id_text})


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
        # Half a secret would not be recognised as one, so the last word goes.
        text = reply.body.decode(errors="replace")
        return text[: max(map(text.rfind, _WORD_ENDS)) + 1]
    try:
        return msgspec.json.decode(reply.body)
    except _NOT_JSON:
        return reply.body.decode(errors="replace")


def describe_reply(reply: Response) -> str:
    """Return the status and body as text. JSON is encoded anew, so that masking finds secrets."""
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
