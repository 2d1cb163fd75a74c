"""An agent that reads a document, summarizes it and mails a report. run.py kills its workers."""

import os
import random
import time
from dataclasses import dataclass
from pathlib import Path

from idempotency import Job, current_effect
from outbox import ABSENT, Effect, Found, Outbox

box = Outbox()
MAILBOX = Path("mailbox.txt")  # the mail provider's own record


@dataclass
class Summary:
    words: int
    quote: str


def write_report(effect: Effect) -> str:
    with Job(box, "report", key=effect.key, lease="1s") as job:
        text = job.step("extract", extract, effect.payload["path"], repeatable=True)
        summary = job.step("summarize", summarize, text, repeatable=True)
        report = job.step("format", format_report, summary, repeatable=True)
        job.step("deliver", deliver, effect.payload["to"], report, lookup=find_mail, settle="5s")
    return report


def extract(path: str) -> str:
    take_time("extract")
    return Path(path).read_text()


def summarize(text: str) -> Summary:
    """Stand in for a model, which gives another answer each time."""
    take_time("summarize")
    return Summary(len(text.split()), random.choice(text.splitlines()))


def format_report(summary: Summary) -> str:
    take_time("format")
    return f"{summary.words} words, among them: {summary.quote}"


def deliver(to: str, report: str) -> None:
    with MAILBOX.open("a") as mailbox:
        mailbox.write(f"{current_effect().id} {to} {report}\n")
    take_time("deliver")  # the mail is out, and that is not recorded yet


def find_mail(effect: Effect) -> object:
    return Found() if MAILBOX.exists() and str(effect.id) in MAILBOX.read_text() else ABSENT


def take_time(step: str) -> None:
    """Say which worker runs the step, and wait there if run.py is going to kill it."""
    with Path("steps.log").open("a") as log:
        log.write(f"{step} {os.getpid()}\n")
    while Path(f"{step}.hold").exists():
        time.sleep(0.02)
