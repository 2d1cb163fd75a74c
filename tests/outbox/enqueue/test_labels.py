"""`tenant=` and `subject=`, on every way to write an effect."""

import pytest
from sqlalchemy.exc import DBAPIError

from idempotency import Job, once
from outbox import Intent, InvalidKey, PayloadMismatch
from tests.support.marks import only_postgresql


def labels(app, destination, key):
    effect = app.box.get(destination, key)
    return effect.tenant, effect.subject


def test_enqueue_stores_them_and_refuses_a_key_of_another_tenant(app):
    app.enqueue("mail", "a", 1, tenant=7, subject=("user", 7))
    with app.engine.begin() as tx:
        intents = [Intent(1, "b", tenant="x\ny"), Intent(1, "c", subject="s")]
        app.box.enqueue_many(tx, "mail", intents)
    stored = [labels(app, "mail", key) for key in "abc"]
    assert stored == [("7", "user:7"), ("x\ny", None), (None, "s")]

    assert not app.enqueue("mail", "a", 1, tenant="7").created
    for key, tenant in (("a", "other"), ("a", None), ("c", "other")):
        with pytest.raises(PayloadMismatch, match="put the tenant in the key"):
            app.enqueue("mail", key, 1, tenant=tenant, on_mismatch="keep")
    with pytest.raises(InvalidKey, match="tenant is empty"):
        app.enqueue("mail", "d", tenant="")


@only_postgresql
def test_the_sql_function_does_the_same(app):
    call = "SELECT created FROM outbox.enqueue('mail', '1', 'a', tenant => :t, subject => 's')"
    assert app.sql(call, t="acme") == [(True,)]
    assert labels(app, "mail", "a") == ("acme", "s")
    assert app.sql(call, t="acme") == [(False,)]
    with pytest.raises(DBAPIError, match="put the tenant in the key"):
        app.sql(call, t="other")


def test_no_tenant_is_given_the_result_of_another(app):
    @once(app.box, "bill", key="k", tenant=lambda org: org, subject="s", on_mismatch="keep")
    def bill(org):
        return org

    assert bill("acme") == bill("acme") == "acme"
    assert labels(app, "bill", "k") == ("acme", "s")
    with pytest.raises(PayloadMismatch, match="put the tenant in the key"):
        bill("other")


def test_steps_have_their_jobs_labels_and_keep_their_own_keywords(app):
    job = Job(app.box, "welcome", key="j", tenant="acme", subject=("user", 7))
    assert job.step("mail", lambda subject: subject, subject="Hello") == "Hello"
    assert labels(app, "welcome/mail", "j:1") == ("acme", "user:7")
