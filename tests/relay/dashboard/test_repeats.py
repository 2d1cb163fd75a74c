"""A form that is sent twice, or by two people, is answered with what really happened."""

import threading
from concurrent.futures import ThreadPoolExecutor

from outbox.operations import Operations, service
from tests.relay.dashboard.support import TOKEN, Client, leave
from tests.support.marks import only_sqlite

SHIP_PAGE = "/destination?name=ship"


def pause_after_the_first_batch(monkeypatch, then):
    apply_in_steps = Operations.apply_in_steps

    def held(self, *arguments, **options):
        for applied in apply_in_steps(self, *arguments, **options):
            yield applied
            if applied.changed == 1:
                then()

    monkeypatch.setattr(service, "_BATCH", 1)
    monkeypatch.setattr(Operations, "apply_in_steps", held)


async def test_a_repeated_confirm_reports_the_first_one_on_any_worker(app, sign_in, monkeypatch):
    await leave(app, never="abc")
    client, other_worker = sign_in(), sign_in()
    halfway, go_on = threading.Event(), threading.Event()
    pause_after_the_first_batch(monkeypatch, lambda: (halfway.set(), go_on.wait(60)))
    counted = client.get("/bulk?action=retried")
    with ThreadPoolExecutor() as threads:
        first = threads.submit(client.confirm, counted, reason="fixed")
        assert halfway.wait(60)
        meanwhile = other_worker.confirm(counted, reason="fixed")
        go_on.set()
    assert "Retry: 1 of 3 so far" in meanwhile.text and "data-live" in meanwhile.source
    reloaded = other_worker.confirm(counted, reason="fixed")
    refreshed = other_worker.get(meanwhile.url)
    for page in (first.result(), reloaded, refreshed):
        assert page.status == 200
        assert "Retry: 3 done" in page.text and "by tester (dashboard): fixed" in page.text
    assert [app.history("ship", key).count("retried") for key in "abc"] == [1, 1, 1]


async def test_two_confirms_at_once_act_once(app, client):
    await leave(app, never="abc")
    counted = client.get("/bulk?action=cancelled")
    with ThreadPoolExecutor() as threads:
        pages = list(threads.map(lambda _: client.confirm(counted, reason="gone"), range(4)))
    assert [page.status for page in pages] == [200] * 4
    assert not any("left alone" in page.text for page in pages)
    assert any("Cancel: 3 done" in page.text for page in pages)


@only_sqlite
async def test_an_action_that_died_half_way_says_how_far_it_got(app, client, monkeypatch):
    def die():
        raise RuntimeError("the worker died")

    await leave(app, never="abc")
    counted = client.get("/bulk?action=retried")
    with monkeypatch.context() as patch:
        pause_after_the_first_batch(patch, die)
        assert client.confirm(counted, reason="fixed").status == 500
    app.sql("UPDATE outbox.receipts SET updated_at = updated_at - 100000000")
    page = client.confirm(counted, reason="fixed")
    assert "Retry: at least 1 of 3 done" in page.text
    assert "Retry: 2 effects" in client.get(page.attribute('href="([^"]+)">Count what')).text


@only_sqlite
async def test_a_double_click_on_one_effect_is_no_error(app, client):
    await leave(app, maybe="a")
    app.enqueue("ship", "b")
    for key, action, attempt in [("a", "resolved_applied", 1), ("b", "cancelled", 0)]:
        path = f"/effects/{app.box.get('ship', key).id}"
        form = {"action": action, "attempt": attempt, "reason": "checked"}
        assert [client.post(path, **form).status for _ in range(2)] == [200, 200]
        late = client.post(path, **form, by="someone else")
        assert late.status == 409 and "outbox " not in late.text
        assert app.history("ship", key).count(action) == 1


