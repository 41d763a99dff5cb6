"""The elements under backend=auto continue on the CPU when a device allocation fails."""

import base64
import bz2
import gzip
import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from launch import build_command, read_output, read_simulator_counts, simulator_only

pytestmark = simulator_only

# Long runs keep the simulated work small.
GENERATOR = random.Random(1)
DATA = b"".join(GENERATOR.randbytes(8) + bytes(1500) for _ in range(1200))
# Each block expands to several output buffers.
BLOCKS = [bytes([value]) + b"ac" * 400_000 for value in b"bcbbcb"]
SAMPLED_ALLOCATION_COUNT = 12


def run_with_failed_allocation(pipeline, allocation_number, directory, stdin=b""):
    """Returns the finished process, its output file and the simulator's statistics."""
    output_path = directory / f"output{allocation_number}"
    statistics_path = directory / f"statistics{allocation_number}"
    arguments = build_command(f"{pipeline} ! filesink location={output_path}")
    arguments[arguments.index("-q")] = "-m"
    environment = {
        "GPF_BACKEND": "auto",
        "GPF_BREAK_EVEN_SCALE": "0",
        "CUDASIM_FAIL_ALLOC": str(allocation_number),
        "CUDASIM_STATS": str(statistics_path),
    }
    process = subprocess.run(
        arguments,
        input=stdin,
        env=os.environ | environment,
        capture_output=True,
        timeout=300,
    )
    return process, output_path.read_bytes(), read_simulator_counts(statistics_path)


def run_with_sampled_failures(pipeline, directory, stdin=b""):
    """Fails the first allocations and a seeded sample of the others, one in each run."""
    process, _, statistics = run_with_failed_allocation(pipeline, 0, directory, stdin)
    assert process.returncode == 0 and statistics["launches"] > 0, process.stderr
    numbers = range(3, statistics["allocations"] + 1)
    sample = random.Random(2).sample(numbers, min(len(numbers), SAMPLED_ALLOCATION_COUNT))
    with ThreadPoolExecutor(2) as pool:
        return list(
            pool.map(
                lambda number: run_with_failed_allocation(pipeline, number, directory, stdin),
                [1, 2, *sample],
            )
        )


def assert_recovery(results, decode, expected):
    for process, output, statistics in results:
        assert process.returncode == 0, process.stderr.decode()
        assert decode(output) == expected
        assert process.stdout.count(b"(info)") <= 1
        assert statistics["live_allocations"] == 0
    # A pool that frees its idle blocks and allocates again recovers without the CPU.
    assert any(b"(info)" in process.stdout for process, _, _ in results)


def decompress_single_stream(data):
    decompressor = bz2.BZ2Decompressor()
    content = decompressor.decompress(data)
    assert decompressor.eof and not decompressor.unused_data
    return content


@pytest.mark.parametrize("source", ["filesrc location={path}", "fdsrc blocksize=65536"])
def test_compression_continues_in_one_stream(tmp_path, source):
    (tmp_path / "input").write_bytes(DATA)
    pipeline = f"{source.format(path=tmp_path / 'input')} ! bwtcompress device-memory=64"
    results = run_with_sampled_failures(f"{pipeline} block-size=1", tmp_path, DATA)
    assert_recovery(results, decompress_single_stream, DATA)


def test_decompression_neither_repeats_nor_drops_output(tmp_path):
    (tmp_path / "input").write_bytes(b"".join(map(bz2.compress, BLOCKS * 2)))
    pipeline = f"filesrc location={tmp_path}/input ! bwtdecompress device-memory=64"
    assert_recovery(run_with_sampled_failures(pipeline, tmp_path), bytes, b"".join(BLOCKS * 2))


def test_frames_keep_their_boundaries(tmp_path):
    frame_size = len(DATA) // 3
    (tmp_path / "input").write_bytes(DATA)
    pipeline = (
        f"filesrc location={tmp_path}/input blocksize={frame_size} ! "
        "bwtcompress framing=frame block-size=1 device-memory=64 ! "
        "base64enc backend=cpu final-newline=true"
    )
    assert_recovery(
        run_with_sampled_failures(pipeline, tmp_path),
        lambda text: [decompress_single_stream(base64.b64decode(line)) for line in text.split()],
        [DATA[offset : offset + frame_size] for offset in range(0, len(DATA), frame_size)],
    )


def test_chain_continues_with_input_in_device_memory(tmp_path):
    (tmp_path / "input").write_bytes(DATA)
    pipeline = (
        f"filesrc location={tmp_path}/input ! bwtcompress block-size=1 device-memory=64 ! "
        "base64enc line-length=76 ! base64dec"
    )
    assert_recovery(run_with_sampled_failures(pipeline, tmp_path), decompress_single_stream, DATA)


def test_gzip_compression_continues(tmp_path):
    results = run_with_sampled_failures("fdsrc ! gpugzipenc device-memory=64", tmp_path, DATA)
    assert_recovery(results, gzip.decompress, DATA)


def test_gzip_decompression_continues(tmp_path):
    (tmp_path / "input").write_bytes(gzip.compress(DATA) * 3)
    pipeline = f"filesrc location={tmp_path}/input ! gpugzipdec device-memory=64"
    assert_recovery(run_with_sampled_failures(pipeline, tmp_path), bytes, DATA * 3)


def test_png_encoding_and_decoding_continue(tmp_path):
    source = "videotestsrc num-buffers=4 pattern=ball ! video/x-raw,format=RGB,width=64,height=48"
    results = run_with_sampled_failures(f"{source} ! gpupngenc backend=cpu ! gpupngdec", tmp_path)
    assert_recovery(results, bytes, read_output(f"{source} ! fdsink"))
    pipeline = f"{source} ! gpupngenc ! gpupngdec backend=cpu"
    assert_recovery(
        run_with_sampled_failures(pipeline, tmp_path), bytes, read_output(f"{source} ! fdsink")
    )
