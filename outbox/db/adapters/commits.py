"""Calls functions of ours just before and after the application commits a SQLAlchemy Session."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import event
from sqlalchemy.orm import Session

from outbox.errors import NoTransaction


def blocking_session(session: Any) -> Session:
    """Return `session` if it is a Session, or the Session inside it if it is an AsyncSession.

    The Session inside an AsyncSession may be used only within `run_sync`.
    """
    if not isinstance(inner := getattr(session, "sync_session", session), Session):
        raise NoTransaction(
            f"The `session` dependency gave a {type(session).__name__}. "
            "Make it yield a SQLAlchemy Session or AsyncSession."
        )
    return inner


def watch_commits(
    session: Session, before: Callable[[], None], after: Callable[[], None]
) -> Callable[[], None]:
    """Call `before` and `after` around each commit of `session`, but not around savepoints.

    Returns a function that removes the two listeners.
    """

    def outermost(listener: Callable[[], None]) -> Callable[[Session], None]:
        return lambda _: None if session.in_nested_transaction() else listener()

    listeners = {"before_commit": outermost(before), "after_commit": outermost(after)}
    for name, listener in listeners.items():
        event.listen(session, name, listener)

    def stop() -> None:
        while listeners:
            event.remove(session, *listeners.popitem())

    return stop
