"""Format version 1: stored files and maze seeds give the same bytes in every release."""

import hashlib

import pytest
from launch import BACKEND, find_public_data, read_output, require_elements


def compute_digest(pipeline):
    """Returns the first 16 hexadecimal digits of the SHA-256 of the pipeline's output."""
    return hashlib.sha256(read_output(f"{pipeline} ! fdsink")).hexdigest()[:16]


@require_elements("gdpdepay")
@pytest.mark.parametrize(
    ("file_name", "elements", "expected_digest"),
    [
        ("video-bzip2.gdp", "bwtdecompress", "22717b8ed8e5037b"),
        ("video-bzip2-base64.gdp", "base64dec ! bwtdecompress", "1653f7e16d2e00fc"),
        ("audio-bzip2.gdp", "bwtdecompress", "b65110919a7255dc"),
        ("maze.gdp", "mazerender ! text/plain", "92fa1e96f22c3dea"),
    ],
)
def test_recording_digest(file_name, elements, expected_digest):
    path = find_public_data(f"released/{file_name}")
    assert compute_digest(f"filesrc location={path} ! gdpdepay ! {elements}") == expected_digest


def test_maze_text_digest():
    path = find_public_data("released/maze.txt")
    assert compute_digest(f"filesrc location={path} ! mazeparse ! mazesolve") == "03ade7834516200e"


@pytest.mark.parametrize(
    ("algorithm", "expected_digest"),
    [
        ("kruskal", "67484e639547a9a1"),
        ("sidewinder", "bcc2af0827fe381f"),
        ("backtracker", "270f72ecf05bac7c"),
        ("wilson", "9aa761cf6800e48c"),
    ],
)
def test_maze_seed_digest(algorithm, expected_digest):
    # The sequential algorithms have no CUDA back end; `auto` runs them on the CPU.
    is_sequential = algorithm in ("backtracker", "wilson")
    backend = "auto" if is_sequential and BACKEND == "cuda" else BACKEND
    source = f"mazesrc width=70 height=67 seed=7 braid=0.25 algorithm={algorithm} backend={backend}"
    assert compute_digest(source) == expected_digest
