"""Benchmarks the maze elements against a plain breadth-first search and corzani/maze.

That program is used if it is on the PATH as `corzani-maze`. Cells are compared with
those from the plain search or the CPU back end (on larger mazes than it is timed on, with a
second run on the GPU), and images with the cells.
"""

import os
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from maze_checks import check_images
from measure import Measurement
from session import Bench, build_command

RENDER_1PX = "mazerender passage-size=1 wall-size=1"
ELEMENTS = ["mazesrc", "mazeparse", "mazesolve", "mazerender"]
LARGE_DIMENSION = 16384
MAX_DIMENSION = 32768
# A CPU takes up to a second at this dimension, and is not timed on larger mazes.
CPU_DIMENSION = 4096
PEER_DIMENSION = 1024
# About a second of work on each back end.
GPU_STREAM_MAZES = 100_000
CPU_STREAM_MAZES = 1250 * (os.cpu_count() or 1)


@dataclass
class MazeFile:
    """A file of square mazes, and the checksums of the images verified against it."""

    path: Path
    dimension: int
    verified_checksums: set[int] = field(default_factory=set)

    @property
    def caps(self) -> str:
        return f"application/x-maze,width={self.dimension},height={self.dimension},framerate=0/1"

    @property
    def source(self) -> str:
        return f"filesrc location={self.path} blocksize={self.dimension**2} ! {self.caps}"


def build_source(dimension: int, properties: str = "") -> str:
    return f"mazesrc width={dimension} height={dimension} {properties}"


