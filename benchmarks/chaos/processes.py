"""A process that is started again after each fault, as a supervisor would."""

import os
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


class Supervised:
    def __init__(self, name: str, arguments: list[str], folder: Path) -> None:
        self.name, self._arguments, self.folder = name, arguments, folder
        self._log = folder / f"{name}.log"
        self.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def output(self) -> str:
        """Since its latest start."""
        return self._log.read_text(errors="replace")

    def start(self, variables: dict[str, str] | None = None) -> None:
        self._variables = variables
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, *self._arguments],
                cwd=self.folder,
                env=os.environ | {"PYTHONPATH": str(ROOT)} | (variables or {}),
                stdout=log,
                stderr=log,
            )

    def send(self, number: signal.Signals) -> None:
        self.check()
        self._process.send_signal(number)

    def wait(self) -> int:
        return self._process.wait(60)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def check(self) -> None:
        """A relay that finds no database at its start exits. Any other end is a fault."""
        if (status := self._process.poll()) is None:
            return
        said = self.output
        if not said.startswith("Error: Cannot use the database"):
            raise RuntimeError(f"{self.name} ended by itself with status {status}:\n{said[-3000:]}")
        self.start(self._variables)
