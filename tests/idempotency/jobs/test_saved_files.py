"""Where a job's files and large results are kept, and how they go when the job is pruned."""

import json
import os
import zlib
from base64 import b64encode

import pytest
from fsspec.implementations.local import LocalFileSystem

from idempotency import Job, WorkspaceError
from idempotency.jobs.files import packs
from outbox import DatabaseUnavailable, Outbox, OutcomeUnknown, ResultPruned, SettingsError
from outbox.operations.encryption import encrypt
from tests.idempotency.support import Script
from tests.support.marks import only_sqlite
from tests.support.planted import assert_absent

SECRET = "ann@example.com"


@pytest.fixture
def bucket(tmp_path):
    (tmp_path / "bucket").mkdir()
    return tmp_path / "bucket"


def run(app, folder, store=None, key="k"):
    """Run or resume a job of one step, and return the text of the file that it wrote."""
    with Job(app.box, "build", key=key, store=store and f"file://{store}", lease="1s") as job:
        work = job.workspace(app.folder / folder)
        job.step("write", lambda: (work / SECRET).write_text(SECRET + folder))
        return (work / SECRET).read_text().removeprefix(SECRET)


def chunks(app):
    return app.sql("SELECT count(*) FROM outbox.job_files")[0][0]


def prune(app):
    app.operations.prune(0)


def test_a_large_result_is_saved_apart_and_replayed(app, bucket):
    large, medium = "é" * 3 * 2**20, os.urandom(50_000).hex()
    script = Script(large, (medium, 1))
    for _ in range(2):
        assert Job(app.box, "crawl", key="a").step("fetch", script) == large
        job = Job(app.box, "crawl", key="b", store=f"file://{bucket}")
        assert job.step("fetch", script, returns=tuple[str, int]) == (medium, 1)
    assert app.sql("SELECT max(length(result)) FROM outbox.standings")[0][0] < 1000
    assert len(list(bucket.iterdir())) == 1


def test_pruning_deletes_a_finished_jobs_files_from_both_stores(app, tmp_path, bucket):
    run(app, "one", key="in the database")
    run(app, "two", bucket)
    with pytest.raises(ZeroDivisionError), Job(app.box, "build", key="open") as job:
        work = job.workspace(tmp_path / "three")
        job.step("write", lambda: (work / SECRET).write_text(f"{SECRET}three"))
        job.step("fail", lambda: 1 / 0)
    assert (chunks(app), len(list(bucket.iterdir()))) == (3, 1)
    prune(app)
    assert (chunks(app), list(bucket.iterdir())) == (1, [])
    assert run(app, "four", key="open") == "three"
    with pytest.raises(ResultPruned):
        run(app, "two", bucket)
    assert (tmp_path / "two" / SECRET).exists()  # the only copy that is left


def test_under_encryption_no_store_shows_a_name_a_content_or_a_key(owner, bucket):
    app = owner  # only the tables' owner may encrypt
    old, new = (b64encode(os.urandom(32)).decode() for _ in range(2))
    run(app, "one", key="before")
    [(result,)] = app.sql("SELECT result FROM outbox.standings")
    (_, _, pack_key), _, _, digest = json.loads(result)["files"]

    app.box.close()
    app.box = Outbox(app.url, encryption_keys=[old])
    run(app, "two", key="in the database")
    run(app, "three", bucket)
    app.box.close()
    app.box = Outbox(app.url, encryption_keys=[new, old])
    assert encrypt(app.box.ledger).is_complete
    app.box.close()

    assert_absent(app, SECRET, pack_key, digest)
    [saved] = bucket.iterdir()
    for data in [saved.read_bytes(), *(d for (d,) in app.sql("SELECT data FROM outbox.job_files"))]:
        with pytest.raises(zlib.error):  # or its text would only be hidden by compression
            zlib.decompress(data or b"")
    app.box = Outbox(app.url, encryption_keys=[new])
    keys = ("before", "in the database", "k")
    assert [run(app, f"new {key}", bucket, key) for key in keys] == ["one", "two", "three"]


@only_sqlite
def test_damaged_or_missing_files_stop_the_job_and_run_nothing_again(app, bucket, monkeypatch):
    run(app, "one", bucket)
    [saved] = bucket.iterdir()
    whole = saved.read_bytes()
    saved.write_bytes(whole[:-1])
    with pytest.raises(WorkspaceError, match="damaged"):
        run(app, "two")
    saved.unlink()
    with pytest.raises(WorkspaceError, match=f"can't be read from file://{saved}"):
        run(app, "two")
    saved.write_bytes(whole)
    with monkeypatch.context() as patch, pytest.raises(WorkspaceError, match="digest"):
        patch.setattr(packs.zlib, "decompress", lambda d, f=packs.zlib.decompress: b"?" + f(d)[1:])
        run(app, "two")
    assert not (app.folder / "two" / SECRET).exists()
    assert run(app, "two") == "one"


@only_sqlite
def test_while_the_store_is_down_files_go_to_the_database_and_deleting_waits(
    app, bucket, caplog, monkeypatch
):
    def unreachable(*_, **__):
        raise ConnectionError

    bucket.rmdir()
    run(app, "one", bucket)
    assert "saved in the database" in caplog.text
    assert run(app, "two", bucket) == "one"
    bucket.mkdir()
    run(app, "three", bucket, key="later")
    run(app, "four", bucket, key="deleted by hand")
    with monkeypatch.context() as patch:
        patch.setattr(LocalFileSystem, "info", unreachable)
        prune(app)
    assert chunks(app) == 2 and "tries again" in caplog.text
    next(bucket.iterdir()).unlink()
    prune(app)
    assert (chunks(app), list(bucket.iterdir())) == (0, [])


@only_sqlite
def test_a_result_is_not_recorded_without_its_files(app, monkeypatch):
    def refuse(self):
        raise DatabaseUnavailable("full")

    with monkeypatch.context() as patch, pytest.raises(DatabaseUnavailable):
        patch.setattr(packs.PackWriter, "close", refuse)
        run(app, "one")
    assert not (app.folder / "one" / SECRET).exists()
    with pytest.raises(OutcomeUnknown, match="its files could not be saved"):
        run(app, "one")


@only_sqlite
def test_a_detached_copy_leaves_the_originals_objects(app, bucket):
    run(app, "one", bucket)
    app.sql("UPDATE outbox.job_files SET namespace = 'production'")
    prune(app)
    assert (chunks(app), len(list(bucket.iterdir()))) == (0, 1)


@only_sqlite
def test_a_store_that_cannot_work_is_refused_before_any_step(app):
    for store, why in {
        "bucket": "not a URL",
        "file://bucket": "relative",
        "sftp://ann:hunter2@127.0.0.1/x": "password",
        "nonsense://x": "not known",
    }.items():
        with pytest.raises(SettingsError, match=why) as refusal:
            Job(app.box, "build", key="k", store=store)
        assert "hunter2" not in str(refusal.value)
