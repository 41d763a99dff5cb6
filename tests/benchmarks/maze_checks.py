"""Checks on the output of the maze elements that are fast enough for a billion cells."""

import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

PATH, WEST, NORTH = 0x04, 0x10, 0x20
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
SAMPLED_ROWS = 64
# Covers a quarter of a solved 16384×16384 maze, and takes half a second to inflate.
MAX_INFLATED_BYTES = 68_000_000


def check_condition(condition: bool, expectation: str) -> None:
    if not condition:
        raise AssertionError(f"Check failed: {expectation}")


def inflate_rows(png: bytes, dimension: int) -> tuple[int, NDArray[np.uint8]]:
    """Returns the bit depth and the top rows of a square PNG with unfiltered rows."""
    width, height, depth = struct.unpack_from(">IIB", png, 16)
    check_condition(width == height == dimension, f"the image is {dimension}x{dimension} pixels")
    idat_chunks = []
    offset = len(PNG_SIGNATURE)
    while offset < len(png):
        size, chunk_type = struct.unpack_from(">I4s", png, offset)
        if chunk_type == b"IDAT":
            idat_chunks.append(png[offset + 8 : offset + 8 + size])
        offset += size + 12
    row_bytes = (width * depth + 7) // 8 + 1
    row_count = min(height, MAX_INFLATED_BYTES // row_bytes)
    scanlines = zlib.decompressobj().decompress(b"".join(idat_chunks), row_count * row_bytes + 1)
    rows = np.frombuffer(scanlines, np.uint8, row_count * row_bytes).reshape(row_count, row_bytes)
    check_condition(not rows[:, 0].any(), "no row is filtered")
    return depth, rows[:, 1:]


def check_image(png: bytes, cells: NDArray[np.uint8]) -> None:
    """Compares the walls and the path in sampled rows, at one pixel per cell and per wall."""
    dimension = len(cells)
    depth, rows = inflate_rows(png, 2 * dimension + 1)
    for y in range(0, len(rows) // 2, max(dimension // SAMPLED_ROWS, 1)):
        bits = np.unpackbits(rows[2 * y : 2 * y + 2], axis=1).reshape(2, -1, depth)
        wall, path = bits[:, : 2 * dimension, -1], bits[:, : 2 * dimension, :-1].any(axis=2)
        for actual, mark in ((wall[0, 1::2], NORTH), (wall[1, ::2], WEST), (path[1, 1::2], PATH)):
            check_condition(
                np.array_equal(actual, cells[y] & mark != 0), f"row {y} matches the cells"
            )


def check_images(png_path: Path, cells_path: Path, dimension: int) -> None:
    """Checks a single image, or the image count of a stream and a sample of about 100."""
    cells = np.memmap(cells_path, np.uint8, "r").reshape(-1, dimension, dimension)
    if len(cells) == 1:
        check_image(png_path.read_bytes(), cells[0])
        return
    files = png_path.read_bytes().split(PNG_SIGNATURE)[1:]
    check_condition(len(files) == len(cells), "each maze has an image")
    for i in range(0, len(files), len(files) // 100 + 1):
        check_image(PNG_SIGNATURE + files[i], cells[i])
