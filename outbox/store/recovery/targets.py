"""Stores a digest of the URL that an effect is sent to, where that is chosen at send time.

`outbox.model.targets` explains why.
"""

from collections.abc import Collection

from outbox.db.sql import BEGIN, Program, Sql
from outbox.model.effects import Effect

_READ = Sql("SELECT digest FROM {targets} WHERE seq = :seq")
_DURABLY = Sql("SELECT {durably}")
# A relay can freeze, lose its claim, and wake up to store a target. That must not replace the one
# to which a later attempt has been sent, so only a higher attempt number may change the digest.
_STORE = Sql(
    """INSERT INTO {targets} AS kept (seq, attempt, digest) SELECT * FROM {chosen} WHERE true
    ON CONFLICT (seq) DO UPDATE SET digest = excluded.digest, attempt = CASE
        WHEN kept.attempt < excluded.attempt THEN excluded.attempt ELSE kept.attempt END
    WHERE kept.digest = excluded.digest
        OR kept.attempt < excluded.attempt AND kept.seq NOT IN (SELECT seq FROM {doubted})
    RETURNING seq""",
    chosen="seq bigint, attempt bigint, digest text",
    doubted="seq bigint",
)


def read(seq: int) -> Program[str | None]:
    """Return the digest of the target to which the effect was last sent, if one is stored."""
    rows = yield _READ(seq=seq)
    return rows[0][0] if rows else None


def store(digests: Collection[tuple[Effect, str]]) -> Program[set[int]]:
    """Store the digest of each claimed effect's URL, and return the seqs for which that worked.

    An effect is left out if it has another digest stored, and either is in doubt or got that digest
    from the same or a later attempt.
    """
    yield BEGIN()
    yield _DURABLY()
    rows = yield _STORE(
        chosen=sorted((effect.seq, effect.attempts, digest) for effect, digest in digests),
        doubted=[effect.seq for effect, _ in digests if effect.in_doubt],
    )
    return {seq for (seq,) in rows}
