"""bwtcompress in pipelines, with bzip2, lbzip2 and Python's bz2 as oracles."""

import base64
import bz2
import random
import shutil
import subprocess

import pytest
from launch import (
    LARGE,
    build_command,
    cuda_only,
    find_public_data,
    large,
    read_error,
    read_output,
    read_simulator_counts,
    simulator_only,
)


def generate_text(size):
    rng = random.Random(size)
    words = [rng.randbytes(rng.randrange(1, 5)).hex().encode() for _ in range(3000)]
    text = b" ".join(rng.choices(words, [1 / n for n in range(1, 3001)], k=size // 3))
    return text[:size]


def decompress_single_stream(compressed):
    decoder = bz2.BZ2Decompressor()
    data = decoder.decompress(compressed)
    assert decoder.eof and not decoder.unused_data
    return data


@pytest.fixture
def compress(tmp_path):
    def run(data, pipeline_suffix="", **env):
        (tmp_path / "in").write_bytes(data)
        return read_output(
            f"filesrc location={tmp_path}/in ! bwtcompress {pipeline_suffix} ! fdsink", **env
        )

    return run


@pytest.mark.parametrize("level", range(1, 10))
def test_every_block_size_fills_a_block(compress, level):
    data = generate_text(level * 100_000 + 5000)
    compressed = compress(data, f"block-size={level}")
    assert compressed[:4] == b"BZh%d" % level
    assert decompress_single_stream(compressed) == data
    assert len(compressed) <= len(bz2.compress(data, level))


@pytest.mark.parametrize("level", [0, 10, -1])
def test_invalid_block_size_is_rejected(level):
    message = read_error(f"fdsrc ! bwtcompress block-size={level} ! fakesink", b"x")
    assert "block-size" in message


@pytest.mark.parametrize("decoder", ["bzip2", "lbzip2"])
def test_standard_tools_decode_the_output(compress, decoder):
    if not shutil.which(decoder):
        pytest.skip(f"{decoder} is not installed")
    mixed = (
        generate_text(150_000)
        + bytes(6_000_000)
        + random.Random(1).randbytes(120_000)
        + b"ab" * 9000
    )
    for data in [b"", b"x", mixed]:
        compressed = compress(data, "block-size=1")
        assert subprocess.check_output([decoder, "-dc"], input=compressed) == data


def test_pipe_and_file_give_identical_output(compress):
    data = generate_text(450_000)
    assert read_output("fdsrc ! bwtcompress block-size=1 ! fdsink", data) == compress(
        data, "block-size=1"
    )


@pytest.mark.parametrize("name", ["dickens", "mr", "nci", "ooffice", "osdb", "reymont", "xml"])
def test_silesia_is_no_larger_than_with_bzip2(compress, name):
    with bz2.open(find_public_data(f"silesia/{name}.bz2")) as file:
        data = file.read(-1 if LARGE else 890_000)
    compressed = compress(data)
    assert decompress_single_stream(compressed) == data
    assert len(compressed) <= len(bz2.compress(data))


@cuda_only
def test_every_backend_writes_the_same_bytes():
    """`auto` starts the GPU while the CPU works, and moves there at an arbitrary offset."""
    data = generate_text(150_000) + bytes(8_000_000) + generate_text(250_000)
    pipeline = "fdsrc ! bwtcompress block-size=1 backend={} ! fdsink"
    compressed = read_output(pipeline.format("cpu"), data)
    assert decompress_single_stream(compressed) == data
    for backend in ["cuda", "auto", "auto threads=1"]:
        assert (
            read_output(pipeline.format(backend), data, GPF_BREAK_EVEN_SCALE="0.001") == compressed
        )


@simulator_only
def test_compressed_bytes_stay_on_the_gpu_for_base64enc(compress, tmp_path):
    data = random.Random(2).randbytes(300_000)
    text = compress(data, "! base64enc", CUDASIM_STATS=str(tmp_path / "stats"))
    assert decompress_single_stream(base64.b64decode(text)) == data
    counts = read_simulator_counts(tmp_path / "stats")
    assert counts["device_to_host_bytes"] < len(text) + 10_000
    assert counts["host_to_device_bytes"] < len(data) + 10_000


@simulator_only
def test_device_memory_limit_is_respected(compress, tmp_path):
    """Runs of four bytes grow by 25% in run-length encoding, the worst case for memory."""
    rng = random.Random(3)
    data = b"".join(bytes([n % 2 * 100 + rng.randrange(100)]) * 4 for n in range(500_000))
    compressed = compress(
        data, "block-size=1 device-memory=32", CUDASIM_STATS=str(tmp_path / "stats")
    )
    assert decompress_single_stream(compressed) == data
    assert read_simulator_counts(tmp_path / "stats")["peak_device_bytes"] <= 32 << 20


@large
def test_more_than_4_gib_of_mostly_zeros(tmp_path):
    path = tmp_path / "sparse"
    with path.open("wb") as file:
        for offset in [0, (1 << 31) - 1000, (1 << 32) - 1000, (1 << 32) + (1 << 28)]:
            file.seek(offset)
            file.write(generate_text(2_000_000 + offset % 7))
    compressor = build_command(f"filesrc location={path} ! bwtcompress ! fdsink")
    decoder = shutil.which("lbzip2") or "bzip2"
    script = f'"$@" | {decoder} -dc | cmp - {path}'
    subprocess.run(["bash", "-o", "pipefail", "-c", script, "bash", *compressor], check=True)
