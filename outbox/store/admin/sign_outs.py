"""Dashboard sessions that were signed out. They are stored so that every worker refuses them."""

from outbox.db.sql import BEGIN, Program, Sql, micros

_FORGET = Sql("DELETE FROM {sign_outs} WHERE expires_at < :now")
_ADD = Sql("""INSERT INTO {sign_outs} (session, expires_at) VALUES (:session, :expires_at)
    ON CONFLICT (session) DO NOTHING""")
_FIND = Sql("SELECT 1 FROM {sign_outs} WHERE session = :session")


def add(session: str, expires_at: float, now: float) -> Program[None]:
    """Record a sign-out. Both times are by the dashboard's clock, which also expires cookies."""
    yield BEGIN()
    yield _FORGET(now=micros(now))
    yield _ADD(session=session, expires_at=micros(expires_at))


def has(session: str) -> Program[bool]:
    """Whether the dashboard session has been signed out."""
    return bool((yield _FIND(session=session)))
