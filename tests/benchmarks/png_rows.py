"""Compares gpupngenc with pngenc and, if it is on PATH, with fpnge on every core."""

import io
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from measure import Measurement, run_timed
from PIL import Image
from session import KB, MB, Bench, build_command
from sizes_rows import SIZES
from table import format_quantity

Pixels: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]

UHD, FULL_HD = (3840, 2160), (1920, 1080)
# A sustained run on the GPU: about a quarter of a second of work.
RUN_PIXELS = 3500 * MB
CPU_RUN_PIXELS = 40 * MB  # likewise, for each core
MAX_VERIFIED_PIXELS = 50 * MB
PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
SCREENSHOTS = ["windows", "codec_wiki", "terminal", "graph"]
MAX_PNGENC_PIXELS = 5 * MB  # it takes 4 seconds for a 4K photo
CLIP_FRAMES = 6
MAX_CLIP_ERROR = 8  # of lossy compression, in 8-bit levels
CPU_COUNT = os.cpu_count() or 1

PINNED = "--proposed-memory"
CUDA_MEMORY = "--prepare 'cudaupload ! video/x-raw(memory:CUDAMemory) ! identity'"


@dataclass
class RawImage:
    pixels: Pixels
    path: Path  # raw RGB, with rows padded as GStreamer pads them
    _verified: set[bytes] = field(default_factory=set)

    @property
    def area(self) -> int:
        return int(self.pixels.shape[0] * self.pixels.shape[1])

    @property
    def caps(self) -> str:
        height, width, _ = self.pixels.shape
        return f"video/x-raw,format=RGB,width={width},height={height},framerate=30/1"

    def verify_files(self, path: Path, count: int) -> str:
        """Asserts that `path` holds `count` PNGs of this image; returns the last one's size."""
        *files, remainder = path.read_bytes().split(PNG_END)
        for file in set(files) - self._verified:
            assert np.array_equal(load_image(io.BytesIO(file + PNG_END)), self.pixels), self.caps
            self._verified.add(file)
        assert len(files) == count and not remainder, f"{len(files)} of {count} PNGs of {self.caps}"
        return f"{len(files[-1] + PNG_END):,} bytes"

    def get_verified_frame_count(self, frames: int) -> int:
        """Limited, because writing every file would dominate the time of a long run."""
        return min(frames, MAX_VERIFIED_PIXELS // self.area)


def has_element(name: str) -> bool:
    return bool(run_timed(f"gst-inspect-1.0 --exists {name} && echo y || true").output)


def save_image(bench: Bench, pixels: Pixels) -> RawImage:
    rows = pixels.reshape(len(pixels), -1)
    path = bench.scratch / "image.rgb"
    np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4))).tofile(path)
    return RawImage(pixels, path)


def load_image(file: Path | io.BytesIO) -> Pixels:
    return np.asarray(Image.open(file).convert("RGB"))


@cache
def load_photos(directory: Path) -> list[Pixels]:
    return [load_image(path) for path in sorted(directory.iterdir())]


