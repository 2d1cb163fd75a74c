"""The error of a job's workspace and of its saved files."""

from outbox.errors import OutboxError


class WorkspaceError(OutboxError):
    """A job can't use its folder, or can't get back the files or the large result that it saved."""
