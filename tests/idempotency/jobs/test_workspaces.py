"""A job's folder: saved with each step, restored on any host, and never somebody else's."""

# ruff: noqa: PTH115, PTH118, PTH123 (`contents` reads names as bytes, which pathlib does not take)

import asyncio
import gc
import os
import shutil
import stat
from contextlib import suppress

import pytest
from tenacity import Retrying, stop_after_attempt

from idempotency import Job, WorkspaceError
from idempotency.jobs.files import folder as folders
from idempotency.jobs.files import packs, trees
from idempotency.jobs.files.trees import Entry
from outbox import (
    AsyncOutbox,
    NotApplied,
    OutboxError,
    OutcomeUnknown,
    PayloadMismatch,
    Rejected,
    ResultUnavailable,
    SettingsError,
)
from tests.idempotency.support import Script, lapse_leases, resolve
from tests.support.marks import only_sqlite


def new_job(app, key="k", **options):
    return Job(app.box, "build", key=key, **options)


def contents(folder):
    """Every path in the folder with its mode and its bytes or target, read with no help of ours."""
    found = {}
    for parent, subfolders, files in os.walk(os.fsencode(folder)):
        for path in (os.path.join(parent, name) for name in subfolders + files):
            mode, content = os.lstat(path).st_mode, None
            if stat.S_ISLNK(mode):
                content = os.readlink(path)
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            found[os.path.relpath(path, os.fsencode(folder))] = mode, content
    found.pop(trees.MARKER, None)
    return found


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def stored_bytes(app):
    return app.sql("SELECT coalesce(sum(length(data)), 0) FROM outbox.job_files")[0][0]


@pytest.mark.parametrize("store", [None, "file"])
def test_another_host_sees_the_folder_as_it_was_after_each_step(app, tmp_path, store, monkeypatch):
    monkeypatch.setattr(packs, "CHUNK_BYTES", 4096)
    odd = ["a b", "new\nline", "-rf", "ü", os.fsdecode(b"\xff\xfe"), "...", "back\\slash", "*"]
    ran = []
    (tmp_path / "bucket").mkdir()

    def create(work):
        for name in odd:
            (work / name).write_bytes(os.fsencode(name))
        (work / "large").write_bytes(os.urandom(10_000))
        (work / "empty").mkdir(0o700)
        (work / "nothing").touch()
        (work / "src/deep").mkdir(parents=True)
        (work / "src/deep/run").write_text("#!/bin/sh")
        (work / "link").symlink_to("src/deep")
        (work / "dangling").symlink_to("/no/such/place")

    def change(work):
        (work / "a b").unlink()
        (work / "src/deep/run").chmod(0o755)
        (work / "src/deep").chmod(0o555)
        (work / "large").rename(work / "empty/moved")

    def swap_kinds(work):
        (work / "src/deep").chmod(0o755)
        shutil.rmtree(work / "src")
        (work / "src").write_text("a file now")
        (work / "link").unlink()
        (work / "link").mkdir()
        (work / "link/inner").write_text("in a folder now")

    def start_afresh(work):
        shutil.rmtree(work)
        work.mkdir()
        (work / "only").write_text("one")

    def run(host):
        with new_job(app, store=store and f"file://{tmp_path}/bucket") as job:
            work, seen = job.workspace(tmp_path / host), []
            for edit in (create, change, swap_kinds, start_afresh):
                append(work / "log", "between steps\n")
                job.step("edit", lambda edit=edit: ran.append(edit(work)))
                seen.append(contents(work))
            return seen

    first = run("one")
    assert first == run("two") == run("one")
    assert (len(ran), first[2][b"log"][1].count(b"\n"), list(first[3])) == (4, 3, [b"only"])
    assert (stored_bytes(app) == 0) == any((tmp_path / "bucket").iterdir()) == bool(store)


@only_sqlite
def test_content_that_the_job_has_saved_costs_nothing_again(app, tmp_path):
    def run(host, steps, first="a"):
        with new_job(app) as job:
            work = job.workspace(tmp_path / host)
            job.step("write", lambda path: path.write_bytes(os.urandom(100_000)), work / first)
            job.step("read", lambda: len((work / "a").read_bytes()))
            for name in steps:
                job.step("copy", lambda name: str(shutil.copy(work / "a", work / name)), name)

    run("one", "")
    assert app.box.get("build/read", "k:2").result == 100_000
    run("two", "bc")
    assert 100_000 < stored_bytes(app) < 102_000
    run("three", "bc")
    assert contents(tmp_path / "three") == contents(tmp_path / "two")
    with pytest.raises(PayloadMismatch):  # a path is compared from the workspace on
        run("four", "", first="other")


