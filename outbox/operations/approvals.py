"""`Approvals`: lists the effects that await approval, and approves or denies them."""

from collections.abc import Callable, Iterator

from outbox.errors import ActionRefused
from outbox.ledger import Ledger
from outbox.model.actors import who, why
from outbox.model.keys import Key, Label, label_text
from outbox.store.admin import decisions
from outbox.store.admin.decisions import ApprovalRequest
from outbox.store.admin.story import Story
from outbox.store.idempotency.asking import ASKED_AGAIN
from outbox.store.recovery import restores

_READ_AT_ONCE = 50  # each comes with its payload


class Approvals:
    """Lists, approves and denies the effects that await approval. It is `Operations.approvals`."""

    def __init__(self, ledger: Ledger, story: Callable[[str, Key], Story]) -> None:
        self._ledger, self._story = ledger, story

    def waiting(
        self, destination: str | None = None, *, tenant: Label | None = None, after: int = 0
    ) -> Iterator[ApprovalRequest]:
        """Yield the effects that await approval, oldest first. `after` is a seq to start past."""
        name = label_text(tenant, "tenant")
        while some := self._ledger.run(decisions.awaiting(destination, name, after, _READ_AT_ONCE)):
            yield from some
            after = some[-1].effect.seq

    def approve(
        self,
        destination: str,
        key: Key,
        *,
        reason: str,
        fingerprint: str | None = None,
        by: str | None = None,
    ) -> Story:
        """Let an effect that awaits approval be sent, and return the effect with its history.

        Pass the `fingerprint` of the `ApprovalRequest` that the person read, so that no other
        content can be approved. Without it, ActionRefused is raised if the effect's content may
        have been replaced, by a later call with the same key or after a restore.
        """
        story = self._story(destination, key)
        if fingerprint is None and story.effect.awaits_approval and self._may_have_changed(story):
            raise ActionRefused(
                "This key may have had other content before, so nothing changed. Read the effect "
                "again, and give its fingerprint with the approval."
            )
        self._ledger.run(decisions.approve(_seen(story, fingerprint), who(by), why(reason)))
        return self._story(destination, key)

    def deny(
        self,
        destination: str,
        key: Key,
        *,
        reason: str,
        fingerprint: str | None = None,
        by: str | None = None,
    ) -> Story:
        """Cancel an effect that awaits approval, so that it is never sent.

        If the effect is a `once` call, its caller gets ApprovalDenied with `reason`.
        """
        seen = _seen(self._story(destination, key), fingerprint)
        self._ledger.run(decisions.deny(seen, who(by), why(reason)))
        return self._story(destination, key)

    def _may_have_changed(self, story: Story) -> bool:
        """Return whether the effect's key may have had other content than it has now.

        That is so if a later call has replaced the content, or a restore may have erased an earlier
        effect with this key.
        """
        return any(event.kind == ASKED_AGAIN for event in story.history) or any(
            restore.is_open for restore in self._ledger.run(restores.history())
        )


def _seen(story: Story, fingerprint: str | None) -> ApprovalRequest:
    return ApprovalRequest(story.effect, story.fingerprint if fingerprint is None else fingerprint)
