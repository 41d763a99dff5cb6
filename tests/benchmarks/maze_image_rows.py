"""Benchmarks reading, solving and drawing a maze from a 12-megapixel image, and from one of 120.

The output is correct if its path covers the centres of exactly the cells of the known solution.
"""

import subprocess
from pathlib import Path

import numpy as np
from maze_checks import PATH, check_condition
from session import Bench, build_command

PASSAGE_SIZE, WALL_SIZE, MARGIN = 30, 5, 50
PITCH = PASSAGE_SIZE + WALL_SIZE
RAW_VIDEO = "video/x-raw,format=RGB"
ENCODERS = {
    "JPEG": f"{RAW_VIDEO} ! videoconvert ! video/x-raw,format=I420 ! jpegenc",
    "PNG": f"{RAW_VIDEO} ! gpupngenc",
}
# Megapixels, cells across, file format, decoder.
CASES = [
    (12, 96, "JPEG", "jpegdec"),
    (12, 96, "PNG", "pngdec"),
    (12, 96, "PNG", "gpupngdec"),
    (120, 310, "JPEG", "jpegdec"),
]


def check_solution(bench: Bench, png_path: Path, cell_count: int, dimension: int) -> None:
    raw_path = bench.scratch / "maze-image-raw"
    source = f"mazesrc width={cell_count} height={cell_count}"
    bench.verify_output(build_command(f"{source} ! mazesolve ! filesink location={raw_path}"))
    expected = np.fromfile(raw_path, np.uint8).reshape(cell_count, cell_count) & PATH != 0
    bench.verify_output(
        build_command(f"filesrc location={png_path} ! pngdec ! filesink location={raw_path}")
    )
    rows = np.memmap(raw_path, np.uint8, "r").reshape(dimension, -1)
    centres = MARGIN + WALL_SIZE + PASSAGE_SIZE // 2 + PITCH * np.arange(cell_count)
    pixel_bytes = rows.shape[1] // dimension
    # The green sample tells the path from white. The line cuts corners, so test a whole square.
    actual = np.zeros_like(expected)
    for dy in (-5, 5):
        for dx in (-5, 5):
            actual |= rows[np.ix_(centres + dy, (centres + dx) * pixel_bytes + 1)] != 255
    check_condition(np.array_equal(actual, expected), "the drawn path is the solution")


def run(bench: Bench) -> None:
    input_path, output_path = bench.scratch / "maze-image", bench.scratch / "maze-image.png"
    for megapixels, cell_count, file_format, decoder in CASES:
        dimension = cell_count * PITCH + WALL_SIZE + 2 * MARGIN
        work = f"maze in a {megapixels}-megapixel {file_format}: read, solve, draw"
        if not bench.is_selected(work) or 3 * dimension**2 > bench.max_size:
            continue
        if subprocess.call(["gst-inspect-1.0", "--exists", decoder]):
            continue
        generator = (
            f"mazesrc width={cell_count} height={cell_count} ! mazerender "
            f"passage-size={PASSAGE_SIZE} wall-size={WALL_SIZE} margin={MARGIN} ! "
            f"{ENCODERS[file_format]} ! filesink location={input_path}"
        )
        bench.verify_output(build_command(generator, "cpu"))
        source = f"filesrc location={input_path} blocksize=1048576 ! {decoder}"
        decoding = bench.time_process(build_command(f"{source} ! fakesink"))
        bench.add_row(work, f"{decoder} alone", dimension**2, decoding, unit="pixels")
        solver = f"mazeparse ! mazesolve ! mazerender ! filesink location={output_path}"
        solving = bench.time_process(build_command(f"{source} ! {solver}"))
        check_solution(bench, output_path, cell_count, dimension)
        bench.add_row(work, f"{decoder}, auto", dimension**2, solving, unit="pixels")
    for path in bench.scratch.glob("maze-image*"):
        path.unlink()
