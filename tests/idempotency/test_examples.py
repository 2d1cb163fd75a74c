"""The examples, run as they are written."""

import json
import re
import shutil
import subprocess
import sys

from tests.idempotency.http import serving
from tests.idempotency.http.serving import ROOT


def run_python(*arguments, cwd):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_agent_acts_once_and_keeps_its_files_although_it_loses_two_hosts(tmp_path):
    output = run_python(ROOT / "examples/agent/run.py", cwd=tmp_path)
    losses, steps, actions, ending = (part.splitlines() for part in output.split("\n\n"))
    lost, shut_down, last = re.findall(r"host-.", "".join(losses) + ending[0])
    assert len({lost, shut_down, last}) == 3
    assert steps[1:] == [
        f"draft {lost}",
        f"open-ticket {lost}",
        f"sign {shut_down}",
        f"mail {last}",
        f"close-ticket {last}",
    ]
    apology, signature = ending[1:]
    assert apology.endswith(" that the parcel is late.") and signature == "Your ticket is number 1."
    assert f"cut to {apology[:5]!r}" in losses[0]
    reply = f"{apology}\n{signature}\n"
    assert [tuple(line.split(" ", 2)[::2]) for line in actions[1:]] == [
        ("open-ticket", apology),
        ("mail", f"ann@example.com {reply!r}"),
        ("close-ticket", f"1 {reply!r}"),
    ]


def test_the_payment_api_charges_each_order_once(tmp_path):
    shutil.copytree(ROOT / "examples/payments", tmp_path, dirs_exist_ok=True)
    run_python("-m", "relay.cli", "migrate", cwd=tmp_path)
    with serving.serve("uvicorn api:app --port {port} --log-level error", cwd=tmp_path) as port:

        def pay(order, key, card="good", **more):
            headers = {"X-Customer": "ann", "Idempotency-Key": key}
            headers["Content-Type"] = "application/json"
            body = json.dumps({"card": card, "cents": 1999, **more})
            return serving.request(port, "POST", f"/orders/{order}/payment", body, headers)

        assert pay(1, "a").json == pay(1, "a").json == pay(1, "second click").json
        assert pay(1, "b", attempt=2).status == pay(1, "c", cents=5).status == 422
        assert [pay(2, key, "declined").status for key in "de"] == [402, 402]
        assert pay(2, "f", attempt=2).status == 201
        assert [pay(3, "g", "slow").status for _ in range(2)] == [503, 201]
    charges = (tmp_path / "charges.jsonl").read_text().splitlines()
    assert len(charges) == len(set(charges)) == 3
