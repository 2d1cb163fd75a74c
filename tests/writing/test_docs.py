import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["writing.md", "settings.md"])
def test_the_examples_run(page, tmp_path):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.S)
    assert examples
    subprocess.run([sys.executable, "-c", "\n".join(examples)], cwd=tmp_path, check=True)
