"""The dashboard under Django's admin, in real Chromium."""

import pytest
from playwright.async_api import expect

from tests.relay.dashboard.support import click
from tests.relay.django.test_views import ASGI, WSGI, add_site, served
from tests.support.django_project import Project
from tests.support.marks import only_sqlite

SET_UP = """
    from django.contrib.auth.models import Permission, User
    from django.core.management import call_command
    from django.db import transaction
    from relay.django import enqueue

    call_command("migrate", run_syncdb=True)
    call_command("dumpdata")
    call_command("makemigrations", check=True)
    for name, may in (("olga", "change"), ("vera", "view"), ("nils", "")):
        user = User.objects.create_user(name, password="pw", is_staff=True)
        user.user_permissions.set(Permission.objects.filter(codename=f"{may}_dashboard"))
    User.objects.get(username="vera").user_permissions.add(
        Permission.objects.get(codename="approve_dashboard")
    )
    with transaction.atomic():
        for order in range(3):
            enqueue("mail", {}, key=("receipt", order), approval=True)
"""


@only_sqlite
@pytest.mark.parametrize("server", [WSGI, ASGI], ids=["wsgi", "asgi"])
async def test_permissions_csrf_and_history(empty_app, tmp_path, page, server):
    site = add_site(Project(tmp_path / "project", empty_app.url))
    site.configure("DATABASES['default']['ATOMIC_REQUESTS'] = True")
    site.configure("import relay.dashboard.app; relay.dashboard.app.PROGRESS_AFTER = 0")
    site.run(SET_UP)

    async def sign_in(name):
        await page.goto("about:blank")  # or the last page's refresh could set new cookies
        await page.context.clear_cookies()
        await page.goto(f"{root}effects")
        await page.get_by_label("Username").fill(name)
        await page.get_by_label("Password").fill("pw")
        await click(page, "button", "Log in")

    async def pause(csrf=None):
        cookies = {each["name"]: each["value"] for each in await page.context.cookies()}
        form = {"csrf": csrf or cookies.get("outbox_csrf", ""), "action": "pause", "reason": "x"}
        return (await page.request.post(f"{root}destination?name=mail", form=form)).status

    with served(site, server) as port:
        root = f"http://127.0.0.1:{port}/admin/outbox/dashboard/"
        await sign_in("nils")
        await expect(page.locator("h1")).to_have_text("403 Forbidden")
        assert await pause() == 403

        await sign_in("vera")
        await click(page, "link", "receipt:0")
        await expect(page.locator("header")).to_contain_text("read-only")
        await expect(page.locator("summary", has_text="Cancel")).to_have_count(0)
        assert await pause() == 403
        await page.locator("summary", has_text="Approve").click()
        await page.get_by_label("Reason").first.fill("the customer called")
        await click(page, "button", "Confirm")
        await expect(page.locator(".timeline")).to_contain_text("vera (dashboard)")

        await sign_in("olga")
        await click(page, "link", "Back to admin")
        await page.locator("#content").get_by_role("link", name="Dashboard").first.click()
        await expect(page.locator("figure")).to_have_count(3)
        assert await pause(csrf="0" * 32) == 403
        await page.goto(f"{root}approvals")
        await click(page, "link", "receipt:1")
        await expect(page.locator("summary")).to_have_text(["Cancel"])
        await page.goto(f"{root}effects?state=pending")
        await click(page, "link", "Cancel…")
        await page.get_by_label("Reason").fill("orders withdrawn")
        await click(page, "button", "Confirm for 3 effects")
        await expect(page.locator("h1").last).to_have_text("Cancel: 3 done")
        await click(page, "link", "Effects")
        await click(page, "link", "receipt:0")
        await expect(page.locator(".timeline")).to_contain_text("olga (dashboard)")
    assert empty_app.sql("SELECT count(*) FROM outbox.destinations WHERE paused") == [(0,)]
