"""Turns an effect into a Kafka record: its topic, partition and headers."""

import re
from functools import lru_cache
from typing import TypeAlias

from outbox.model.effects import Effect
from outbox.model.intents import check_header
from relay.destinations.kafka.protocol import murmur2
from relay.destinations.kafka.settings import KafkaSettings
from relay.destinations.support.templates import Template, Unsendable

Headers: TypeAlias = list[tuple[str, bytes]]

ID_HEADER = "id"
_TOPIC = re.compile(r"(?!\.\.?\Z|__)[A-Za-z0-9._-]{1,249}")
_TOPIC_RULE = 'up to 249 letters, digits, ".", "_" and "-", not starting with "__"'


@lru_cache(maxsize=2**14)
def key_hash(ordering_key: str) -> int:
    """Hash an ordering key as Kafka's Java client does, so that both pick the same partition.

    The partition is this hash modulo the number of partitions.
    """
    return int(murmur2(ordering_key.encode())) & 0x7FFFFFFF


def check_topic(name: str) -> None:
    if not _TOPIC.fullmatch(name):
        raise ValueError(f"{name!r:.80} is not a topic's name. Use {_TOPIC_RULE}")


class RecordFormat:
    """Works out the topic and the headers of each effect's Kafka record, from the settings.

    The header `id` has the effect's id. The record's key is the ordering key, and its value is the
    payload.
    """

    def __init__(self, settings: KafkaSettings) -> None:
        self._topic = Template(settings.topic, "topic")
        check_topic(self._topic.example)
        self.only_topic = settings.topic if not self._topic.names else None
        self._event: dict[str, Template] = {}
        self._own = {ID_HEADER}
        if event := settings.cloudevents:
            given = {"source": event.source, "type": event.type, "subject": event.subject}
            self._event = {
                f"ce_{name}": Template(text, f"cloudevents.{name}")
                for name, text in given.items()
                if text is not None
            }
            self._own |= {"ce_specversion", "ce_id", "ce_time", *self._event}
        for name, value in settings.headers.items():
            check_header(name, value)
            if name in self._own:
                raise ValueError(f"headers sets {name}, which the relay sets. Remove it")
        self._headers = settings.headers
        self._usual = [(name, value.encode()) for name, value in settings.headers.items()]

    def topic(self, effect: Effect) -> str:
        name = self._topic.fill(effect)
        if not (self.only_topic or _TOPIC.fullmatch(name)):
            raise Unsendable(f"its topic would be {name!r:.80}, and a name has {_TOPIC_RULE}.")
        return name

    def headers(self, effect: Effect) -> Headers:
        """Return the headers of the effect's Kafka record.

        The effect's headers override those in the settings, but not `id` or the CloudEvents
        headers.
        """
        id_header = (ID_HEADER, effect.id_text.encode())
        if effect.options_json is None and not self._event:
            return [id_header, *self._usual]
        headers = self._headers | effect.headers
        headers.pop(ID_HEADER, None)
        if self._event:
            content_type = "application/json" if effect.is_json else "application/octet-stream"
            for name in [name for name in headers if name.lower() == "content-type"]:
                content_type = headers.pop(name)
            headers |= {
                "content-type": content_type,
                "ce_specversion": "1.0",
                "ce_id": effect.id_text,
                "ce_time": effect.created_at.isoformat().replace("+00:00", "Z"),
                **{name: template.fill(effect) for name, template in self._event.items()},
            }
        return [id_header, *[(name, value.encode()) for name, value in headers.items()]]
