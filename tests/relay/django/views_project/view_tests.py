"""The project's own tests of its views, for `manage.py test view_tests`."""

import logging
from base64 import b64encode
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client, RequestFactory, TestCase, TransactionTestCase
from shop.models import Order
from urls import checkout

from outbox import OutboxError, SettingsError
from outbox.operations import Operations
from relay.django import box, idempotent

logging.disable()
ATOMIC = ["atomic", "atomic-outside", "decorated-methods", "atomic-method", "rest-atomic"]
ATOMIC += ["rest-atomic-dispatch"]
NOT_ATOMIC = ["plain", "async", "async-class", "async-dispatch", "class", "rest-function"]
CSRF = "a" * 32


class Views:
    def setUp(self):
        self.ann, self.bob = (User.objects.create_user(n, password="pw") for n in ("ann", "bob"))
        self.client = Client(enforce_csrf_checks=True, headers={"x-csrftoken": CSRF})
        self.client.cookies["csrftoken"] = CSRF
        self.client.force_login(self.ann)

    def post(self, path, steps="write", key="k", note="tea", **headers):
        headers |= {"idempotency-key": f"{self.id()} {path} {key}", "steps": steps}
        return self.client.post(f"/{path}", {"note": note}, "application/json", headers=headers)

    def assert_problem(self, response, status, code):
        assert (response.status_code, response.json()["code"]) == (status, code)

    def assert_once(self, send, status=201, orders=1):
        before, first, second = Order.objects.count(), send(), send()
        assert (first.status_code, second.status_code) == (status, status), second.content
        assert first.content == second.content
        assert first["Content-Type"] == second["Content-Type"]
        assert "Idempotent-Replayed" not in first
        assert (second["Idempotent-Replayed"], "basket" in second.cookies) == ("true", False)
        assert Order.objects.count() == before + orders

    def test_every_kind_of_view_runs_once_for_each_user(self):
        for path in [*ATOMIC, *NOT_ATOMIC, "orders/", "orders/again/"]:
            with self.subTest(path):
                for user in (self.ann, self.bob):
                    self.client.force_login(user)
                    self.assert_once(lambda path=path: self.post(path))
                self.assert_problem(self.post(path, note="milk"), 422, "key_reused")

    def test_an_atomic_view_that_failed_runs_again(self):
        for path in ATOMIC:
            with self.subTest(path):
                self.assertRaises(RuntimeError, self.post, path, "write raise")
                assert self.post(path, "write 404").status_code == 404
                assert self.post(path, "write roll-back").status_code == 201
                assert not Order.objects.filter(note__contains=f" {path} ").exists()
                self.assert_once(lambda path=path: self.post(path))

    def test_any_other_view_that_failed_is_unknown(self):
        for path in NOT_ATOMIC:
            with self.subTest(path):
                self.assertRaises(RuntimeError, self.post, path, "write raise")
                self.assert_problem(self.post(path), 500, "outcome_unknown")
                self.assert_once(lambda path=path: self.post(path, "write 404", "other"), 404)
        self.assert_once(lambda: self.post("rest-function", "write invalid", "invalid"), 400)

    def test_atomic_requests(self):
        with mock.patch.dict(connection.settings_dict, ATOMIC_REQUESTS=True):
            assert self.post("rest-function", "write invalid").status_code == 400
            for path in ("plain", "class", "atomic", "rest-function"):
                self.assertRaises(RuntimeError, self.post, path, "write raise")
                self.assert_once(lambda path=path: self.post(path))
            assert Order.objects.count() == 4
            self.assertRaises(RuntimeError, self.post, "not-atomic", "raise")
            self.assert_problem(self.post("not-atomic"), 500, "outcome_unknown")

    def test_a_wrapped_call_is_made_once_and_never_in_a_transaction(self):
        Path("charges").write_text("")
        with self.assertRaisesRegex(OutboxError, "atomic"):
            self.post("atomic", "write charge")
        self.assert_once(lambda: self.post("atomic"))
        self.assert_once(lambda: self.post("plain", "write charge"))
        assert len(Path("charges").read_text().split()) == 1

    def test_a_status_that_means_nothing_happened_is_not_saved(self):
        for path in ("plain", "atomic"):
            assert self.post(path, "", status="429").status_code == 429
            self.assert_once(lambda path=path: self.post(path))

    def test_the_rest_framework_says_who_the_user_is(self):
        del self.client.cookies["sessionid"]
        self.assert_problem(self.post("rest-function"), 401, "caller_unknown")
        self.assert_problem(self.post("atomic"), 401, "caller_unknown")
        for name in (b"ann:pw", b"bob:pw"):
            basic = f"Basic {b64encode(name).decode()}"
            self.assert_once(lambda basic=basic: self.post("rest-function", authorization=basic))
        with self.assertRaisesRegex(SettingsError, "under @api_view"):
            self.post("rest-too-early")

    def test_users_of_two_kinds_or_without_a_pk_share_no_replies(self):
        def send(user):
            request = RequestFactory().post("/", headers={"idempotency-key": self.id()})
            request.user = user
            return idempotent(checkout)(request)

        device = SimpleNamespace(pk=self.ann.pk, is_authenticated=True)
        replayed = [send(user).get("Idempotent-Replayed") for user in (self.ann, device, device)]
        assert replayed == [None, None, "true"]
        with self.assertRaisesRegex(SettingsError, "caller"):
            send(User(username="from a token, and never saved"))

    def test_a_key_is_optional_unless_required(self):
        assert [self.client.post("/atomic").status_code for _ in range(2)] == [201, 201]
        self.assert_problem(self.client.post("/public"), 400, "key_missing")
        self.assert_problem(self.post("atomic", key=","), 400, "key_invalid")
        assert Order.objects.count() == 2

    def test_uploads_are_compared_by_content(self):
        def send(content):
            form = {"file": SimpleUploadedFile("a.txt", content)}
            return self.client.post("/upload", form, headers={"idempotency-key": self.id()})

        self.assert_once(lambda: send(b"tea"), 200)
        assert send(b"tea").content == b"tea"
        self.assert_problem(send(b"rum"), 422, "key_reused")

    def test_a_stream_is_replayed_only_if_it_was_whole(self):
        for path in ("stream", "atomic-stream"):
            assert self.post(path).getvalue() == self.post(path).content == b"one two"
            self.assertRaises(RuntimeError, self.post(path, key="cut", **{"break": "1"}).getvalue)
            self.assert_problem(self.post(path, key="cut"), 500, "outcome_unknown")
        assert Order.objects.count() == 4

    def test_the_admins_dashboard_shows_the_tests_effects(self):
        self.post("atomic")
        self.client.force_login(User.objects.create_superuser("root"))
        self.assertContains(self.client.get("/admin/outbox/dashboard/effects"), "receipt:")

    async def test_the_async_client(self):
        await self.async_client.aforce_login(self.ann)
        for path in ("async", "atomic", "plain"):
            headers = {"idempotency-key": f"{self.id()} {path}"}
            replies = [await self.async_client.post(f"/{path}", headers=headers) for _ in range(2)]
            assert [reply.get("Idempotent-Replayed") for reply in replies] == [None, "true"]
        assert await Order.objects.acount() == 3


class InTestCase(Views, TestCase):
    pass


class WithCommits(Views, TransactionTestCase):
    def test_a_users_replies_are_erased_by_model_and_pk(self):
        for path in ("atomic", "plain"):
            assert self.post(path).status_code == 201
        Operations(box.ledger).erase(subject=("auth.User", self.ann.pk), reason="asked")
        for path in ("atomic", "plain"):
            self.assert_problem(self.post(path), 410, "reply_not_kept")

    def test_an_error_after_the_commit_leaves_the_reply_saved(self):
        self.assertRaises(ZeroDivisionError, self.post, "atomic", "write raise-after-commit")
        assert self.post("atomic")["Idempotent-Replayed"] == "true"
        assert Order.objects.count() == 1
