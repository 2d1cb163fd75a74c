"""The manual holds together, and has no kind of code that goes unchecked."""

import os
import re
from pathlib import Path

import pytest

from tests.support import manual

CHECKED = {"python", "toml", "sh", "console", "sql"}
NO_CODE = {"text", "mermaid"}
NOT_SOURCE = re.compile(r"\.(?!ci$)|__pycache__$|dist$|v0001")


def anchors(file):
    headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", manual.PAGES)
def test_links_lead_somewhere(page):
    file = manual.PAGES[page]
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", manual.prose(page)):
        target = file.parent / path if path else file
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\(docs/\w+/([\w-]+)\.md", manual.text("README")))
    assert linked == manual.PAGES.keys() - {"README", "index"}


def test_every_block_is_in_a_language_that_is_checked():
    blocks = [block for page in manual.PAGES for block in manual.blocks(page)]
    assert [str(block) for block in blocks if block.language not in CHECKED | NO_CODE] == []
    assert 2 * len(blocks) == sum(manual.text(page).count("```") for page in manual.PAGES)


def test_every_page_that_a_file_names_exists():
    """Migration 0001 is left out: it is released, so its comments keep the pages' old paths."""
    stale = []
    for folder, subfolders, names in os.walk(manual.ROOT):
        subfolders[:] = [name for name in subfolders if not NOT_SOURCE.match(name)]
        for file in (Path(folder, name) for name in names if not NOT_SOURCE.match(name)):
            for page in re.findall(r"docs/[a-z/-]+\.md", file.read_text("utf-8", "ignore")):
                if not (manual.ROOT / page).exists():
                    stale.append(f"{file.relative_to(manual.ROOT)}: {page}")
    assert not stale, "\n".join(stale)