def test_a_second_pause_is_kept_and_a_resume_must_have_seen_it(app, client):
    for _ in range(2):
        anns = client.post(SHIP_PAGE, action="pause", reason="their migration", by="ann")
        assert "already" not in anns.text
    bobs = client.post(SHIP_PAGE, action="pause", reason="wrong prices", by="bob")
    assert "It was paused already. Your reason is recorded too." in bobs.text
    for page in (bobs, client.get("/")):
        assert "their migration" in page.text and "wrong prices" in page.text

    def resume(page, by):
        seen = page.attribute('name="latest_pause" value="([^"]+)"')
        return client.post(SHIP_PAGE, action="resume", reason="over", by=by, latest_pause=seen)

    refused = resume(anns, "ann")
    assert "bob (dashboard) has paused it since you looked" in refused.text
    assert list(app.operations.status().paused) == ["ship"]
    for _ in range(2):
        assert "not paused any more" not in resume(refused, "ann").text
    assert app.operations.status().paused == {}
    assert "not paused any more" in resume(bobs, "bob").text


@only_sqlite
async def test_a_name_is_asked_for_once_and_remembered(app, client):
    await leave(app, never="a", maybe="b")
    one = f"/effects/{app.box.get('ship', 'a').id}"
    for refused in [
        client.post(SHIP_PAGE, action="pause", reason="x", by=" "),
        client.post(one, action="retried", attempt=1, reason="x", by=None),
        client.post("/reconcile?name=ship", action="reconcile", reason="x", by=""),
        client.confirm(client.get("/bulk?action=retried"), reason="x", by=""),
    ]:
        assert (refused.status, "Give your name" in refused.text) == (409, True)
    assert app.counts("ship") == {"failed": 1, "unknown": 1}

    client.post(SHIP_PAGE, action="pause", reason="x", by='Zoë "Z"; ops')
    assert client.get(one).attribute('name="by"[^>]* value="([^"]*)"') == 'Zoë "Z"; ops'
    client.post(SHIP_PAGE, action="resume", reason="y", by="")
    assert {p.by for p in app.operations.pauses("ship")} == {'Zoë "Z"; ops (dashboard)'}

    client.post("/sign-out")
    client.get(f"/?token={TOKEN}")
    assert "Zo" not in client.get(one).text


def test_signing_out_ends_that_session_on_every_worker_and_no_other(serve, sign_in):
    client, colleague, other_worker = sign_in(), sign_in(), serve()
    copied = "; ".join(f"{cookie.name}={cookie.value}" for cookie in client.cookies)
    copies = [Client(origin, Cookie=copied) for origin in (client.origin, other_worker)]
    assert [copy.get("/").status for copy in copies] == [200, 200]
    client.post("/sign-out")
    assert [copy.get("/").status for copy in copies] == [401, 401]
    assert colleague.get("/").status == client.get(f"/?token={TOKEN}").status == 200


@only_sqlite
def test_a_sign_out_that_cannot_be_recorded_holds_in_this_process_and_says_so(app, sign_in):
    client = sign_in(read_only=True)
    copied = "; ".join(f"{cookie.name}={cookie.value}" for cookie in client.cookies)
    app.sql("DROP TABLE outbox.sign_outs")
    assert client.get("/").status == 503
    answer = client.post("/sign-out")
    assert answer.status == 200 and "Another worker, or this one after a restart" in answer.text
    assert client.get("/").status == Client(client.origin, Cookie=copied).get("/").status == 401


@only_sqlite
async def test_a_kept_action_is_spelled_out_and_can_be_dropped(app, client):
    await leave(app, maybe="ab")
    counted = client.get("/bulk?action=resolved_not_applied&destination=ship&force=1")
    client.post("/sign-out")
    kept = client.confirm(counted, action="resolved_not_applied", reason="checked", by="ann")
    for fact in ("Resolve as not applied", "duplicate", "destination ship", "force 1", "by ann"):
        assert fact in kept.text
    dropped = client.get(kept.attribute('href="([^"]+)">Drop it'))
    assert client.sign_in_at(dropped.attribute('form method="post" action="([^"]+)"')).status == 200
    assert app.counts("ship") == {"unknown": 2}


@only_sqlite
def test_an_action_outlasts_the_applications_own_sign_in(app, serve):
    users = ["ann"]
    client = Client(serve(authenticate=lambda request: users[-1]))
    client.get("/")
    users.append(None)
    page = client.post(SHIP_PAGE, action="pause", reason="deploy")
    assert (page.status, "your action was not carried out" in page.text) == (403, True)
    assert 'name="reason" value="deploy"' in page.source and "Carry it out" in page.text
    assert app.operations.status().paused == {}
