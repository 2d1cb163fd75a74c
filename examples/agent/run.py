"""Runs the agent on three hosts that share no files, and loses two of them: `python run.py`.

One is killed in the middle of a tool, and its disk goes with it. Another is shut down while the job
waits for an approval. The third gets the files from the database, and finishes after a sleep.
"""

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

from outbox import Outbox
from outbox.operations import Operations

EXAMPLE = Path(__file__).resolve().parent
JOB, MAIL = ("complaints", "complaint:7"), ("complaint/mail", "complaint:7:4")

Workers = dict[str, subprocess.Popen[bytes]]


def wait_for(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + 90
    while not (value := condition()):
        if time.monotonic() > deadline:
            sys.exit("The job did not get on.")
        time.sleep(0.02)
    return value


def hosts_by_step() -> dict[str, str]:
    return dict(line.split() for line in Path("steps").read_text().splitlines())


def run(url: str, workers: Workers) -> None:
    box = Outbox(url, namespace="agent-example")
    box.migrate()
    with create_engine(url).begin() as tx:
        complaint = {"from": "ann@example.com", "text": "the parcel is late"}
        box.enqueue(tx, JOB[0], complaint, key=JOB[1])
    for name in ("actions", "steps", "open-ticket.hold"):
        Path(name).touch()
    for host in ("host-a", "host-b", "host-c"):
        shutil.copytree(EXAMPLE, host)
        workers[host] = subprocess.Popen([sys.executable, "-m", "relay.cli", "relay"], cwd=host)

    host = wait_for(lambda: hosts_by_step().get("open-ticket"))
    workers[host].kill()
    workers[host].wait()
    [half] = Path(host).glob("work/*/reply.txt")
    print(f"Lost {host} in open-ticket, with the reply cut to {half.read_text()!r}.", flush=True)
    shutil.rmtree(host)
    Path("open-ticket.hold").unlink()

    wait_for(lambda: (mail := box.get(*MAIL)) and mail.awaits_approval)
    host = hosts_by_step()["sign"]
    workers[host].terminate()
    workers[host].wait()
    shutil.rmtree(host)
    print(f"Shut down {host} while the mail awaits approval.", flush=True)
    Operations(box.ledger).approvals.approve(*MAIL, reason="The reply reads well.")

    wait_for(lambda: (job := box.get(*JOB)) and job.state == "succeeded")
    print("\nSteps that ran:", Path("steps").read_text(), sep="\n")
    print("Actions outside:", Path("actions").read_text(), sep="\n")
    [reply] = Path().glob("host-*/work/*/reply.txt")
    print(f"The reply on {reply.parts[0]}:", reply.read_text(), sep="\n", end="")


def main() -> None:
    workers: Workers = {}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        url = f"sqlite:///{folder}/agent.db"
        os.environ.update(OUTBOX_DATABASE_URL=url, OUTSIDE=folder)
        try:
            run(url, workers)
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()


if __name__ == "__main__":
    main()
