"""The manual's code blocks, for tests to run. See docs/internals/contributing.md."""

import ast
import asyncio
import inspect
import os
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}
_PARTS = re.compile(r"^#+ ([^\n]+)|^( *)```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    page: str
    line: int
    section: str
    language: str
    code: str

    @property
    def file(self):
        """The name in a first line such as `# job.py`, under which a reader saves it."""
        named = re.match(r"# (\S+\.(?:py|toml))\n", self.code)
        return named and named[1]

    def __str__(self):
        return f"{self.page}:{self.line}"


def text(page):
    return PAGES[page].read_text("utf-8")


def prose(page):
    return re.sub(r"```.*?```", "", text(page), flags=re.DOTALL)


def blocks(page, *languages, section=None):
    source, heading, found = text(page), "", []
    for part in _PARTS.finditer(source):
        title, indent, language, code = part.groups()
        heading = title or heading
        if not title and (not languages or language in languages) and section in (None, heading):
            line = source.count("\n", 0, part.start()) + 2
            found.append(Block(page, line, heading, language, re.sub(f"(?m)^{indent}", "", code)))
    return found


def code(page, language, section=None):
    found = blocks(page, language, section=section)
    assert found, f"{page} has no {language} block in {section or 'any section'}"
    return "\n".join(block.code for block in found)


def run(page, folder, /, **names):
    """Run a page's Python in `folder`, in order, as one module that starts with `names`.

    A block may `await`. Returns the module.
    """
    module = sys.modules[f"manual_{page}"] = ModuleType(f"manual_{page}")
    vars(module).update(names)
    with chdir(folder):
        for block in blocks(page, "python"):
            source = "\n" * (block.line - 1) + block.code  # so that a traceback shows the page
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            result = eval(compile(source, PAGES[page], "exec", flags), vars(module))
            if inspect.iscoroutine(result):
                asyncio.run(result)
    return module


def follow(page, folder):
    """Do as a reader does: save each named file, and run each shell block. Returns their output."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    outputs = []
    for block in blocks(page, "python", "toml", "sh"):
        if block.language != "sh":
            assert block.file, f"{block} does not say where to save it"
            (folder / block.file).write_text(block.code)
            continue
        done = subprocess.run(
            ["bash", "-ec", block.code],
            cwd=folder,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{block}\n{done.stdout}{done.stderr}"
        outputs.append(done.stdout)
    return outputs
