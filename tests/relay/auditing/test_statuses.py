"""An audit does not guess which values of a status column mean that something was applied."""

import json

import pytest

from relay.auditing import Export, UnreadableRecords
from tests.relay.auditing.support import run
from tests.relay.auditing.test_exports import A
from tests.relay.auditing.test_http_listings import paged, ship
from tests.support.marks import only_sqlite

STATUS_LIKE = {
    "Status": f"ref,Status\n{A},Bounced\n",
    "Payment Status": f"ref,Payment Status\n{A},paid\n",
    "statusCode": f"ref,statusCode\n{A},502\n",
    "HTTPStatus": f"ref,HTTPStatus\n{A},502\n",
    "event": f"ref,event\n{A},dropped\n",
    "Lieferstatus": f"ref;Lieferstatus\n{A};unzustellbar\n",
    "État": f"ref;État\n{A};rejeté\n",
    "is_delivered": f"ref,is_delivered\n{A},no\n",
    "Delivery": f"ref,Delivery\n{A},Bounced\n",
    "Bounce reason": f"ref,Bounce reason\n{A},mailbox full\n",
    "notificationType": json.dumps({"ref": A, "notificationType": "Bounce"}),
    "(column 2)": f"{A},Bounced\n",
    "success": json.dumps({"ref": A, "success": False}),
    "data.status": json.dumps({"ref": A, "data": {"status": "NOT_FOUND"}}),
    "error.code": json.dumps({"ref": A, "error": {"code": "no_funds"}}),
}


def statuses(folder, content, **fields):
    (folder / "export").write_text(content, encoding="utf-8")
    return [name for record in Export(folder / "export", **fields) for name, _ in record.statuses]


@pytest.mark.parametrize("name", STATUS_LIKE)
def test_a_status_like_field_is_noticed_until_where_covers_it(tmp_path, name):
    assert statuses(tmp_path, STATUS_LIKE[name]) == [name]
    assert statuses(tmp_path, STATUS_LIKE[name], where={name: "*"}) == []


def test_other_fields_are_not_asked_about(tmp_path):
    assert statuses(tmp_path, f"ref,event_id,Status date,name\n{A},7,today,Failed\n") == []
    cards = f"ref,Status,CVC Status,Billing State\n{A},Paid,fail,NE\n"
    assert statuses(tmp_path, cards, where={"status": "paid"}) == []
    assert statuses(tmp_path, cards, where={"billing state": "NE"}) == ["Status", "CVC Status"]


@pytest.mark.parametrize("where", [{"state": "*"}, {"state": "NE"}, {"error": ""}, {"result": "*"}])
def test_where_on_another_status_like_field_does_not_hide_a_bounce(tmp_path, where):
    mails = f"ref,State,error,Result,Delivery Status\n{A},NE,,,Bounced\n"
    assert "Delivery Status" in statuses(tmp_path, mails, where=where)


@only_sqlite
def test_apply_needs_where_and_the_error_lists_the_values(app, ids):
    rows = [("fine", "Delivered"), ("lost", "Delivered"), ("never", "Bounced")]
    lines = "".join(f"{ids[key]},{status},\n" for key, status in rows)
    app.write("mail.csv", f"reference,Status,error\n{lines}")
    app.configure()
    values = "Status is 'Delivered' (2), 'Bounced' (1)."
    audit = ("audit", "ship", "--file", "mail.csv")
    assert values in " ".join(app.cli(*audit, expect=3).stdout.split())
    refusal = " ".join(app.cli(*audit, "--apply", expect=1).stderr.split())
    assert values in refusal and "--where Status=VALUE" in refusal
    assert app.state("ship", "lost") == "unknown"

    app.cli(*audit, "--apply", "--where", "status=delivered", expect=3)
    assert (app.state("ship", "lost"), app.state("ship", "never")) == ("succeeded", "unknown")


@only_sqlite
def test_a_late_error_and_a_filter_on_another_field_settle_nothing(app, ids):
    file = app.folder / "export.jsonl"
    fine = json.dumps({"ref": ids["lost"], "shop": "eu", "errors": []}) + "\n"
    late = {"ref": ids["never"], "shop": "eu", "error": {"code": "no_funds"}}
    file.write_text(fine * 1200 + json.dumps(late))
    with pytest.raises(UnreadableRecords, match=r"applied: error.code is 'no_funds' \(1\)\."):
        run(app, Export(file, where={"shop": "eu"}), apply=True)
    assert app.state("ship", "lost") == "unknown"
    file.write_text(fine)
    assert run(app, file, apply=True).settled == 1


@only_sqlite
def test_a_listing_needs_where_too(app, ids, provider):
    records = [{"ref": ids["lost"], "status": "sent"}, {"ref": ids["never"], "status": "bounced"}]
    provider.script = paged(records)
    with pytest.raises(UnreadableRecords, match=r"'sent' \(1\), 'bounced' \(1\)"):
        run(app, ship=ship(provider), apply=True)
    run(app, ship=ship(provider, where={"status": "sent"}), apply=True)
    assert (app.state("ship", "lost"), app.state("ship", "never")) == ("succeeded", "unknown")