@only_sqlite
def test_an_edit_within_one_tick_of_the_file_systems_clock_is_saved(app, tmp_path, monkeypatch):
    class Coarse:
        """A file's status on a file system whose clock has not ticked during the test."""

        st_mtime_ns = st_ctime_ns = 1

        def __init__(self, path, lstat=os.lstat):
            self._status = lstat(path)

        def __getattr__(self, name):
            return getattr(self._status, name)

    with monkeypatch.context() as patch, new_job(app) as job:
        patch.setattr(folders.os, "lstat", Coarse)
        work = job.workspace(tmp_path / "one")
        for text in "ab":
            job.step("write", lambda text: (work / "f").write_text(text), text)
    with new_job(app) as job:
        work = job.workspace(tmp_path / "two")
        for text in "ab":
            job.step("write", lambda text: None, text)
            assert (work / "f").read_text() == text


def test_a_killed_step_leaves_no_half_edit_on_its_own_host_or_another(app, tmp_path):
    app.write(
        "job.py",
        """
        import os, sys
        from idempotency import Job
        from outbox import Outbox

        def die():
            (work / "text").write_text("half")
            (work / "scrap").touch()
            os.kill(os.getpid(), 9)

        with Job(Outbox(sys.argv[1]), "build", key="k") as job:
            work = job.workspace("one")
            job.step("write", lambda: (work / "text").write_text("whole"))
            job.step("edit", die)
        """,
    )
    assert app.spawn_python("job.py", app.url).wait() == -9
    lapse_leases(app)
    for host in ("one", "two"):
        with pytest.raises(OutcomeUnknown), new_job(app) as job:
            job.workspace(tmp_path / host)
            job.step("write", Script())
            job.step("edit", Script())
        assert {p: c for p, (_, c) in contents(tmp_path / host).items()} == {b"text": b"whole"}


@only_sqlite
def test_a_failed_attempt_is_undone_but_edits_between_steps_are_not(app, tmp_path):
    def run(host, *endings):
        script = Script(*endings)

        def edit():
            append(work / "text", "!")
            return script()

        with new_job(app) as job:
            work = job.workspace(tmp_path / host)
            append(work / "text", "input")
            job.step("retried", edit, retry=Retrying(stop=stop_after_attempt(2)))
            append(work / "text", " more")
            with suppress(Rejected):
                job.step("rejected", edit)
            try:
                job.step("resolved", edit)
            except OSError:
                resolve(app, "build/resolved", "k:3")
                job.step("resolved", edit)
            return (work / "text").read_text()

    assert run("one", NotApplied(), None, Rejected(), OSError()) == run("two") == "input! more"


@only_sqlite
def test_a_step_whose_value_is_unreadable_keeps_its_files_or_runs_again(app, tmp_path):
    def run(host):
        def edit():
            append(work / "text", f"{host} ")
            return object()

        with new_job(app) as job:
            work = job.workspace(tmp_path / host)
            job.step("repeatable", edit, repeatable=True)
            with suppress(ResultUnavailable):
                job.step("other", lambda: (work / "note").write_text(host) and object())
            return (work / "text").read_text(), (work / "note").read_text()

    assert [run("one"), run("two")] == [("one ", "one"), ("two ", "one")]


@only_sqlite
def test_a_folder_with_anybody_elses_files_is_refused_untouched(app, tmp_path, monkeypatch):
    def refused(folder, why, key="k"):
        before = contents(tmp_path / "home")
        with pytest.raises(WorkspaceError, match=why), new_job(app, key) as job:
            job.workspace(folder)
        assert contents(tmp_path / "home") == before

    (tmp_path / "home/blank").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "home/blank")
    refused(".", "working directory")
    monkeypatch.chdir(tmp_path / "home")
    (tmp_path / "home/thesis").write_text("years of work")
    refused(".", "not empty")
    refused("", "not empty")
    refused("thesis", "Cannot use")
    with new_job(app) as job:
        work = job.workspace("work")
        job.step("write", lambda: (work / "report").write_text("done"))
        refused("work", "in use")
        refused("work", "in use", key="other")
        with pytest.raises(WorkspaceError, match="already"):
            job.workspace("second")
    refused("work", "another job", key="other")
    refused("work/inner", "is inside", key="other")
    (work / "notes").write_text("mine")
    refused("work", "'notes' in .* was added or changed")
    (work / "notes").unlink()
    (work / "shortcut").symlink_to("../thesis")
    refused("work", "'shortcut' in .* was added or changed")

    work = new_job(app, "with no block").workspace("other")
    gc.collect()
    (work / "notes").write_text("mine")
    refused("other", "'notes' in .* was added or changed", key="with no block")


