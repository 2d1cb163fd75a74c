"""The error that is raised for problems with a job's workspace or its saved files."""

from outbox.errors import OutboxError


class WorkspaceError(OutboxError):
    """A job can't use its folder, or can't get back the files or the large result that it saved."""
