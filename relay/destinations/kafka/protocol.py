"""Adapts aiokafka's low-level API, and adds Kafka's error codes and a newer Metadata request.

aiokafka's own producer can't be told to stop retrying, and does not say whether a record was
written, so we build requests ourselves. The other modules import aiokafka's names from here.
"""

# mypy: disable-error-code="import-untyped, misc", implicit-reexport
# ruff: noqa: F401

import logging
from enum import IntEnum

from aiokafka.conn import AIOKafkaConnection, collect_hosts
from aiokafka.consumer.fetcher import READ_COMMITTED, READ_UNCOMMITTED, PartitionRecords
from aiokafka.errors import IncompatibleBrokerVersion, KafkaError, for_code
from aiokafka.partitioner import murmur2
from aiokafka.protocol.admin import DescribeConfigsRequest, SaslAuthenticateRequest
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest_v4, MetadataRequest_v5
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import (
    AddPartitionsToTxnRequest,
    EndTxnRequest,
    InitProducerIdRequest,
)
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
)
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.structs import ConsumerRecord, TopicPartition


class Code(IntEnum):
    """The Kafka protocol's error codes, as far as this package treats them specially."""

    OFFSET_OUT_OF_RANGE = 1
    CORRUPT_MESSAGE = 2
    UNKNOWN_TOPIC_OR_PARTITION = 3
    LEADER_NOT_AVAILABLE = 5
    NOT_LEADER_OR_FOLLOWER = 6
    MESSAGE_TOO_LARGE = 10
    COORDINATOR_LOAD_IN_PROGRESS = 14
    COORDINATOR_NOT_AVAILABLE = 15
    NOT_COORDINATOR = 16
    INVALID_TOPIC = 17
    RECORD_LIST_TOO_LARGE = 18
    NOT_ENOUGH_REPLICAS = 19
    TOPIC_AUTHORIZATION_FAILED = 29
    CLUSTER_AUTHORIZATION_FAILED = 31
    INVALID_TIMESTAMP = 32
    UNSUPPORTED_VERSION = 35
    OUT_OF_ORDER_SEQUENCE_NUMBER = 45
    DUPLICATE_SEQUENCE_NUMBER = 46
    INVALID_PRODUCER_EPOCH = 47
    INVALID_TXN_STATE = 48
    INVALID_PRODUCER_ID_MAPPING = 49
    CONCURRENT_TRANSACTIONS = 51
    TRANSACTIONAL_ID_AUTHORIZATION_FAILED = 53
    OPERATION_NOT_ATTEMPTED = 55
    UNKNOWN_PRODUCER_ID = 59
    UNSUPPORTED_COMPRESSION_TYPE = 76
    INVALID_RECORD = 87
    PRODUCER_FENCED = 90


MOVED = (Code.COORDINATOR_NOT_AVAILABLE, Code.NOT_COORDINATOR)
BUSY = (*MOVED, Code.COORDINATOR_LOAD_IN_PROGRESS, Code.CONCURRENT_TRANSACTIONS)
FENCED = (Code.INVALID_PRODUCER_EPOCH, Code.PRODUCER_FENCED)
TOPIC_IDS_SINCE = 10  # the version of Metadata, from Kafka 2.8
_NAMES = {code.value: code.name for code in Code}
_FIXES: dict[int, str] = {
    Code.UNKNOWN_TOPIC_OR_PARTITION: "Create the topic, or correct its name.",
    Code.MESSAGE_TOO_LARGE: "Raise the topic's max.message.bytes, or set `compression`.",
    Code.RECORD_LIST_TOO_LARGE: "Raise the topic's segment.bytes.",
    Code.NOT_ENOUGH_REPLICAS: "Bring the partition's replicas back in sync.",
    Code.TOPIC_AUTHORIZATION_FAILED: "Grant this user Write, Read and DescribeConfigs on it.",
    Code.CLUSTER_AUTHORIZATION_FAILED: "Grant this user Write on the topic.",
    Code.INVALID_TIMESTAMP: "Set the database's and the broker's clocks right.",
    Code.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: (
        "Grant this user Write on transactional ids that start with `transactional_id_prefix`."
    ),
    Code.UNSUPPORTED_COMPRESSION_TYPE: "Choose another `compression`.",
    Code.INVALID_RECORD: "A compacted topic needs an ordering_key on every effect.",
}


class KafkaProblem(Exception):
    """A Kafka request failed. The message is for operators.

    `code` is the broker's error code, or 0 if there is none.
    """

    def __init__(self, text: str, code: int = 0) -> None:
        super().__init__(text)
        self.code = code


def refusal(code: int, about: str) -> KafkaProblem:
    """Return a KafkaProblem for a broker's error code, with advice on the fix if we have any.

    `about` names what was asked for, as in "the topic orders".
    """
    name = _NAMES.get(code) or f"error {code} ({for_code(code).message})"
    return KafkaProblem(f"Kafka answered {name} for {about}. {_FIXES.get(code, '')}".strip(), code)


def hide_logins() -> None:
    """Keep SASL requests out of aiokafka's DEBUG log, since they hold passwords and tokens."""
    logging.getLogger("aiokafka.conn").addFilter(_is_no_login)


def _is_no_login(record: logging.LogRecord) -> bool:
    login = SaslAuthenticateRequest.API_KEY
    return all(getattr(part, "API_KEY", None) != login for part in record.args or ())


_TEXT = CompactString("utf-8")
_TOPIC_ID = Schema(("high", Int64), ("low", Int64))
_NODES = CompactArray(Int32)


class _MetadataResponse(Response):
    API_KEY, API_VERSION = 3, 10
    _BROKERS = CompactArray(
        ("node", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), tagged_fields=()
    )
    _PARTITIONS = CompactArray(
        ("error_code", Int16),
        ("partition", Int32),
        ("leader", Int32),
        ("leader_epoch", Int32),
        ("replicas", _NODES),
        ("in_sync", _NODES),
        ("offline", _NODES),
        tagged_fields=(),
    )
    _TOPICS = CompactArray(
        ("error_code", Int16),
        ("name", _TEXT),
        ("id", _TOPIC_ID),
        ("is_internal", Boolean),
        ("partitions", _PARTITIONS),
        ("operations", Int32),
        tagged_fields=(),
    )
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", _BROKERS),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        ("topics", _TOPICS),
        ("operations", Int32),
        tagged_fields=(),
    )


class _MetadataRequest(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE = 3, 10, _MetadataResponse
    SCHEMA = Schema(
        ("topics", CompactArray(("id", _TOPIC_ID), ("name", _TEXT), tagged_fields=())),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_operations", Boolean),
        ("include_topic_operations", Boolean),
        tagged_fields=(),
    )


class MetadataRequest(Request[MetadataRequest_v4 | MetadataRequest_v5 | _MetadataRequest]):
    """Asks for topics' metadata, in the newest of versions 4, 5 and 10 that the broker has.

    Version 4 is the first that can leave a missing topic uncreated. Version 10 is the first with
    topic ids, which tell a topic from an earlier one of the same name.
    """

    API_KEY = 3

    def __init__(self, names: list[str], create: bool) -> None:
        self._names, self._create = names, create

    def build(self, kind: type[RequestStruct]) -> RequestStruct:
        if kind.API_VERSION < TOPIC_IDS_SINCE:
            return kind(self._names, self._create)
        return kind([((0, 0), name) for name in self._names], self._create, False, False)
