"""The list of jobs that are under way, and the page of one job."""

import re

from outbox.errors import ActionRefused
from outbox.operations.jobs import JobNotFound
from relay.dashboard.context import PageContent, PageRequest, Redirect, problem

MOST_JOBS = 200
MOST_STEPS = 500


def jobs(visit: PageRequest) -> PageContent:
    name = visit.query.get("name") or None
    found = visit.context.operations.jobs.list(name, limit=MOST_JOBS)
    total = sum(count for each, count in found.under_way.items() if name in (None, each))
    values = {"jobs": found.jobs, "under_way": found.under_way, "name": name, "total": total}
    return PageContent("jobs", "Jobs", values)


def job(visit: PageRequest) -> PageContent:
    name, key = visit.query.get("name", ""), visit.query.get("key", "")
    try:
        story = visit.context.operations.jobs.show(name, key)
    except JobNotFound as error:
        return problem(404, "No such job", error)
    steps = story.steps[-MOST_STEPS:]
    resettable = [step for step in steps if step.repeatable and step.state == "succeeded"]
    values = {"job": story, "steps": steps, "resettable": resettable}
    return PageContent("job", f"{name} {key}", values)


def reset_step(visit: PageRequest) -> PageContent | Redirect:
    name, key, form = visit.query.get("name", ""), visit.query.get("key", ""), visit.form
    try:
        if not re.fullmatch("[0-9]{1,9}", form.get("step", "")):
            raise ActionRefused("The form names no step. Reload the page.")
        visit.context.operations.jobs.reset(
            name, key, int(form["step"]), reason=visit.reason, by=visit.actor, force="force" in form
        )
    except ActionRefused as error:
        return job(visit).refused(error)
    return Redirect(visit.url("/job", name=name, key=key))
