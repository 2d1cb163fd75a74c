"""type = "sqs" and type = "sns": publish to a FIFO queue or topic. See docs/guides/aws.md.

Both services drop a message whose MessageDeduplicationId they have seen in the last five minutes,
so the effect's id is sent as that id.
"""

import asyncio
import re
from abc import abstractmethod
from contextlib import AsyncExitStack
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

from msgspec import Meta

from outbox.common.redaction import describe_error
from outbox.config.extras import needs_extra
from outbox.config.parsing import Horizon
from outbox.model.effects import Effect
from outbox.model.states import FOREVER, Ending, Outcome
from relay.destinations.attempts import Attempt, not_sent
from relay.destinations.base import BatchSettings, Destination
from relay.destinations.batch import Batch
from relay.destinations.support.templates import Unsendable

with needs_extra("aws"):
    from aiobotocore.config import AioConfig
    from aiobotocore.session import AioSession
    from aiohttp import ClientConnectorError, ClientHttpProxyError, ConnectionTimeoutError
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

_DEDUPE_WINDOW = 300
_CALL_BYTES = 256 * 1024  # the smaller of the services' default limits; a larger message goes alone
_MOST_ATTRIBUTES = 10
_GROUP_ID = re.compile(r"[!-~]{1,128}")
_FORBIDDEN_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# AWS's error codes that blame the message itself. Other refusals are about the account or the
# queue, or are temporary.
_BAD_MESSAGE = re.compile(
    "InvalidParameter|ParameterValueInvalid|MissingParameter|InvalidMessage|InvalidAttribute"
    "|Validation|TooLong|TooLarge|^413$"
)
_NEVER_CONNECTED = (ClientConnectorError, ClientHttpProxyError, ConnectionTimeoutError)


class AwsSettings(BatchSettings, frozen=True, kw_only=True):
    region: str | None = None
    endpoint_url: str | None = None
    access_key_id: str | None = None
    secret_access_key: str | None = None
    session_token: str | None = None
    batch: Annotated[int, Meta(ge=1, le=10)] = 10
    concurrency: Annotated[int, Meta(ge=1, le=10_000)] = 16
    dedupes_for: Horizon | None = Horizon(_DEDUPE_WINDOW)

    def __post_init__(self) -> None:
        super().__post_init__()
        if _DEDUPE_WINDOW < (self.dedupes_for or 0) < FOREVER:
            raise ValueError('AWS drops repeats for 5 minutes. Set dedupes_for to "5m" or less')
        if (self.access_key_id is None) != (self.secret_access_key is None):
            raise ValueError(
                "access_key_id and secret_access_key go together. Set both, or neither"
            )
        if self.endpoint_url is not None and not re.match(r"https?://\S+\Z", self.endpoint_url):
            raise ValueError("endpoint_url must start with https:// or http:// and name a host")


class SqsSettings(AwsSettings, frozen=True, kw_only=True):
    queue_url: str


class SnsSettings(AwsSettings, frozen=True, kw_only=True):
    topic_arn: str


class _Message(NamedTuple):
    attempt: Attempt
    entry: dict[str, Any]  # as the services' batch calls take it


