"""A wall clock for other processes that can be stepped. The machine's clock is untouched."""

import mmap
import subprocess
from pathlib import Path


class ShiftedClock:
    """A process that is started with `variables` has this clock. Its files go into `folder`."""

    def __init__(self, folder):
        self._file, library = folder / "clock-shift", folder / "shifted_clock.so"
        self._file.write_bytes(bytes(8))
        source = Path(__file__).with_suffix(".c")
        options = ["-shared", "-fPIC", f'-DSHIFT_FILE="{self._file}"']
        subprocess.run(["cc", *options, "-o", library, source], check=True)
        for file in (self._file, library):
            file.chmod(0o755)  # PostgreSQL may run as another user
        self.variables = {"LD_PRELOAD": str(library)}

    def step(self, seconds):
        """Move the clock forward, or back if `seconds` is negative, in all processes at once."""
        with (
            self._file.open("r+b") as file,
            mmap.mmap(file.fileno(), 0) as mapped,
            memoryview(mapped).cast("q") as micros,
        ):
            micros[0] += round(seconds * 1e6)
