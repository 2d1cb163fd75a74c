"""Turns an effect's payload into a mail: its envelope, and the bytes of its message."""

import re
from base64 import encodebytes
from binascii import b2a_qp
from collections.abc import Iterable
from email import policy
from email.errors import (
    MultipartInvariantViolationDefect,
    NonASCIILocalPartDefect,
    ObsoleteHeaderDefect,
)
from email.header import Header
from email.parser import HeaderParser
from email.utils import encode_rfc2231, format_datetime, quote
from mimetypes import guess_type
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field

from outbox.model.effects import Effect
from relay.destinations.support.templates import Unsendable

HEADER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,75}")
_PLAIN_ADDRESS = re.compile(r"[\w+-]+(\.[\w+-]+)*@[\w-]+(\.[\w-]+)*", re.ASCII)
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")
_BCC_HEADER = re.compile(rb"(?im)^(resent-)?bcc[ \t]*:.*\n([ \t].*\n)*")
_MEDIA_TYPE = re.compile(
    r"(?!multipart/)[\w.+-]+/[\w.+-]+(; ?charset=[\w-]+)?", re.ASCII | re.IGNORECASE
)
_RESERVED_HEADER = re.compile(
    "from|to|cc|bcc|reply-to|subject|mime-version|content-(type|transfer-encoding)", re.IGNORECASE
)
_HARMLESS_DEFECTS = (NonASCIILocalPartDefect, ObsoleteHeaderDefect)  # as in "J. Doe <j@a.example>"
_LONGEST_WORD = 900  # a line may have 998 characters, and is folded only at spaces


class Mail(NamedTuple):
    sender: str
    recipients: list[str]
    content: bytes  # each line ends with CRLF
    message_id: str


class _Attachment(Struct, forbid_unknown_fields=True):
    filename: str
    content: bytes
    content_type: str | None = None


class _Envelope(Struct, forbid_unknown_fields=True):
    sender: str | None = field(name="from", default=None)
    to: str | list[str] | None = None


class _Payload(Struct, forbid_unknown_fields=True):
    sender: str | None = field(name="from", default=None)
    to: str | list[str] | None = None
    cc: str | list[str] | None = None
    bcc: str | list[str] | None = None
    reply_to: str | list[str] | None = None
    subject: str | None = None
    text: str | None = None
    html: str | None = None
    attachments: list[_Attachment] = []
    headers: dict[str, str] = {}
    message: bytes | None = None
    envelope: _Envelope = field(default_factory=_Envelope)


class _Address(NamedTuple):
    name: str
    mailbox: str


class _Draft(NamedTuple):
    """A message before our own headers are added, with the senders and recipients that it names."""

    content: bytes
    senders: list[str]
    recipients: list[str]
    headers: dict[str, str]  # by lower-case name


def mail_of(effect: Effect, key_header: str | None) -> Mail:
    """Build the mail to send from the effect's payload. Raise Unsendable if it is not valid."""
    payload = _payload_of(effect.body) if effect.is_json else _Payload(message=effect.body)
    envelope = payload.envelope
    if payload.message is None:
        draft = _draft_from_fields(payload)
    else:
        draft = _draft_of_whole_message(payload.message, envelope)
    senders, recipients = draft.senders, draft.recipients
    if envelope.sender is not None:
        senders = _mailboxes(envelope.sender, "envelope.from") if envelope.sender else [""]
    if envelope.to is not None:
        recipients = _mailboxes(envelope.to, "envelope.to")
    if not senders:
        raise Unsendable("the mail has no sender. Give it `from`.")
    if not recipients:
        raise Unsendable("the mail has no recipient. Give it `to`, `cc` or `bcc`.")

    domain = senders[0].rpartition("@")[2]
    message_id = f"<{effect.id_text}@{domain if domain and domain.isascii() else 'invalid'}>"
    ours = {"Message-ID": message_id, "Date": format_datetime(effect.created_at)}
    if key_header:
        ours[key_header] = effect.id_text
    head = [
        _header(name, value)
        for name, value in (ours | _custom_headers(effect)).items()
        if name.lower() not in draft.headers
    ]
    content = _with_crlf("".join(head).encode() + draft.content)
    message_id = draft.headers.get("message-id", message_id)
    return Mail(senders[0], list(dict.fromkeys(recipients)), content, message_id.strip())


