"""Encodes the result of an applied effect for storing."""

from outbox.common.redaction import describe_error
from outbox.errors import InvalidPayload
from outbox.model.payloads import encode_json

MAX_RESULT_BYTES = 4 * 2**20


def stored_result(result: object, limit: int = MAX_RESULT_BYTES) -> tuple[str | None, str]:
    """Encode the result of a successful attempt for storing, without ever raising.

    Returns (JSON, ""), or (None, a note that says why) if the result can't be stored. The effect
    has been applied, so a bad result must not make it fail.
    """
    if result is None:
        return None, ""
    try:
        return encode_json(result, "result", limit), ""
    except InvalidPayload as error:
        return None, f"The result was not kept. {error}"
    except Exception as error:  # encoding runs the application's own serializers
        return None, f"The result was not kept. {describe_error(error)}"
