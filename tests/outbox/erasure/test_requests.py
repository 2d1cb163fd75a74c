"""The subject of a guarded request is its caller, unless `subject=` names another."""

from typing import Annotated

import pytest
from fastapi import Depends, FastAPI, Header
from fastapi.testclient import TestClient
from sqlalchemy.orm import Session

from idempotency.asgi import IdempotencyMiddleware
from idempotency.fastapi import IdempotentRoute, idempotent
from outbox import SettingsError
from outbox.operations import Filter
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.planted import assert_absent

TOKEN = "planted-secret-token"


def with_middleware(app, api):
    async def subject(scope):
        return dict(scope["headers"]).get(b"x-about")

    api.add_middleware(IdempotencyMiddleware, box=app.box, caller=lambda _: TOKEN, subject=subject)
    return []


def with_dependency(app, api):
    def session():
        with Session(app.engine) as tx:
            yield tx

    def subject(x_about: Annotated[str | None, Header()] = None):
        return x_about

    api.router.route_class = IdempotentRoute
    return [Depends(idempotent(app.box, session=session, caller=lambda: TOKEN, subject=subject))]


@only_postgresql
@pytest.mark.parametrize("guard", [with_middleware, with_dependency])
def test_a_request_is_erased_by_its_subject_or_else_by_its_caller(app, guard):
    api = FastAPI()
    api.post("/orders", dependencies=guard(app, api))(lambda: "ordered")
    requests = [{"Idempotency-Key": "1", "X-About": "user:7"}, {"Idempotency-Key": "2"}]

    with TestClient(api) as client:

        def statuses():
            return [client.post("/orders", headers=each).status_code for each in requests]

        assert statuses() == [200, 200]
        assert_absent(app, TOKEN)
        assert len(app.operations.page(Filter(subject=TOKEN)).effects) == 1
        app.operations.erase(subject=("user", 7), reason="asked")
        assert statuses() == [410, 200]
        app.operations.erase(subject=TOKEN, reason="asked")
        assert statuses() == [410, 410]


@only_sqlite
def test_a_subject_that_is_no_function_is_refused(app):
    with pytest.raises(SettingsError, match="subject is not a function"):
        IdempotencyMiddleware(FastAPI(), app.box, caller=str, subject="user:7")
