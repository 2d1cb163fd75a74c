"""An agent that turns a complaint into a ticket and a reply. run.py takes its hosts away.

A file in the folder that OUTSIDE names stands for the records of the help desk and the mailer.
"""

import os
import random
import time
from pathlib import Path

from idempotency import Job, current_effect
from outbox import ABSENT, Effect, Found, Outbox

box = Outbox()
OUTSIDE = Path(os.environ["OUTSIDE"])


def handle_complaint(effect: Effect) -> None:
    complaint = effect.payload
    # A relay runs this again after each crash, wait and sleep, on any host.
    with Job(box, "complaint", key=effect.key, lease="1s") as job:
        reply = job.workspace(f"work/{effect.id}") / "reply.txt"
        job.step("draft", draft, reply, complaint["text"], repeatable=True)
        ticket = job.step("open-ticket", open_ticket, reply, lookup=find_ticket, settle="5s")
        job.step("sign", sign, reply, ticket, repeatable=True)
        job.with_options(approval=True).step("mail", mail, complaint["from"], reply.read_text())
        job.sleep("cool-off", "1s")
        job.step("close-ticket", close_ticket, reply, ticket)


def draft(reply: Path, complaint: str) -> None:
    """Stand in for a model, which gives another answer each time."""
    note_step("draft")
    reply.write_text(f"{random.choice(['Sorry', 'We regret'])} that {complaint}.\n")


def open_ticket(reply: Path) -> int:
    """Be a tool that edits a file and also acts outside, so that a crash leaves both half done."""
    text = reply.read_text()
    reply.write_text(text[:5])
    number = record("open-ticket", text.strip())
    note_step("open-ticket")  # run.py kills the host here
    reply.write_text(text)
    return number


def find_ticket(effect: Effect) -> object:
    for number, line in enumerate(actions(), 1):
        if str(effect.id) in line:
            return Found(number)
    return ABSENT


def sign(reply: Path, ticket: int) -> None:
    note_step("sign")
    with reply.open("a") as file:
        file.write(f"Your ticket is number {ticket}.\n")


def mail(to: str, text: str) -> None:
    note_step("mail")
    record("mail", f"{to} {text!r}")


def close_ticket(reply: Path, ticket: int) -> None:
    note_step("close-ticket")
    record("close-ticket", f"{ticket} {reply.read_text()!r}")


def record(action: str, detail: str) -> int:
    """Act outside, and return the action's number. Nothing there drops a repeat."""
    with (OUTSIDE / "actions").open("a") as file:
        file.write(f"{action} {current_effect().id} {detail}\n")
    return len(actions())


def actions() -> list[str]:
    return (OUTSIDE / "actions").read_text().splitlines()


def note_step(step: str) -> None:
    """Say which host runs the step, and wait there if run.py is going to kill it."""
    with (OUTSIDE / "steps").open("a") as file:
        file.write(f"{step} {Path.cwd().name}\n")
    while (OUTSIDE / f"{step}.hold").exists():
        time.sleep(0.02)
