"""Stores each topic's id and end offsets about once a minute, before records are sent to it.

A lookup that does not find a record needs these bookmarks to tell whether the record was never
written, or could have been written and then removed from the topic.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from time import time

from outbox.errors import DatabaseUnavailable
from outbox.model.bookmarks import Bookmark, Bookmarks
from relay.destinations.kafka.cluster import Cluster, Topic
from relay.destinations.kafka.protocol import KafkaProblem
from relay.destinations.kafka.reading import TopicReader

_PATIENCE = 2.0  # a silent leader must not hold up the other partitions for long


class Bookmarker:
    """Makes sure that the ledger has a recent bookmark of a topic before records go to it."""

    def __init__(self, cluster: Cluster, bookmarks: Bookmarks) -> None:
        self._cluster, self._bookmarks = cluster, bookmarks
        self._covered_until: dict[tuple[str, str], float] = {}  # by name and id

    async def cover(self, topics: Iterable[Topic], claimed_at: float) -> None:
        """Store a new bookmark for each topic, unless this relay's last one is recent enough.

        `claimed_at` is when the effects that are about to be sent were claimed. One bookmark serves
        the claims of up to about a minute.
        """
        due = [
            topic
            for topic in topics
            if not topic.problem
            and self._covered_until.get((topic.name, topic.id), 0.0) <= claimed_at
        ]
        if not due:
            return
        taken = await asyncio.gather(*map(self._take, due))
        try:
            until = await self._bookmarks.store(dict(taken), claimed_at)
        except DatabaseUnavailable as error:
            raise KafkaProblem(str(error)) from None
        self._covered_until |= {(topic.name, topic.id): until for topic in due}

    async def _take(self, topic: Topic) -> tuple[str, Bookmark]:
        """Read where the topic's partitions end now, and return (topic name, bookmark).

        An end that can't be read is given as 0. That is safe, since a lookup then reads more.
        """
        ends: dict[int, int] = {}
        with suppress(KafkaProblem, TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                ends = await TopicReader(self._cluster, topic).ends(topic.available, visible=True)
        in_order = [ends.get(n, 0) for n in range(len(topic.leaders))]
        return topic.name, Bookmark(topic.id, in_order, time())