def _payload_of(body: bytes) -> _Payload:
    try:
        payload = msgspec.json.decode(body, type=_Payload)
    except msgspec.DecodeError as error:
        raise Unsendable(
            f"the payload is not a mail ({error}). Use a dict with from, to, subject and text, or "
            "the bytes of a whole message. Give `content` and `message` as bytes."
        ) from None
    if payload.message is not None and payload != _Payload(
        message=payload.message, envelope=payload.envelope
    ):
        raise Unsendable("`message` is the whole mail, so only `envelope` may go with it.")
    return payload


def _draft_of_whole_message(message: bytes, envelope: _Envelope) -> _Draft:
    """Make a draft from a payload that is already a complete email message.

    Only line ends and the Bcc header are changed, so that a signed message's signature stays valid.
    """
    head, _, body = _with_crlf(message).partition(b"\r\n\r\n")
    head = head.removesuffix(b"\r\n") + b"\r\n"
    parsed = HeaderParser().parsestr(head.decode(errors="replace"))
    # Early releases of Python 3.11 miss the parts of a multipart mail, though they parse no body.
    defects = [d for d in parsed.defects if not isinstance(d, MultipartInvariantViolationDefect)]
    if defects or parsed.get_unixfrom() or not len(parsed):
        raise Unsendable("the message does not start with its headers. Use `message.as_bytes()`.")

    def mailboxes(*names: str) -> list[str]:
        lines = [(name, line) for name in names for line in parsed.get_all(name, [])]
        unfolded = [(name, line.replace("\r\n", "")) for name, line in lines]
        return [each.mailbox for name, line in unfolded for each in _parse(line, name)]

    return _Draft(
        _BCC_HEADER.sub(b"", head) + b"\r\n" + body,
        mailboxes("Sender", "From") if envelope.sender is None else [],
        mailboxes("To", "Cc", "Bcc") if envelope.to is None else [],
        {name.lower(): value for name, value in parsed.items()},
    )


def _draft_from_fields(payload: _Payload) -> _Draft:
    """Make a draft from a payload that gives a mail's fields, such as `to` and `subject`.

    `EmailMessage` is not used, because it decodes "=?utf-8?q?...?=" in a header's text. Some
    versions of Python then write a line break that was hidden in that text, which adds a header.
    """
    senders = _addresses(payload.sender, "from")
    if not senders:
        raise Unsendable("the mail has no sender. Give it `from`.")
    to, cc = _addresses(payload.to, "to"), _addresses(payload.cc, "cc")
    reply_to = _addresses(payload.reply_to, "reply_to")
    shown = {"From": senders, "To": to, "Cc": cc, "Reply-To": reply_to}
    head = [_address_header(name, addresses) for name, addresses in shown.items() if addresses]
    if payload.subject is not None:
        head.append(_header("Subject", payload.subject))
    head += [_header(_custom_name(name), value) for name, value in payload.headers.items()]
    return _Draft(
        "".join(head).encode() + _body(payload),
        [senders[0].mailbox],
        [each.mailbox for each in (*to, *cc)] + _mailboxes(payload.bcc, "bcc"),
        {name.lower(): value for name, value in payload.headers.items()},
    )


def _body(payload: _Payload) -> bytes:
    """Return the MIME headers and content for the payload's text, HTML and attachments.

    They are written here because `email.generator` would take longer than sending the mail.
    """
    versions = {"plain": payload.text, "html": payload.html}
    parts = [_text_part(text, kind) for kind, text in versions.items() if text is not None]
    parts = parts or [_text_part("", "plain")]
    body = parts[0] if len(parts) == 1 else _multipart("alternative", parts)
    if payload.attachments:
        body = _multipart("mixed", [body, *map(_attachment_part, payload.attachments)])
    return b"MIME-Version: 1.0\n" + body


def _multipart(kind: str, parts: list[bytes]) -> bytes:
    boundary = f"=_{kind}"  # neither quoted-printable nor base64 can contain "=_"
    head = f'Content-Type: multipart/{kind}; boundary="{boundary}"\n'.encode()
    divider = f"\n--{boundary}".encode()
    return (divider + b"\n").join([head, *parts]) + divider + b"--\n"


def _text_part(text: str, kind: str) -> bytes:
    head = f"Content-Type: text/{kind}; charset=utf-8\nContent-Transfer-Encoding: quoted-printable"
    return f"{head}\n\n".encode() + b2a_qp(_with_lf(text.encode()))


