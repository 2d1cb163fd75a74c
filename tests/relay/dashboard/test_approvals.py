"""Approving and denying on the dashboard and at the command line."""

import io

from relay.cli import approvals
from relay.cli.support import output
from relay.dashboard.app import ADMIN_USER, AdminUser
from tests.relay.dashboard.support import Client, keys_on
from tests.support.command import in_process
from tests.support.marks import only_sqlite

pytestmark = only_sqlite


def decide(client, page, action, **fields):
    target = page.attribute(r'action="([^"]*/decision)"')
    fields = {"fingerprint": page.attribute(r'name="fingerprint" value="(\w+)"')} | fields
    return client.post(target, action=action, reason="checked", **fields)


def test_the_dashboard_lists_what_waits_and_decides_on_what_it_showed(app, client):
    yes, no = (app.enqueue("ship", key, {"to": "<b>"}, approval=True).id for key in ("yes", "no"))
    overview = client.get("/").text
    assert "Nothing needs attention" in overview
    assert "ship: 2 awaiting approval" in overview
    listed = client.get("/approvals?destination=ship")
    assert keys_on(listed) == ["yes", "no"]
    assert "<b>" not in listed.source

    page = client.get(f"/effects/{yes}")
    for stale in ("0" * 32, None):
        assert decide(client, page, "approved", fingerprint=stale).status == 409
    for _double_click in range(2):
        assert "Approved pending tester (dashboard)" in decide(client, page, "approved").text
    assert decide(client, page, "denied").status == 409
    assert "A person denied it" in decide(client, client.get(f"/effects/{no}"), "denied").text
    assert (app.history("ship", "yes"), app.history("ship", "no")) == (["approved"], ["denied"])


def test_approving_is_a_permission_of_its_own(app, serve, sign_in):
    def as_admin_user(**rights):
        user = AdminUser("ada", admin_url="/admin", **rights)

        def mount(dashboard):
            async def signed_in(scope, receive, send):
                await dashboard(scope | {ADMIN_USER: user}, receive, send)

            return signed_in

        return Client(serve(mount=mount, authenticate=lambda request: "ada"))

    path = f"/effects/{app.enqueue('ship', 'k', approval=True).id}"
    approver = as_admin_user(may_act=False, may_approve=True)
    page = approver.get(path)
    for other in (as_admin_user(may_act=True), sign_in(read_only=True)):
        assert "/decision" not in other.get(path).source
        assert decide(other, page, "approved").status == 403
    assert approver.post(path, action="cancelled", attempt="0", reason="no").status == 403
    assert decide(approver, page, "approved").status == 200
    assert app.history("ship", "k") == ["approved"]


def test_the_commands(app, monkeypatch, capsys):
    app.configure(ship={"url": "http://127.0.0.1:9"})
    outbox = in_process(app, monkeypatch, capsys)
    for key in "abcd":
        app.enqueue("ship", key, {"to": f"{key}\x9b"}, approval=True)
    assert "ship: 4 awaiting approval" in outbox("status").out
    assert "pending (awaits approval)" in outbox("list").out
    assert "There are more" in outbox("approvals ship --limit 1").out
    a, b, *_ = outbox("approvals --json").json["approvals"]
    assert a["fingerprint"] in outbox("show ship a").out

    approve = "approve ship a --reason fine --fingerprint"
    assert "fingerprint" in outbox(approve, b["fingerprint"], expect=1).err
    assert "waits for a relay" in outbox(approve, a["fingerprint"]).out
    outbox("approve ship b --reason fine")
    assert "is cancelled" in outbox("deny ship c --reason no").out

    for module in (approvals, output):
        monkeypatch.setattr(module, "has_terminal", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("n\ny\n"))
    shown = outbox("approve ship d --reason fine", expect=1).out
    assert '"to": "d' in shown
    assert "\x9b" not in shown
    assert app.box.get("ship", "d").awaits_approval
    outbox("approve ship d --reason fine")
    assert outbox("approvals").out == "No effect awaits approval.\n"
