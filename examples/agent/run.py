"""Runs the agent on three workers, and kills one in each of three steps: `python run.py`."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import create_engine

from outbox import Outbox, Settings

DOCUMENT = "Claim first.\nThen call.\nSave the result.\nNever repeat a call blindly.\n"
KILLED_IN = ("extract", "summarize", "deliver")


def wait_for(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + 90
    while not (value := condition()):
        if time.monotonic() > deadline:
            sys.exit("The job did not get on.")
        time.sleep(0.02)
    return value


def steps_run() -> list[list[str]]:
    return [line.split() for line in Path("steps.log").read_text().splitlines()]


def run(workers: dict[int, subprocess.Popen[bytes]]) -> None:
    def start_worker() -> None:
        worker = subprocess.Popen([sys.executable, "-m", "relay.cli", "relay"])
        workers[worker.pid] = worker

    Path("document.txt").write_text(DOCUMENT)
    for name in ("steps.log", *(f"{step}.hold" for step in KILLED_IN)):
        Path(name).touch()
    box = Outbox()
    box.migrate()
    with create_engine(Settings.load().database).begin() as tx:
        order = {"path": "document.txt", "to": "ann@example.com"}
        box.enqueue(tx, "reports", order, key=("document", 7), ordering_key=("document", 7))

    for _ in range(3):
        start_worker()
    for step in KILLED_IN:
        pid = int(wait_for(lambda step=step: dict(steps_run()).get(step)))
        workers[pid].kill()
        workers[pid].wait()
        Path(f"{step}.hold").unlink()
        print(f"Killed worker {pid} in the step {step}.", flush=True)
    start_worker()  # none of the three is left, so do as a supervisor would

    wait_for(lambda: (job := box.get("reports", ("document", 7))) and job.state == "succeeded")
    print("Steps run:", ", ".join(step for step, _ in steps_run()))
    print("Mails sent:", len(mails := Path("mailbox.txt").read_text().splitlines()))
    print(*mails, sep="\n")


def main() -> None:
    workers: dict[int, subprocess.Popen[bytes]] = {}
    os.environ.pop("OUTBOX_DATABASE_URL", None)  # it would outrank the example's own file
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(__file__).parent, folder, dirs_exist_ok=True)
        os.chdir(folder)
        try:
            run(workers)
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()


if __name__ == "__main__":
    main()