class MazeBench:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.output = bench.scratch / "maze-output"
        self.references: dict[str, MazeFile] = {}
        self.peer_run: Measurement | None = None

    def clamp_dimension(self, dimension: int) -> int:
        while 4 * dimension**2 > self.bench.max_size:
            dimension //= 2
        return dimension

    def get_reference(self, dimension: int, elements: str) -> MazeFile:
        """Returns the CPU back end's output, or the CUDA back end's above CPU_DIMENSION."""
        if elements not in self.references:
            path = self.bench.scratch / f"maze-{len(self.references)}"
            backend = "cuda" if dimension > CPU_DIMENSION and self.bench.has_gpu else "cpu"
            self.bench.verify_output(
                build_command(f"{elements} ! filesink location={path}", backend)
            )
            self.references[elements] = MazeFile(path, dimension)
        return self.references[elements]

    def get_unsolved(self, dimension: int) -> MazeFile:
        return self.get_reference(dimension, build_source(dimension))

    def get_solved(self, dimension: int) -> MazeFile:
        source = (
            self.get_unsolved(dimension).source
            if dimension < MAX_DIMENSION
            else build_source(dimension)
        )
        return self.get_reference(dimension, f"{source} ! mazesolve")

    def check_output(self, elements: str, expected: MazeFile) -> None:
        """Checks that the output of `elements` equals `expected`, as cells or as images."""
        if RENDER_1PX not in elements:
            self.bench.verify_output(f"cmp {self.output} {expected.path}")
        elif (checksum := zlib.crc32(self.output.read_bytes())) not in expected.verified_checksums:
            check_images(self.output, expected.path, expected.dimension)
            expected.verified_checksums.add(checksum)
        self.output.unlink()

    def add_launch(self, work: str, elements: str, backend: str, expected: MazeFile) -> None:
        run = self.bench.time_process(
            build_command(f"{elements} ! filesink location={self.output}", backend)
        )
        self.check_output(elements, expected)
        self.bench.add_row(work, f"gst-launch, {backend}", expected.dimension**2, run, unit="cells")

    def add_app(self, work: str, elements: str, backend: str, expected: MazeFile) -> None:
        program = f"GPF_BACKEND={backend} {self.bench.get_program_path('into_app')}"
        run = self.bench.read_reported_time(f"{program} '{elements}' {self.output}")
        self.check_output(elements, expected)
        cells = expected.path.stat().st_size
        amount, unit = (
            (cells, "cells")
            if cells == expected.dimension**2
            else (cells // expected.dimension**2, "mazes")
        )
        note = "from the pipeline's start"
        self.bench.add_row(work, f"appsink, {backend}", amount, run, unit=unit, note=note)

    def add_peer(self, work: str) -> None:
        if self.bench.has_program("corzani-maze"):
            command = f"cd {self.bench.scratch} && corzani-maze {PEER_DIMENSION} {PEER_DIMENSION}"
            run = self.peer_run = self.peer_run or self.bench.time_process(command)
            note = f"makes and draws {PEER_DIMENSION}×{PEER_DIMENSION}; solves nothing"
            self.bench.add_row(
                work, "corzani/maze", PEER_DIMENSION**2, run, unit="cells", peer=True, note=note
            )

    def add_search(self, work: str, maze: MazeFile) -> MazeFile:
        solved = MazeFile(self.bench.scratch / "maze-searched", maze.dimension)
        program = self.bench.get_program_path("plain_search")
        run = self.bench.read_reported_time(f"{program} {maze.dimension} {maze.path} {solved.path}")
        note = "the search alone"
        self.bench.add_row(
            work, "plain search", maze.dimension**2, run, unit="cells", peer=True, note=note
        )
        return solved

    def measure_pipeline(self, work: str, dimension: int) -> None:
        if self.bench.is_selected(work):
            dimension = self.clamp_dimension(dimension)
            self.add_peer(work)
            self.add_launch(
                work,
                f"{build_source(dimension)} ! mazesolve ! {RENDER_1PX}",
                "auto",
                self.get_solved(dimension),
            )

    def measure_cpu_pipeline(self) -> None:
        work = "4096×4096 maze to PNG on the CPU"
        if self.bench.is_selected(work):
            dimension = self.clamp_dimension(CPU_DIMENSION)
            self.add_peer(work)
            self.add_launch(
                work,
                f"{build_source(dimension)} ! {RENDER_1PX}",
                "cpu",
                self.get_unsolved(dimension),
            )

    def measure_stream(self) -> None:
        work = "32×32 mazes, solved, as PNGs"
        for backend in ("auto", "cpu") if self.bench.is_selected(work) else ():
            on_gpu = backend == "auto" and self.bench.has_gpu
            maze_count = GPU_STREAM_MAZES if on_gpu else CPU_STREAM_MAZES
            cells = f"mazesrc num-buffers={maze_count} ! mazesolve"
            self.add_app(work, f"{cells} ! {RENDER_1PX}", backend, self.get_reference(32, cells))

    def measure_solve(self, name: str, dimension: int, elements: str) -> None:
        work = f"solve {name}"
        if not self.bench.is_selected(work):
            return
        maze = self.get_reference(dimension, elements)
        solved = self.add_search(work, maze)
        for backend in (name for name in self.bench.backends if name != "cpu"):
            options = f"--caps {maze.caps} --buffer-size {dimension**2} --lock-step"
            app = self.bench.build_app_command("mazesolve", maze.path, backend, options)
            self.bench.verify_output(f"{app} --output {self.output} >/dev/null")
            self.check_output("mazesolve", solved)
            warm = backend == "cuda"
            run = self.bench.read_reported_time(f"{app} --warm-up {int(warm)}")
            note = "from push to output" + (", once warm" if warm else "")
            self.bench.add_row(
                work, f"appsrc, {backend}", dimension**2, run, unit="cells", note=note
            )

    def measure_size(self, element: str, dimension: int, backends: list[str]) -> None:
        work = f"sizes: {element}, {dimension}×{dimension}"
        if not self.bench.is_selected(work) or (element == "mazeparse" and "cpu" not in backends):
            return
        expected = maze = self.get_unsolved(dimension)
        elements = build_source(dimension)
        if element == "mazeparse":
            text = self.get_reference(dimension, f"{maze.source} ! mazerender ! text/plain")
            elements, backends = f"filesrc location={text.path} ! mazeparse", ["cpu"]
        elif element == "mazesolve":
            expected = (
                self.add_search(work, maze)
                if dimension <= CPU_DIMENSION
                else self.get_solved(dimension)
            )
            elements = f"{maze.source} ! mazesolve"
        elif element == "mazerender":
            expected = self.get_solved(dimension)
            elements = f"{expected.source} ! {RENDER_1PX}"
        for backend in backends:
            self.add_launch(work, elements, backend, expected)


def run(bench: Bench) -> None:
    mazes = MazeBench(bench)
    cpu_dimension = mazes.clamp_dimension(CPU_DIMENSION)
    mazes.measure_pipeline("16384×16384 maze: generate, solve, draw, write", LARGE_DIMENSION)
    mazes.measure_cpu_pipeline()
    mazes.measure_stream()
    mazes.measure_solve(
        "4096×4096 with braid=0.5", cpu_dimension, build_source(cpu_dimension, "braid=0.5")
    )
    if (image_path := bench.public_data / "mazes/perfect2k.png").exists():
        mazes.measure_solve(
            image_path.name, 2001, f"filesrc location={image_path} ! pngdec ! mazeparse"
        )

    backends_by_dimension = dict.fromkeys([32, cpu_dimension], bench.backends)
    if bench.has_gpu:
        backends_by_dimension.setdefault(mazes.clamp_dimension(LARGE_DIMENSION), ["auto", "cuda"])
    for dimension, backends in sorted(backends_by_dimension.items()):
        for element in ELEMENTS:
            mazes.measure_size(element, dimension, backends)
    if bench.has_gpu and mazes.clamp_dimension(MAX_DIMENSION) == MAX_DIMENSION:
        mazes.measure_pipeline(
            "sizes: mazesrc, mazesolve and mazerender, 32768×32768", MAX_DIMENSION
        )
    for path in bench.scratch.glob("maze-*"):
        path.unlink()
