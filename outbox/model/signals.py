"""A signal, which the application sends to a job, and the checks on its parts."""

from typing import NamedTuple
from uuid import uuid4

from outbox.errors import InvalidIntent
from outbox.model.keys import Key, Label, check_name, effect_id, key_text, label_text
from outbox.model.payloads import encode_json

MAX_SIGNAL_BYTES = 2**20


class Signal(NamedTuple):
    """One call of `box.signal`, in the form in which it is stored."""

    id: str  # random, unless the sender gave a key by which to recognize a repeat
    job: str  # the job's id
    name: str
    subject: str | None
    value: str  # JSON


def check_signal(
    namespace: str,
    job: str,
    job_key: Key,
    name: str,
    value: object,
    key: Key | None,
    subject: Label | None,
) -> Signal:
    """Return the arguments of `box.signal` as they are stored, or raise InvalidIntent."""
    job_id = effect_id(namespace, check_name(job, "job name"), key_text(job_key, "job's key"))
    if "/" in check_name(name, "signal name"):
        raise InvalidIntent(f"The signal name {name!r} holds a /. Use - or _ instead.")
    id = str(uuid4()) if key is None else effect_id(namespace, f"{job_id}/{name}", key_text(key))
    stored = encode_json(value, "signal's value", MAX_SIGNAL_BYTES)
    return Signal(id, job_id, name, label_text(subject, "subject"), stored)