class _FifoDestination(Destination):
    """The code that the SQS and SNS destinations share.

    Each subclass supplies the address of its queue or topic, and makes the calls to AWS.
    """

    settings: AwsSettings
    _service: ClassVar[str]
    _body_field: ClassVar[str]

    def _configure(self, address: str, region_in_address: re.Match[str] | None) -> None:
        if not address.endswith(".fifo"):
            raise ValueError(
                f"{address!r:.120} does not end in .fifo, and only FIFO queues and topics drop "
                "repeats. Use one of those"
            )
        self._address = address
        self._region = self.settings.region or (region_in_address and region_in_address[1])
        if not self._region:
            raise ValueError('the address names no region. Set region, such as "eu-west-1"')
        self._client: Any = None
        self._credentials: Any = None
        self._opening, self._opened = asyncio.Lock(), AsyncExitStack()

    @property
    def target(self) -> str:
        return f"{self._service} {self._address} {self.settings.endpoint_url or ''}"

    @abstractmethod
    async def _publish(self, entries: list[dict[str, Any]]) -> Any: ...

    @abstractmethod
    async def _ping(self) -> None:
        """Read the attributes of the queue or topic, as a health check that changes nothing."""

    async def send_batch(self, batch: Batch) -> None:
        try:
            await self._ensure_client()
        except (Exception, asyncio.CancelledError) as error:
            batch.report(not_sent(f"AWS credentials did not load: {describe_error(error)}"))
            return
        if not batch.may_start():
            batch.postpone()
            return
        batch.restart_timeout()
        if not (messages := self._messages_that_fit(batch)):
            return
        try:
            reply = await self._publish([message.entry for message in messages.values()])
        except ClientError as error:
            outcome = _outcome_of_refusal(error)
            if outcome.ending is Ending.REJECTED and len(messages) > 1:
                batch.split()
            else:
                batch.report(outcome)
        except BotoCoreError as error:
            # Look at the underlying error, since botocore raises EndpointConnectionError for a
            # connection that was reset in mid-call too.
            if not isinstance(error.kwargs.get("error"), _NEVER_CONNECTED):
                raise
            batch.report(not_sent(error))
        else:
            for failed in reply.get("Failed", ()):
                outcome = _outcome(failed["Code"], failed.get("Message"), failed["SenderFault"])
                batch.report(outcome, [messages[failed["Id"]].attempt])
            for sent in reply.get("Successful", ()):
                result = {
                    "message_id": sent.get("MessageId"),
                    "sequence": sent.get("SequenceNumber"),
                }
                batch.report(Outcome(Ending.APPLIED, result=result), [messages[sent["Id"]].attempt])

    async def is_healthy(self) -> bool:
        await self._ensure_client()
        try:
            await self._ping()
        # A role that may only publish is refused here, which still shows that AWS is up.
        except ClientError as error:
            return _status(error) < 500
        except BotoCoreError:
            return False
        return True

    async def close(self) -> None:
        self._client = None
        await self._opened.aclose()

    async def _ensure_client(self) -> None:
        """Create the AWS client if there is none, and refresh its credentials.

        This is done before publishing, because a failure here has certainly sent nothing. The same
        failure inside the publish call would leave the effects in doubt.
        """
        async with self._opening:
            if self._client is None:
                await self._open()
        await self._credentials.get_frozen_credentials()

    async def _open(self) -> None:
        settings, session = self.settings, AioSession()
        if settings.access_key_id is not None:
            secrets = settings.secret_access_key, settings.session_token
            session.set_credentials(settings.access_key_id, *secrets)
        self._credentials = await session.get_credentials()
        if self._credentials is None:
            raise NoCredentialsError
        config = AioConfig(
            retries={"total_max_attempts": 1},  # the SDK's retry would hide an attempt in doubt
            connect_timeout=settings.timeout / 2,
            read_timeout=None,
            max_pool_connections=settings.concurrency + 1,  # one for the health check
            parameter_validation=False,
        )
        self._client = await self._opened.enter_async_context(
            session.create_client(
                self._service, self._region, endpoint_url=settings.endpoint_url, config=config
            )
        )

    def _messages_that_fit(self, batch: Batch) -> dict[str, _Message]:
        """Return AWS messages for as many of the batch's effects as fit in one call, by id.

        The other effects are postponed to the next call, or rejected if they can never be sent.
        """
        messages: dict[str, _Message] = {}
        room, later = _CALL_BYTES, []
        for attempt in batch.attempts:
            effect = attempt.effect
            try:
                entry = self._entry(effect)
            except Unsendable as error:
                batch.report(not_sent(error, Ending.REJECTED), [attempt])
                continue
            size = len(effect.body) + len((effect.options_json or "").encode())
            if messages and size > room:
                later.append(attempt)
            else:
                room -= size
                messages[entry["Id"]] = _Message(attempt, entry)
        batch.postpone(later)
        return messages

    def _entry(self, effect: Effect) -> dict[str, Any]:
        group = effect.ordering_key or effect.id_text
        if not _GROUP_ID.fullmatch(group):
            group = sha256(group.encode()).hexdigest()
        entry: dict[str, Any] = {
            "Id": effect.id_text,
            self._body_field: _text(effect.body),
            "MessageDeduplicationId": effect.id_text,
            "MessageGroupId": group,
        }
        if headers := effect.headers:
            if len(headers) > _MOST_ATTRIBUTES:
                raise Unsendable(f"AWS takes {_MOST_ATTRIBUTES} headers at most. Pass fewer.")
            entry["MessageAttributes"] = {
                name: {"DataType": "String", "StringValue": text} for name, text in headers.items()
            }
        return entry