@only_sqlite
@pytest.mark.parametrize("call", ["lstat", "open"])
def test_a_file_that_another_process_deletes_meanwhile_fails_no_step(
    app, tmp_path, monkeypatch, call
):
    real, left = getattr(os, call), 0

    def delete_first(path, *args, **kwargs):
        nonlocal left
        if os.fsdecode(path).endswith("gc.lock") and (left := left - 1) == 0:
            os.unlink(os.fsdecode(path))  # noqa: PTH108
        return real(path, *args, **kwargs)

    def write(name, calls_left):
        nonlocal left
        (work / "gc.lock").write_text(name)
        (work / name).touch()
        left = calls_left

    monkeypatch.setattr(os, call, delete_first)
    with new_job(app) as job:
        work = job.workspace(tmp_path / "one")
        for calls_left in (1, 2):  # as it is scanned, and as it is read for a copy or a save
            write(f"before {calls_left}", calls_left)
            job.step("write", write, f"in {calls_left}", calls_left)
    with new_job(app) as job:
        job.workspace(tmp_path / "two")
        for calls_left in (1, 2):
            job.step("write", write, f"in {calls_left}", calls_left)
    assert contents(tmp_path / "two") == contents(tmp_path / "one")
    assert sorted(contents(tmp_path / "two")) == [b"before 1", b"before 2", b"in 1", b"in 2"]


@only_sqlite
def test_restoring_writes_nothing_through_a_link(app, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").write_text("theirs")
    before = contents(outside)

    def write(work):
        (work / "sub").mkdir()
        for name in ("sub/file", "soft", "hard"):
            (work / name).write_text("ours")

    with new_job(app) as job:
        work = job.workspace(tmp_path / "one")
        job.step("write", lambda: write(work))
    with new_job(app) as job:
        work = job.workspace(tmp_path / "two")
        (work / "sub").symlink_to(outside)
        (work / "soft").symlink_to(outside / "file")
        (work / "hard").hardlink_to(outside / "file")
        os.mkfifo(work / "pipe")
        job.step("write", Script())
        assert contents(work) == contents(tmp_path / "one")
        shutil.rmtree(work)
        work.symlink_to(outside)
        with pytest.raises(WorkspaceError, match="replaced by a link"):
            job.step("next", Script())
    assert contents(outside) == before


def test_saved_paths_stay_inside_the_folder():
    file, link = Entry(stat.S_IFREG), Entry(stat.S_IFLNK, content=b"/elsewhere")
    for path in (b"../up", b"a/../../up", b"/root", b"", b"a//b", b".", b"a\0", trees.MARKER):
        with pytest.raises(WorkspaceError, match="no path inside"):
            trees.with_changes({}, {path: file})
    assert trees.with_changes({b"a": link}, {b"a/b": file})[b"a"].is_folder
    assert trees.with_changes({}, {b"a": link, b"a/b": file})[b"a"].is_folder
    folder = Entry(trees.FOLDER_MODE)
    assert trees.with_changes({b"a": folder, b"a/b": file}, {b"a": link}) == {b"a": link}


@only_sqlite
def test_the_step_that_passes_the_limit_is_saved_and_the_next_waits(app, tmp_path):
    script = Script("sent")

    def run(host, max_bytes):
        with new_job(app) as job:
            work = job.workspace(tmp_path / host, max_bytes=max_bytes)
            job.step("write", lambda: (work / "large").write_text(host * 100))
            return job.step("send", script)

    with pytest.raises(WorkspaceError, match="holds 300 bytes, and its limit is 299"):
        run("one", 299)
    with pytest.raises(SettingsError, match="max_bytes"):
        run("two", "1GB")
    assert (script.calls, run("two", 300)) == (0, "sent")
    assert (tmp_path / "two/large").read_text() == "one" * 100


@only_sqlite
def test_a_runaway_file_is_neither_read_nor_saved(app, tmp_path):
    def grow():
        with (work / "log").open("wb") as file:
            file.truncate(2**40)  # sparse, and it would take many minutes to read

    with new_job(app) as job:
        work = job.workspace(tmp_path / "one")
        job.step("write", lambda: (work / "text").write_text("kept"))
        before, stored = contents(work), stored_bytes(app)
        with pytest.raises(WorkspaceError, match="over twice the limit"):
            job.step("grow", grow)
        assert (contents(work), stored_bytes(app)) == (before, stored)
        assert app.box.get("build/grow", "k:2").state == "unknown"
        grow()
        with pytest.raises(WorkspaceError, match="this one did not run"):
            job.step("next", Script())
        assert (work / "log").exists()
    (work / "log").unlink()


@only_sqlite
async def test_steps_that_could_disagree_with_the_files_are_refused(app, tmp_path):
    async with Job(AsyncOutbox(app.url), "build", key="k") as job:
        work = await job.workspace(tmp_path / "one")
        steps = (job.step(name, lambda name: (work / name).touch(), name) for name in "ab")
        first, second = await asyncio.gather(*steps, return_exceptions=True)
        assert first is None and "one at a time" in str(second)
        with pytest.raises(OutboxError, match="cursor"):
            await job.step("copy", lambda: job.cursor(source="s", schema="n/1"), repeatable=True)
    with pytest.raises(WorkspaceError, match="inside its `with` block"):
        await job.step("late", Script())
    assert list(contents(work)) == [b"a"]
