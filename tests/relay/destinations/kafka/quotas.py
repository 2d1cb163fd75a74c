"""Kafka's AlterClientQuotas request, which aiokafka lacks."""

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Array, Boolean, Float64, Int16, Int32, Schema, String

_TEXT = String("utf-8")
_ENTITY = Array(("type", _TEXT), ("name", _TEXT))


class _Response(Response):
    API_KEY, API_VERSION = 49, 0
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("entries", Array(("error_code", Int16), ("message", _TEXT), ("entity", _ENTITY))),
    )


class _Request(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE = 49, 0, _Response
    _CHANGES = Array(("key", _TEXT), ("value", Float64), ("remove", Boolean))
    SCHEMA = Schema(
        ("entries", Array(("entity", _ENTITY), ("changes", _CHANGES))), ("validate_only", Boolean)
    )


class SetQuotasRequest(Request[_Request]):
    API_KEY = 49

    def __init__(self, client_id, rates):
        changes = [(name, float(rate or 0), rate is None) for name, rate in rates.items()]
        self._entries = [([("client-id", client_id)], changes)]

    def build(self, kind):
        return kind(self._entries, False)
