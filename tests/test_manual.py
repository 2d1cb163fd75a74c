"""The tutorial runs as it is written, and the manual's links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_tutorial(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    outputs = []
    page = (ROOT / "docs/tutorial.md").read_text()
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            (tmp_path / code.split()[1]).write_text(code)
        else:
            command = ["bash", "-ec", code]
            outputs.append(
                subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
            )

    assert re.findall(r"welcome:\d +(\w+) ", outputs[1]) == ["succeeded", "unknown", "succeeded"]
    recipients = sorted((tmp_path / "sent.txt").read_text().split()[1::2])
    assert recipients == ["ann@example.com", "bo@example.com", "cy@example.com"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()
