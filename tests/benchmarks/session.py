"""What a module of benchmark rows works with."""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import inputs
import table
from measure import Measurement, run_timed

KB, MB, GB = 10**3, 10**6, 10**9


def build_command(pipeline: str, backend: str = "auto") -> str:
    """The shell command for a pipeline."""
    return f"GPF_BACKEND={backend} gst-launch-1.0 -q {pipeline}"


@dataclass
class Bench:
    build: Path
    public_data: Path
    scratch: Path  # in RAM
    has_gpu: bool
    max_size: int  # bytes; larger inputs are cut to this
    pattern: str
    rows: list[table.Row] = field(default_factory=list)
    _samples: dict[str, bytes] = field(default_factory=dict)

    @property
    def backends(self) -> list[str]:
        return ["auto", "cuda", "cpu"] if self.has_gpu else ["auto", "cpu"]

    def is_selected(self, work: str) -> bool:
        """Whether the user asked for this work. Ask before making its input."""
        return re.search(self.pattern, work) is not None

    def has_program(self, program: str) -> bool:
        return shutil.which(program) is not None

    def get_program_path(self, name: str) -> Path:
        """One of the C programs in this directory."""
        return self.build / "tests/benchmarks" / name

    def build_app_command(
        self, elements: str, source: Path, backend: str, options: str = ""
    ) -> str:
        """The shell command that pushes a file from appsrc to appsink."""
        program = self.get_program_path("through_app")
        return f"GPF_BACKEND={backend} {program} '{elements}' {source} {options}"

    def clamp_size(self, requested: int) -> int:
        return min(requested, self.max_size)

    def get_sample(self, name: str) -> bytes:
        if name not in self._samples:
            self._samples[name] = inputs.create_sample(name, self.public_data)
        return self._samples[name]

    def create_input(self, name: str, size: int) -> Path:
        """A file of exactly `size` bytes: a sample from `inputs`, repeated. Unlink large ones."""
        path = self.scratch / f"{name.replace(' ', '-')}-{size}"
        if not path.exists():
            inputs.fill_file(path, self.get_sample(name), size)
        return path

    def time_process(self, command: str) -> Measurement:
        """A whole process. A short one is run up to five times, and the median counts."""
        runs = [run_timed(command)]
        while len(runs) < 5 and sum(run.seconds for run in runs) < 0.3:
            runs.append(run_timed(command))
        return sorted(runs, key=lambda run: run.seconds)[(len(runs) - 1) // 2]

    def read_reported_time(self, command: str) -> Measurement:
        """A program that times itself, and prints the seconds as its last word."""
        run = run_timed(command)
        return Measurement(float(run.output.split()[-1]), run.host_mib, run.gpu_mib, run.output)

    def verify_output(self, command: str) -> None:
        """Runs a bash command that fails unless an output is right."""
        subprocess.run(["bash", "-o", "pipefail", "-c", command], check=True)

    def add_row(
        self,
        work: str,
        who: str,
        amount: float,
        run: Measurement,
        *,
        unit: str = "B",
        peer: bool = False,
        note: str = "",
    ) -> None:
        """Adds a row. Rows with the same `work` are compared by rate, so a peer may get less."""
        row = table.Row(work, who, peer, amount, unit, run.seconds, run.host_mib, run.gpu_mib, note)
        self.rows.append(row)
        print(table.line(row, self.rows), file=sys.stderr, flush=True)
