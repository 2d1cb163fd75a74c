"""PostgreSQL compiles a query that it overestimates, which takes half a second each time."""

from idempotency import Job
from tests.support.command import in_process
from tests.support.marks import only_postgresql


@only_postgresql
def test_no_command_makes_the_server_compile_a_query(owner, postgres, monkeypatch, capsys):
    owner.configure(ship={"url": "http://127.0.0.1:9/"})
    owner.enqueue("ship", "a", tenant="acme", subject="ann", ordering_key="k")
    Job(owner.box, "report", key="r").step("read", int)
    for setting in (
        "session_preload_libraries = auto_explain",
        "auto_explain.log_min_duration = 0",
    ):
        owner.sql(f"ALTER DATABASE {owner.engine.url.database} SET {setting}")
    postgres.end_sessions(owner.url)
    log = postgres.folder / "log"

    cli = in_process(owner, monkeypatch, capsys)
    for command in (
        "status",
        "status --tenant acme",
        "list",
        "show ship a",
        "approvals",
        "handlers list",
        "job list",
        "job show report r",
        "prune --older-than 1d",
        "erase --subject ann --reason asked --yes",
    ):
        start = log.stat().st_size
        cli(command, expect=3 if "status" in command else 0)  # no relay serves the effect
        plans = log.read_bytes()[start:]
        assert b"Query Text" in plans, command
        assert b"JIT:" not in plans, command
