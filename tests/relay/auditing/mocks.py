"""Loopback stand-ins for Stripe and GitHub, written from their documentation."""

import re
from urllib.parse import parse_qsl, urlsplit

from tests.support.provider import HANG_UP, Provider, Response

STRIPE_KEY, GITHUB_TOKEN = "sk_test_0123456789", "ghp_0123456789"


def _error(status, kind, **headers):
    return Response(status, {"error": {"type": kind}}, headers)


class StripeMock(Provider):
    """`fate` is what happens to the next request that executes."""

    def __init__(self):
        super().__init__(self._route)
        self.objects, self.stored, self.fate, self.search_lags = [], {}, None, False

    def destination(self, path="/v1/payment_intents", **settings):
        own = {"type": "stripe", "base_url": self.origin, "api_key": STRIPE_KEY, "path": path}
        return own | settings

    def create(self, fields, **more):
        metadata = {n[9:-1]: value for n, value in fields.items() if n.startswith("metadata[")}
        made = {"id": f"obj_{len(self.objects)}", "status": "succeeded", "metadata": metadata}
        made["client_secret"] = f"pi_{len(self.objects)}_secret_Xyz123"
        self.objects.append(made | more)
        return self.objects[-1]

    def _route(self, request):
        if request.headers["Authorization"] != f"Bearer {STRIPE_KEY}":
            return _error(401, "invalid_request_error")
        if request.method == "GET":
            return self._read(urlsplit(request.path))
        assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"
        key, fields = request.headers["Idempotency-Key"], dict(parse_qsl(request.body.decode()))
        if key in self.stored:
            first_fields, response = self.stored[key]
            return response if fields == first_fields else _error(400, "idempotency_error")
        fate, self.fate = self.fate, None
        if fate in ("500", "500, declined"):
            response = _error(500, "api_error", **{"Stripe-Should-Retry": "false"})
        elif fate == "declined":
            response = _error(402, "card_error")
        else:
            response = Response(200, self.create(fields))
        if fate and "declined" in fate:
            self.create(fields, status="requires_payment_method", last_payment_error={"code": "x"})
        self.stored[key] = fields, response
        return HANG_UP if fate == "answer lost" else response

    def _read(self, url):
        query = dict(parse_qsl(url.query))
        if url.path.endswith("/search"):
            name, value = re.fullmatch(r'metadata\["(\w+)"\]:"(.+)"', query["query"]).groups()
            data = [o for o in self.objects if o["metadata"].get(name) == value]
            return Response(200, {"data": [] if self.search_lags else data, "has_more": False})
        assert query["created[gte]"].isdecimal()
        data, limit = self.objects[::-1], int(query["limit"])
        if url.path == "/v1/prices":  # archived ones are listed only on request
            data = [o for o in data if o.get("active", True) == (query.get("active") != "false")]
        if after := query.get("starting_after"):
            data = data[[o["id"] for o in data].index(after) + 1 :]
        return Response(200, {"data": data[:limit], "has_more": len(data) > limit})


class GitHubMock(Provider):
    """`answers` are for the next writes: whether each is applied, and its response."""

    def __init__(self):
        super().__init__(self._route)
        self.issues, self.answers, self.later_pages_fail = [], [], False

    def destination(self, **settings):
        own = {"type": "github-issues", "base_url": self.origin, "token": GITHUB_TOKEN}
        return own | {"repository": "acme/shop", "rate_limit": "1000/s"} | settings

    def open(self, **fields):
        issue = {"number": len(self.issues) + 1, "state": "open", "user": {"login": "bot"}}
        self.issues.append(issue | {"body": None} | fields)
        return self.issues[-1]

    def _route(self, request):
        url = urlsplit(request.path)
        known = url.path in ("/repos/acme/shop/issues", "/repositories/7/issues")
        if not known or request.headers["Authorization"] != f"Bearer {GITHUB_TOKEN}":
            return Response(404, {"message": "Not Found"})
        if request.method == "POST":
            applied, response = self.answers.pop(0) if self.answers else (True, None)
            issue = self.open(**request.json) if applied else None
            return response or Response(201, issue)
        query = dict(parse_qsl(url.query))
        page, size = int(query.get("page", 1)), int(query.get("per_page", 30))
        if page > 1 and self.later_pages_fail:
            return Response(403, {"message": "API rate limit exceeded"})
        issues = [i for i in self.issues[::-1] if query.get("state", "open") in ("all", i["state"])]
        following = f"{self.origin}/repositories/7/issues?state=all&per_page={size}&page={page + 1}"
        link = {"Link": f'<{following}>; rel="next"'} if len(issues) > page * size else {}
        return Response(200, issues[(page - 1) * size : page * size], link)
