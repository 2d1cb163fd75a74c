"""A provider that echoes its secrets gets none of them into tables, logs or output."""

import json
from base64 import b64encode

from tests.destinations.support import ONE_TRY
from tests.support.provider import Response

TOKEN, PASSWORD, HOOK = "sk+live/51HqTOKEN9zz", "pa55-WORD-77", "T0hookB0hookXXhookYYhook"


def test_echoed_secrets_are_masked_everywhere(app, provider, monkeypatch):
    def echo(request):
        text = json.dumps({"path": request.path, "headers": dict(request.headers)})
        how = "plain" if request.method == "GET" else request.json["how"]
        if how == "escaped":
            text = text.replace("+", "\\u002B")
        elif how == "cut":
            text = " " * (1000 - len(TOKEN) + 2) + TOKEN
        if request.method == "GET":
            return Response(200 if request.key in ids else 404, text.encode())
        return Response(request.json["status"], text.encode())

    provider.script = echo
    monkeypatch.setenv("TOKEN", TOKEN)
    monkeypatch.setenv("HOOK", provider.origin.replace("//", f"//me:{PASSWORD}@") + f"/{HOOK}")
    cases = [(how, status) for how in ("plain", "escaped", "cut") for status in (200, 400, 500)]
    ids = {str(app.enqueue("ship", c, {"how": c[0], "status": c[1]}).id) for c in cases}
    table = {"headers": {"X-Auth": "Token ${TOKEN}"}, "lookup": {"url": "${HOOK}/{id}"}}
    app.configure(ship={"url": "${HOOK}", "max_response_bytes": 1000, **table, **ONE_TRY})

    commands = [("relay", "--drain"), ("show", "ship", "plain:400"), ("list", "--json")]
    printed = "".join(done.stdout + done.stderr for done in (app.cli(*c) for c in commands))
    stored = b"".join(file.read_bytes() for file in app.folder.glob("app.db*")).decode("latin-1")

    assert provider.requests[0].headers["X-Auth"] == f"Token {TOKEN}"
    assert app.counts("ship") == {"succeeded": 6, "failed": 3}
    basic = b64encode(f"me:{PASSWORD}".encode()).decode()
    for text in (printed, stored):
        assert "Token ${TOKEN}" in text
        assert [secret for secret in ("51HqTOKEN", PASSWORD, basic, HOOK) if secret in text] == []