class SqsDestination(_FifoDestination):
    Settings = SqsSettings
    _service, _body_field = "sqs", "MessageBody"

    def __init__(self, settings: SqsSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        url = settings.queue_url
        if not url.startswith(("https://", "http://")):
            raise ValueError("queue_url must be a URL, as `aws sqs get-queue-url` prints it")
        region = re.match(r"https://sqs\.([a-z0-9-]+)\.amazonaws\.com(\.cn)?/", url)
        # The SDK sends to the region's endpoint, whatever host the queue's URL has.
        if not region and settings.endpoint_url is None:
            raise ValueError("queue_url is not at sqs.REGION.amazonaws.com. Set endpoint_url too")
        self._configure(url, region)

    async def _publish(self, entries: list[dict[str, Any]]) -> Any:
        return await self._client.send_message_batch(QueueUrl=self._address, Entries=entries)

    async def _ping(self) -> None:
        await self._client.get_queue_attributes(QueueUrl=self._address, AttributeNames=["QueueArn"])


class SnsDestination(_FifoDestination):
    Settings = SnsSettings
    _service, _body_field = "sns", "Message"

    def __init__(self, settings: SnsSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        if not (region := re.match(r"arn:[a-z-]+:sns:([a-z0-9-]+):", settings.topic_arn)):
            raise ValueError('topic_arn must be like "arn:aws:sns:eu-west-1:123456789012:a.fifo"')
        self._configure(settings.topic_arn, region)

    async def _publish(self, entries: list[dict[str, Any]]) -> Any:
        topic = self._address
        return await self._client.publish_batch(TopicArn=topic, PublishBatchRequestEntries=entries)

    async def _ping(self) -> None:
        await self._client.get_topic_attributes(TopicArn=self._address)


def _text(body: bytes) -> str:
    try:
        text = body.decode()
    except UnicodeDecodeError:
        text = ""
    if not text or _FORBIDDEN_CHARACTER.search(text):
        raise Unsendable(
            "AWS takes only text that is not empty and has no control characters. Encode the "
            "payload, as with base64."
        )
    return text


def _status(error: ClientError) -> int:
    return int(error.response["ResponseMetadata"]["HTTPStatusCode"])


def _outcome_of_refusal(error: ClientError) -> Outcome:
    """Return the outcome of every message in a call that was answered with an error."""
    said, status = error.response.get("Error", {}), _status(error)
    is_certain = 400 <= status < 500 and status not in (408, 409, 499)  # as for HTTP destinations
    return _outcome(str(said.get("Code") or status), said.get("Message"), is_certain)


def _outcome(code: str, message: str | None, is_senders_fault: bool) -> Outcome:
    detail = f"AWS answered {code}: {message or 'no message'}"
    if not is_senders_fault:
        return Outcome(Ending.UNKNOWN, detail)
    if _BAD_MESSAGE.search(code):
        return Outcome(Ending.REJECTED, detail)
    return Outcome(Ending.NOT_APPLIED, detail, sent=False)