def _attachment_part(given: _Attachment) -> bytes:
    filename = _check_one_line(given.filename, "an attachment's filename")
    guessed, compression = guess_type(filename)
    # Base64 is not allowed for message/* and multipart/*, and "a.txt.gz" is no text.
    is_usable = guessed and not compression and not guessed.startswith(("message/", "multipart/"))
    content_type = given.content_type or (guessed if is_usable else None)
    if content_type and not _MEDIA_TYPE.fullmatch(content_type):
        raise Unsendable('an attachment\'s content_type must be like "application/pdf".')
    name = (
        f'="{quote(filename)}"' if _is_plain(filename) else f"*={encode_rfc2231(filename, 'utf-8')}"
    )
    if len(name) > _LONGEST_WORD:
        raise Unsendable("an attachment's filename is too long for a header. Shorten it.")
    head = (
        f"Content-Type: {content_type or 'application/octet-stream'}\n"
        f"Content-Disposition: attachment;\n filename{name}\n"
        "Content-Transfer-Encoding: base64\n\n"
    )
    return head.encode() + encodebytes(given.content)


def _custom_headers(effect: Effect) -> dict[str, str]:
    """Return the headers that the effect was enqueued with, except the tracing headers.

    A mail's recipients should not see the application's trace ids.
    """
    return {
        _custom_name(name): value
        for name, value in effect.headers.items()
        if name.lower() not in ("traceparent", "tracestate")
    }


def _custom_name(name: str) -> str:
    if not HEADER_NAME.fullmatch(name):
        raise Unsendable(f"{name!r:.80} is not a header's name. Use letters, digits and hyphens.")
    if _RESERVED_HEADER.fullmatch(name):
        raise Unsendable(f"`headers` sets {name}, which is made from the mail's fields. Use those.")
    return name


def _header(name: str, text: str) -> str:
    charset = "us-ascii" if _is_plain(_check_one_line(text, name)) else "utf-8"
    if charset == "us-ascii" and len(name) + len(text) <= 76:
        return f"{name}: {text}\n"
    return f"{name}: {Header(text, charset, header_name=name).encode(' ')}\n"


def _address_header(name: str, addresses: Iterable[_Address]) -> str:
    def written(address: _Address) -> str:
        if not address.name:
            return address.mailbox
        if _is_plain(address.name) and len(address.name) < _LONGEST_WORD // 2:
            return f'"{quote(address.name)}" <{address.mailbox}>'
        return f"{Header(address.name, 'utf-8', header_name=name).encode()} <{address.mailbox}>"

    return f"{name}: " + ",\n ".join(map(written, addresses)) + "\n"


def _is_plain(text: str) -> bool:
    """Whether `text` can go in a mail header without encoding, and still be shown unchanged."""
    return text.isascii() and "=?" not in text and max(map(len, text.split(" "))) <= _LONGEST_WORD


def _mailboxes(given: str | list[str] | None, what: str) -> list[str]:
    return [address.mailbox for address in _addresses(given, what)]


def _addresses(given: str | list[str] | None, what: str) -> list[_Address]:
    """Parse the addresses in the payload's field `what`. Each string must be one address.

    Otherwise a user's text with a comma in it could add a recipient.
    """
    addresses = []
    for text in [given] if isinstance(given, str) else given or []:
        if len(found := _parse(text, what)) != 1:
            raise Unsendable(f"`{what}` has {text!r:.80}, which is not one address. Use a list.")
        addresses += found
    return addresses


def _parse(text: str, what: str) -> list[_Address]:
    _check_one_line(text, what)
    if _PLAIN_ADDRESS.fullmatch(text):  # a shortcut, since the parser takes longer than sending
        return [_Address("", text)]
    problem = Unsendable(
        f"`{what}` has {text!r:.80}, which is not an address. Write ann@example.com, or "
        '"Ann Lee" <ann@example.com>.'
    )
    try:
        header: Any = policy.SMTP.header_factory("To", text)
    except Exception:  # it raises many kinds on malformed text
        raise problem from None
    if not all(isinstance(defect, _HARMLESS_DEFECTS) for defect in header.defects):
        raise problem
    found = [_Address(each.display_name, each.addr_spec) for each in header.addresses]
    for name, mailbox in found:
        _check_one_line(name, what)
        if not mailbox.isprintable() or not re.fullmatch(r'[^\s<>"]+@[^\s<>"@]+', mailbox):
            raise problem
    return found


def _check_one_line(text: str, what: str) -> str:
    if _CONTROL.search(text):
        raise Unsendable(
            f"{what} holds a line break or a control character, which could add headers to the "
            "mail. Remove it."
        )
    return text


def _with_crlf(content: bytes) -> bytes:
    """End every line with CRLF, including the last.

    Otherwise some servers would take a lone dot between bare line feeds as the end of the mail.
    """
    content = _with_lf(content).replace(b"\n", b"\r\n")
    return content if content.endswith(b"\r\n") else content + b"\r\n"


def _with_lf(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
