"""Compares gpupngdec with pngdec, and with libpng and Wuffs on every core.

png_decode_peer.c says how to build it with Wuffs.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from measure import run_timed
from png_rows import UHD, Pixels, build_mosaic, load_image
from session import MB, Bench, build_command

CPU_COUNT = len(os.sched_getaffinity(0))
# For a photo, runs of about half a second each.
PIXELS_PER_CORE = 17 * MB
GPU_RUN_PIXELS = 2000 * MB
SCREENSHOTS = ["windows", "terminal"]
CAPS = "image/png,framerate=30/1"


@dataclass
class PngFile:
    pixels: Pixels
    path: Path
    speed_factor: int  # by which it decodes faster than a photo

    @property
    def area(self) -> int:
        return int(self.pixels.shape[0] * self.pixels.shape[1])

    def get_frame_count(self, pixel_count: int) -> int:
        return max(self.speed_factor * pixel_count // self.area, 1)

    def verify_frame(self, path: Path) -> None:
        """Asserts that `path` holds the rows of the image, with or without padding."""
        height, width, _ = self.pixels.shape
        rows = np.fromfile(path, np.uint8).reshape(height, -1)[:, : 3 * width]
        assert np.array_equal(rows, self.pixels.reshape(height, -1)), f"{width} by {height} pixels"


def write_with_libpng(bench: Bench, pixels: Pixels) -> PngFile:
    raw, path = bench.scratch / "image.rgb", bench.scratch / "image.png"
    pixels.tofile(raw)
    height, width, _ = pixels.shape
    run_timed(f"{bench.get_program_path('png_decode_peer')} encode {raw} {width} {height} {path}")
    return PngFile(pixels, path, 1 if path.stat().st_size > pixels.size // 10 else 3)


def add_library_rows(bench: Bench, workload: str, file: PngFile) -> None:
    program, output = bench.get_program_path("png_decode_peer"), bench.scratch / "output.rgb"
    count = file.get_frame_count(PIXELS_PER_CORE)
    for decoder in run_timed(str(program)).output.decode().split():
        run = bench.read_reported_time(f"{program} {decoder} {file.path} {count} {output}")
        file.verify_frame(output)
        amount = CPU_COUNT * count * file.area
        bench.add_row(workload, f"{decoder} on {CPU_COUNT} cores", amount, run, unit="P", peer=True)


def get_run_frame_count(bench: Bench, file: PngFile, backend: str) -> int:
    uses_gpu = bench.has_gpu and backend != "cpu"
    return file.get_frame_count(GPU_RUN_PIXELS if uses_gpu else 2 * CPU_COUNT * PIXELS_PER_CORE)


def measure_throughput(bench: Bench, workload: str, file: PngFile) -> None:
    """Sustained, from ordinary host memory to host memory."""
    add_library_rows(bench, workload, file)
    output = bench.scratch / "output.rgb"
    for backend in ["cpu", "cuda"] if bench.has_gpu else ["cpu"]:
        count = get_run_frame_count(bench, file, backend)
        options = (
            f"--caps {CAPS} --buffer-size {file.path.stat().st_size} --repeat {count} "
            f"--warm-up {count // 3} --last-output {output}"
        )
        run = bench.read_reported_time(
            bench.build_app_command("gpupngdec", file.path, backend, options)
        )
        file.verify_frame(output)
        bench.add_row(workload, f"gpupngdec {backend}", count * file.area, run, unit="P")


def measure_process(bench: Bench, workload: str, file: PngFile, is_sequence: bool) -> None:
    """Whole gst-launch-1.0 processes. A sequence reads the file anew for each frame."""
    output = bench.scratch / "output.rgb"
    for backend in ["", *bench.backends]:
        element = f"gpupngdec backend={backend}" if backend else "pngdec"
        source = f"filesrc location={file.path}"
        time_process = run_timed if is_sequence else bench.time_process
        run = time_process(build_command(f"{source} ! {element} ! filesink location={output}"))
        file.verify_frame(output)
        count = 1
        if is_sequence:
            count = get_run_frame_count(bench, file, "cpu") if backend else 1
            count *= 6 if bench.has_gpu and backend in ("auto", "cuda") else 2
            source = f"multifilesrc location={file.path} caps={CAPS} num-buffers={count}"
            run = bench.time_process(build_command(f"{source} ! {element} ! fakesink"))
        note = f"{count} frames" if is_sequence else ""
        bench.add_row(
            workload, element, count * file.area, run, unit="P", peer=not backend, note=note
        )


def run(bench: Bench) -> None:
    photo = partial(build_mosaic, bench, *UHD)
    images: dict[str, Callable[[], Pixels]] = {"4K photo": photo}
    for name in SCREENSHOTS:
        images[f"screenshot {name}"] = partial(
            load_image, bench.public_data / f"screens/{name}.png"
        )

    for name, get_pixels in images.items():
        rows: dict[str, Callable[[Bench, str, PngFile], None]] = {name: measure_throughput}
        if get_pixels is photo:
            rows["one 4K file, gst-launch"] = partial(measure_process, is_sequence=False)
            rows["4K sequence, gst-launch"] = partial(measure_process, is_sequence=True)
        file = None
        for description, add_rows in rows.items():
            if bench.is_selected(workload := f"PNG decoding, {description}"):
                file = file or write_with_libpng(bench, get_pixels())
                add_rows(bench, workload, file)
