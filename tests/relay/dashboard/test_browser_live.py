"""In real Chromium: pages that stay true while they are open, and reconciling."""

import threading
from contextlib import suppress

from playwright.async_api import expect

from relay.dashboard import app as gate
from tests.relay.dashboard.support import TOKEN, click, leave
from tests.support.marks import only_sqlite
from tests.support.provider import HANG_UP, Provider, Response
from tests.support.waiting import eventually

pytestmark = only_sqlite


async def refreshed(page, locator, text):
    """Advance the page's clock until a refresh has brought `text`."""
    for _ in range(40):
        await page.clock.fast_forward(10_000)
        with suppress(AssertionError):
            await expect(page.locator(locator)).to_contain_text(text, timeout=500)
            break
    await expect(page.locator(locator)).to_contain_text(text, timeout=1)


async def fill(page, action, reason):
    await page.locator("summary", has_text=action).first.click()
    await page.locator("details[open]").get_by_label("Your name").fill("ann")
    await page.locator("details[open]").get_by_label("Reason").fill(reason)


async def test_a_section_refreshes_under_the_focus_and_a_selection(app, serve, page):
    await leave(app, maybe="a")
    await page.clock.install()
    await page.goto(f"{serve()}/?token={TOKEN}&range=2h")
    await expect(page.locator("#charts h2")).to_have_text("Last 2h")
    await page.keyboard.press("Tab")
    await page.get_by_role("link", name="ship", exact=True).focus()
    app.enqueue("mail", "sorts before ship")
    await refreshed(page, "#destinations", "mail")
    await expect(page.locator(":focus")).to_have_text("ship")

    await page.evaluate("getSelection().selectAllChildren(document.querySelector('#attention h1'))")
    await leave(app, maybe="b")
    await refreshed(page, "#attention", "ship: 2 unknown")
    assert await page.evaluate("getSelection().toString()") == "Needs attention"
    await expect(page.locator("#stale")).to_be_hidden()


async def test_an_effect_and_a_pause_refresh_but_an_open_form_keeps_its_attempt(app, serve, page):
    origin, id = serve(), app.enqueue("ship", "a", {"ends": "never"}).id
    await page.clock.install()
    await page.goto(f"{origin}/effects/{id}?token={TOKEN}")
    await leave(app)
    await refreshed(page, "h1", "failed")
    await expect(page.locator("summary")).to_have_text(["Retry", "Cancel"])

    await fill(page, "Retry", "address fixed")
    app.operations.act("retried", "ship", "a", reason="a colleague was quicker")
    await leave(app)
    await refreshed(page, "#timeline", "attempt 2")
    await expect(page.get_by_text("This has changed since you opened the form")).to_be_visible()
    await expect(page.locator("details[open]").get_by_label("Reason")).to_have_value(
        "address fixed"
    )
    await click(page, "button", "Confirm")
    await expect(page.get_by_role("alert")).to_have_text(
        "The effect is at attempt 2 now, and failed."
    )

    await page.goto(f"{origin}/destination?name=ship")
    app.operations.pause("ship", reason="their migration", by="bob")
    await refreshed(page, "#banner", "by bob: their migration")
    await expect(page.locator("summary").first).to_have_text("Resume")
    app.operations.resume("ship", reason="it is over")
    await refreshed(page, "#pauses", "it is over")
    await expect(page.locator("#banner")).to_have_text("")


async def test_an_action_sent_after_the_sign_in_has_lapsed_is_kept(app, serve, page):
    await page.clock.install()
    await page.goto(f"{serve()}/destination?name=ship&token={TOKEN}")
    await fill(page, "Pause", 'their "big" migration')
    [name] = [c["name"] for c in await page.context.cookies() if "session" in c["name"]]
    await page.context.clear_cookies(name=name)
    await refreshed(page, "#stale", "Your sign-in has ended")
    await click(page, "button", "Pause ship")
    for token in ("a wrong token", TOKEN):
        await expect(page.locator("main")).to_contain_text("your action was not carried out")
        assert app.operations.status().paused == {}
        await page.get_by_label("Token").fill(token)
        async with page.expect_navigation():
            await click(page, "button", "Sign in and carry it out")
    await expect(page.locator("#banner")).to_contain_text('ann (dashboard): their "big" migration')


async def test_a_phone_shows_failed_and_unknown_without_scrolling_sideways(app, serve, page):
    await leave(app, fine="a", never="b", maybe=["order:" + "7" * 40])
    origin = serve()
    await page.set_viewport_size({"width": 390, "height": 800})
    for path, parts in [("/", ".count, .incident a"), ("/effects", "tbody .state")]:
        await page.goto(f"{origin}{path}?token={TOKEN}")
        for state in ("failed", "unknown"):
            await expect(page.locator(f"tbody .{state}").first).to_be_visible()
        for part in await page.locator(parts).all():
            box = await part.bounding_box()
            assert box["x"] >= 0 and box["x"] + box["width"] <= 390, await part.inner_text()


async def test_reconciling_with_a_provider_that_finds_misses_fails_and_hangs(
    app, serve, page, monkeypatch
):
    keys = ("found", "missed", "fails", "hangs")
    key_of = {str(app.enqueue("ship", key).id): key for key in keys}
    release = threading.Event()

    def behave(request):
        key = key_of.get(request.key)
        if request.method == "POST":
            if key != "missed":
                provider.apply(request)
            return HANG_UP
        if key == "hangs":
            release.wait(60)
        return Response(503) if key == "fails" and not release.is_set() else None

    async def shows(**counts):
        await expect(page.locator("dl").first.locator("dd")).to_have_text(
            [str(count) for count in counts.values()]
        )

    with Provider(behave) as provider:
        lookup = {"url": provider.lookup_url, "settle": "1ms"}
        ship = {"url": provider.url, "timeout": "2s", "lookup": lookup}
        with monkeypatch.context() as patch:  # or the relay would look them up itself
            patch.setattr("outbox.recovery.reconciler.Reconciler.check_due", nothing_due)
            async with app.relay(ship=ship):
                await eventually(lambda: app.counts("ship") == {"unknown": 4})
        origin = serve({"ship": ship})
        monkeypatch.setattr(gate, "PROGRESS_AFTER", 0)
        await page.goto(f"{origin}/?token={TOKEN}")
        await click(page, "link", "Reconcile…")
        await page.get_by_label("Your name").fill("ann")
        await page.get_by_label("Reason").fill("outage over")
        await click(page, "button", "Dry run")
        await shows(in_doubt=4, applied=1, absent=1, too_early=0, cant_tell=2, unknown=4)
        await expect(page.locator("#reasons")).to_contain_text("503")
        await expect(page.locator("#reasons")).to_contain_text("within 2s")
        assert app.counts("ship") == {"unknown": 4}

        # The dry run's page keeps the reason, and Enter means the real run.
        await page.get_by_label("Reason").press("Enter")
        await shows(in_doubt=4, applied=1, absent=1, too_early=0, cant_tell=2, unknown=2)
        await expect(page.locator("#reasons dd")).to_have_count(2)
        states = [app.state("ship", key) for key in keys]
        assert states == ["succeeded", "pending", "unknown", "unknown"]

        release.set()
        await click(page, "link", "Back to ship")
        await fill(page, "Reconcile", "their lookup is back")
        await page.keyboard.press("Enter")
        await shows(in_doubt=2, applied=2, absent=0, too_early=0, cant_tell=0, unknown=0)
    assert (len(provider.writes), provider.duplicates) == (4, [])


async def nothing_due(_):
    return {}