def build_mosaic(bench: Bench, width: int, height: int) -> Pixels:
    """Tiles the photos so that none repeats within deflate's window."""
    photos = load_photos(bench.public_data / "kodak")
    column_count, row_count = -(-width // photos[0].shape[1]), -(-height // photos[0].shape[0])
    rows = [
        [photos[(y * 5 + x) % len(photos)] for x in range(column_count)] for y in range(row_count)
    ]
    return np.vstack([np.hstack(row) for row in rows])[:height, :width]


def generate_pattern(name: str, width: int, height: int) -> Pixels:
    caps = f"video/x-raw,format=RGB,width={width},height={height}"
    raw = run_timed(
        build_command(f"videotestsrc num-buffers=1 pattern={name} ! {caps} ! fdsink")
    ).output
    return np.frombuffer(raw, np.uint8).reshape(height, width, 3)


def time_app(
    bench: Bench, image: RawImage, element: str, frames: int, options: str = ""
) -> tuple[Measurement, str]:
    """Returns the time for `frames` frames, and the size of the last file, which it verifies."""
    output = bench.scratch / "output.png"
    options += f" --caps {image.caps} --buffer-size {image.path.stat().st_size}"
    command = bench.build_app_command(element, image.path, "auto", options)
    run = bench.read_reported_time(f"{command} --repeat {frames} --last-output {output}")
    return run, image.verify_files(output, 1)


def add_fpnge(bench: Bench, workload: str, image: RawImage, processes: int) -> None:
    """fpnge times repeated in-memory encodes itself, and prints the rate."""
    if not bench.has_program("fpnge"):
        return
    source = bench.scratch / "source.png"
    Image.fromarray(image.pixels).save(source, compress_level=0)
    repeats = 50 * MB // image.area
    run = run_timed(
        f"seq {processes} | xargs -P0 -I@ fpnge -r{repeats} {source} {source}.@.png 2>&1"
    )
    rate = sum(float(found) for found in re.findall(rb"([\d.]+) MP/s", run.output)) * MB
    size = image.verify_files(Path(f"{source}.1.png"), 1)
    implementation = f"fpnge on {processes} cores" if processes > 1 else "fpnge"
    per_frame = Measurement(image.area / rate)
    bench.add_row(workload, implementation, image.area, per_frame, unit="P", peer=True, note=size)


def measure_throughput(
    bench: Bench, workload: str, image: RawImage, has_cuda_memory_row: bool
) -> None:
    def add_row(implementation: str, element: str, frames: int, options: str = "") -> None:
        run, size = time_app(bench, image, element, frames, options)
        peer = element == "pngenc"
        bench.add_row(
            workload, implementation, frames * image.area, run, unit="P", peer=peer, note=size
        )

    add_fpnge(bench, workload, image, CPU_COUNT)
    if image.area <= MAX_PNGENC_PIXELS:
        add_row("pngenc", "pngenc", 1)
    cpu_frames = max(CPU_COUNT * CPU_RUN_PIXELS // image.area, 2)
    add_row("gpupngenc cpu", "gpupngenc backend=cpu", cpu_frames, "--warm-up 4")
    if not bench.has_gpu:
        return
    memory_options = {"pinned": PINNED}
    if has_cuda_memory_row and has_element("cudaupload"):
        memory_options["CUDAMemory"] = CUDA_MEMORY
    frames = RUN_PIXELS // image.area
    for memory_type, option in memory_options.items():
        options = f"--warm-up {frames // 4} {option}"
        add_row(f"gpupngenc cuda, {memory_type}", "gpupngenc backend=cuda", frames, options)


def measure_latency(bench: Bench, workload: str, image: RawImage) -> None:
    for backend in ["cpu", "cuda"] if bench.has_gpu else ["cpu"]:
        options = f"--lock-step --warm-up 4 {PINNED}"
        run, size = time_app(bench, image, f"gpupngenc backend={backend}", 20, options)
        per_frame = Measurement(run.seconds / 20, run.host_mib, run.gpu_mib)
        bench.add_row(workload, f"gpupngenc {backend}", image.area, per_frame, unit="P", note=size)


def build_source(image: RawImage) -> str:
    height, width, _ = image.pixels.shape
    return (
        f"filesrc location={image.path} blocksize={image.path.stat().st_size} ! "
        f"rawvideoparse format=rgb width={width} height={height}"
    )


def build_launch_command(image: RawImage, element: str, frames: int, sink: str) -> str:
    source = f"{build_source(image)} ! imagefreeze num-buffers={frames}"
    return build_command(f"{source} ! {element} ! {sink}")


def time_launch(bench: Bench, image: RawImage, element: str, frames: int) -> Measurement:
    """A long job discards its output, and a shorter run is verified instead."""
    output = bench.scratch / "output.png"
    count = image.get_verified_frame_count(frames)
    command = build_launch_command(image, element, count, f"filesink location={output}")
    run = bench.time_process(command) if count == frames else run_timed(command)
    image.verify_files(output, count)
    if count == frames:
        return run
    return bench.time_process(build_launch_command(image, element, frames, "fakesink"))


def measure_launch_rate(bench: Bench, workload: str, image: RawImage) -> None:
    """The difference between a long and a short run, which excludes the start of CUDA."""
    frames, element = 3 * RUN_PIXELS // image.area, "gpupngenc backend=cuda"
    base_frames = image.get_verified_frame_count(frames) + 1
    short = time_launch(bench, image, element, base_frames)
    long = run_timed(build_launch_command(image, element, base_frames + frames, "fakesink"))
    run = Measurement(long.seconds - short.seconds, long.host_mib, long.gpu_mib)
    bench.add_row(workload, "gst-launch, cuda", frames * image.area, run, unit="P")


def create_hevc_clip(bench: Bench, image: RawImage) -> Path:
    clip = bench.scratch / "short.h265"
    encoder = "x265enc speed-preset=ultrafast qp=34 ! video/x-h265,stream-format=byte-stream"
    source = f"{build_source(image)} ! videoconvert ! video/x-raw,format=I420_10LE"
    frames = f"{source} ! imagefreeze num-buffers={CLIP_FRAMES}"
    run_timed(build_command(f"{frames} ! {encoder} ! filesink location={clip}"))
    return clip


def time_playback(pipeline: str) -> Measurement:
    """The time from the first frame to EOS, which excludes loading the plugins and CUDA."""
    run = run_timed(f"LC_ALL=C GPF_BACKEND=auto gst-launch-1.0 {pipeline}")
    (seconds,) = re.findall(rb"Execution ended after 0:00:([\d.]+)", run.output)
    return Measurement(float(seconds), run.host_mib, run.gpu_mib)


def measure_hardware_decoder(bench: Bench, workload: str, image: RawImage) -> None:
    """The peer is the decoder alone. On a host without x265enc, GPF_HEVC_CLIP names the file that
    create_hevc_clip() wrote on another."""
    path = os.environ.get("GPF_HEVC_CLIP")
    if not has_element("nvh265dec") or not (path or has_element("x265enc")):
        print(f"{workload}: skipped, since nvh265dec or x265enc is absent", file=sys.stderr)
        return
    repeats = 40
    clip, output = bench.scratch / "clip.h265", bench.scratch / "still.png"
    clip.write_bytes(
        (Path(path) if path else create_hevc_clip(bench, image)).read_bytes() * repeats
    )
    decoder = f"filesrc location={clip} ! h265parse ! nvh265dec"
    amount = CLIP_FRAMES * repeats * image.area
    run = time_playback(f"{decoder} ! 'video/x-raw(memory:CUDAMemory)' ! fakesink")
    bench.add_row(workload, "nvh265dec alone", amount, run, unit="P", peer=True)
    first_file = f"identity eos-after=2 ! filesink location={output} async=false"
    sinks = f"tee name=t ! fakesink t. ! errorignore ignore-eos=true ! {first_file}"
    run = time_playback(f"{decoder} ! gpupngenc ! {sinks}")
    mean_error = np.abs(load_image(output).astype(np.int16) - image.pixels).mean()
    assert mean_error < MAX_CLIP_ERROR, f"{workload}: the mean error is {mean_error} levels"
    bench.add_row(workload, "nvh265dec ! gpupngenc", amount, run, unit="P")


def measure_whole_job(bench: Bench, workload: str, image: RawImage, frames: int) -> None:
    """The CPU back end encodes fewer frames of a long job, and is compared by rate."""
    if frames == 1 and image.area <= MAX_PNGENC_PIXELS:
        run = time_launch(bench, image, "pngenc", 1)
        bench.add_row(workload, "pngenc", image.area, run, unit="P", peer=True)
    for backend in bench.backends:
        count = frames if bench.has_gpu and backend != "cpu" else min(frames, 20 * CPU_COUNT)
        element, amount = f"gpupngenc backend={backend}", count * image.area
        run = time_launch(bench, image, element, count)
        note = "" if count == frames else f"on {count} of {frames} frames"
        bench.add_row(workload, f"gst-launch, {backend}", amount, run, unit="P", note=note)


def run(bench: Bench) -> None:
    def run_workload(
        workload: str, pixels: Callable[[], Pixels], add_rows: Callable[..., None], *arguments: int
    ) -> None:
        if bench.is_selected(workload):
            add_rows(bench, workload, save_image(bench, pixels()), *arguments)

    photo = partial(build_mosaic, bench, *UHD)
    run_workload("PNG, 4K photo", photo, measure_throughput, True)
    screenshot = partial(load_image, bench.public_data / "screens/windows.png")
    run_workload("PNG, screenshot windows", screenshot, measure_throughput, False)
    run_workload("PNG, one 4K frame", photo, measure_latency)
    if bench.has_gpu:
        run_workload("PNG, 10-bit 4K from nvh265dec", photo, measure_hardware_decoder)
        run_workload("PNG, 4K photos through gst-launch", photo, measure_launch_rate)
    run_workload("PNG, one 4K frame as a process", photo, measure_whole_job, 1)

    dimensions = {KB: (20, 16), MB: (640, 512)}
    for size in sorted({bench.clamp_size(size) for size in SIZES}):
        width, height = dimensions.get(size, FULL_HD)
        frames = max(size // (3 * width * height), 1)
        workload = f"sizes: gpupngenc, {format_quantity(size, 'B')}"
        run_workload(
            workload, partial(build_mosaic, bench, width, height), measure_whole_job, frames
        )
