from tests.outbox.operations.conftest import cli as cli
