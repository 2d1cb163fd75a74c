"""The email backend, judged by what a real mail server has taken on."""

from tests.support.mail_server import MailServer
from tests.support.marks import only_postgresql


@only_postgresql
def test_mail_is_sent_only_if_its_transaction_commits(project):
    with MailServer() as server:
        project.configure(f"""
            import django
            backend = "relay.django.mail.EmailBackend"
            if django.VERSION >= (6, 1):
                MAILERS = {{"default": {{"BACKEND": backend}}}}
            else:
                EMAIL_BACKEND = backend
            OUTBOX = {{"destinations": {{"email": {server.settings!r}}}}}
        """)
        project.migrate()
        project.run("""
            from django.core.mail import EmailMultiAlternatives, send_mail
            from django.db import transaction
            from outbox import SettingsError
            from outbox.operations import Operations
            from relay.django import box
            from relay.django.mail import EmailBackend

            shop = "Café <shop@example.com>"
            with transaction.atomic():
                assert send_mail("rolled back", "", shop, ["ann@example.com"]) == 1
                transaction.set_rollback(True)
            for _ in range(2):
                send_mail("plain", "", shop, ["Ann <ann@bücher.example>"])
                mail = EmailMultiAlternatives(
                    "Reçu", "Merci, Zoë", shop, ["ann@example.com"], ["hidden@example.com"]
                )
                mail.attach_alternative("<p>Merci</p>", "text/html")
                mail.attach("a.bin", bytes(range(256)), "application/octet-stream")
                mail.outbox_key = ("receipt", 7)
                with transaction.atomic():
                    mail.send()
            mail.outbox_key, mail.outbox_subject = "erased", ("user", 7)
            mail.send()
            assert Operations(box.ledger).erase(subject="user:7", reason="asked").cancelled == 1
            mail.outbox_key = ""
            assert EmailBackend(fail_silently=True).send_messages([mail]) == 0
            try:
                EmailBackend(destination="other")
            except SettingsError as error:
                assert "No relay would send" in str(error)
            else:
                raise AssertionError
        """)
        project.manage("outbox", "relay", "--drain")

    pairs = zip(server.messages, server.envelopes, strict=True)
    (receipt, envelope), *plain = sorted(pairs, key=lambda pair: pair[0]["Subject"])
    assert [each.rcpt_tos for _, each in plain] == [["ann@xn--bcher-kva.example"]] * 2
    assert (receipt["Subject"], envelope.mail_from) == ("Reçu", "shop@example.com")
    assert envelope.rcpt_tos == ["ann@example.com", "hidden@example.com"]
    assert b"hidden" not in envelope.content
    assert receipt.get_body(["plain"]).get_content().strip() == "Merci, Zoë"
    assert [part.get_content() for part in receipt.iter_attachments()] == [bytes(range(256))]
    assert receipt["Message-ID"].endswith("@example.com>")
