from tests.outbox.operations.conftest import cli, mixed

__all__ = ["cli", "mixed"]
