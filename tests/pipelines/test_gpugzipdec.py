"""gpugzipdec, with gzip and zlib as the oracles."""

import bz2
import gzip
import io
import lzma
import os
import random
import shutil
import struct
import subprocess
import zipfile
import zlib

import pytest
from launch import (
    build_command,
    cpu_only,
    cuda_only,
    find_public_data,
    large,
    read_output,
    read_simulator_counts,
    run_pipeline,
    simulator_only,
)

PIPELINE = "fdsrc ! gpugzipdec ! fdsink"
TEXT = b"".join(b"%d is %s. " % (n * n, b"ab" * (n % 9) + b"c" * (n % 7)) for n in range(30000))
MIXED = TEXT + random.Random(1).randbytes(150_000) + bytes(200_000) + TEXT[:100_000]
HELLO = gzip.compress(b"hello", mtime=0)
MIB = 1 << 20


def replace_bytes(data, offset, replacement):
    return data[:offset] + replacement + data[offset + len(replacement) :]


def make_zip_archive():
    with io.BytesIO() as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("hello", "hello")
        return file.getvalue()


def make_zero_member(mebibytes):
    """Each MiB is the same blocks, which end at a byte boundary."""
    compressor = zlib.compressobj(9, wbits=-zlib.MAX_WBITS)
    zeros = bytes(MIB)
    blocks = compressor.compress(zeros) + compressor.flush(zlib.Z_FULL_FLUSH)
    crc = 0
    for _ in range(mebibytes):
        crc = zlib.crc32(zeros, crc)
    trailer = struct.pack("<II", crc, mebibytes * MIB % 2**32)
    return HELLO[:10] + blocks * mebibytes + compressor.flush() + trailer


@pytest.mark.parametrize(
    "encoder",
    [
        *["gzip -1", "gzip -9 --rsyncable", "pigz -0", "pigz -1", "pigz -9 -i -b 32", "pigz -H"],
        *["igzip -0", "igzip -1", "igzip -3", "libdeflate-gzip -1", "libdeflate-gzip -12"],
        *["bgzip -l 0", "bgzip -l 1", "bgzip -l 9"],
    ],
)
def test_decodes_output_of_every_encoder(encoder, tmp_path):
    if not shutil.which(encoder.split()[0]):
        pytest.skip(f"{encoder.split()[0]} is not installed")
    path = tmp_path / "data.gz"
    path.write_bytes(subprocess.check_output([*encoder.split(), "-c"], input=MIXED))
    assert read_output(f"filesrc location={path} ! gpugzipdec ! fdsink") == MIXED


def test_public_files_match_gzip():
    files = b"".join(path.read_bytes() for path in sorted(find_public_data("gzip").iterdir()))
    assert read_output(PIPELINE, files) == subprocess.check_output(["gzip", "-dc"], input=files)


def test_stored_gzip_is_unpacked_one_layer_at_a_time():
    inner = gzip.compress(TEXT)
    outer = gzip.compress(inner, 0)
    assert read_output(PIPELINE, outer) == inner
    assert read_output("fdsrc ! gpugzipdec ! gpugzipdec ! fdsink", outer) == TEXT


def test_more_members_than_one_flush_takes():
    members = gzip.compress(b"") * 20_000 + HELLO * 20_000
    assert read_output(PIPELINE, members) == b"hello" * 20_000


def test_zero_padding_is_ignored_without_a_warning():
    result = run_pipeline(PIPELINE, HELLO * 2 + bytes(300_000))
    assert (result.returncode, result.stdout, result.stderr) == (0, b"hellohello", b"")


ERROR_CASES = {
    "empty": (b"", b"", "The input is empty"),
    "text": (b"hello, world", b"", "not gzip data: expected the bytes 1f 8b at byte offset 0"),
    "zip": (make_zip_archive(), b"", "that of a zip archive"),
    "xz": (lzma.compress(b"hello"), b"", "that of xz data"),
    "zstd": (bytes.fromhex("28b52ffd2005290000") + b"hello", b"", "that of zstd data"),
    "bzip2": (bz2.compress(b"hello"), b"", "that of bzip2 data"),
    "method": (replace_bytes(HELLO, 2, b"\7"), b"", "the compression method is 7"),
    "flags": (HELLO + replace_bytes(HELLO, 3, b"\x20"), b"hello", "header at byte offset 25"),
    "block type": (replace_bytes(HELLO, 10, b"\7"), b"", "1 at byte offset 10: invalid block type"),
    "CRC": (replace_bytes(HELLO, 17, b"\0") + HELLO, b"hello", "member 1: CRC mismatch"),
    "size": (HELLO + replace_bytes(HELLO, 21, b"\6"), b"hellohello", "member 2: size mismatch"),
    "truncated header": (HELLO + b"\x1f", b"hello", "in a gzip header at byte offset 26"),
    "truncated data": (HELLO[:14], b"hel", "in member 1 at byte offset 14"),
    "truncated trailer": (HELLO[:-1], b"hello", "trailer of member 1 at byte offset 24"),
    "garbage": (HELLO + b"x", b"hello", "last gzip member, from byte offset 25"),
    "member after zeros": (HELLO + bytes(5) + HELLO, b"hello", "from byte offset 25"),
}


@pytest.mark.parametrize("name", ERROR_CASES)
def test_error_follows_the_decoded_output(name):
    compressed, expected_output, message = ERROR_CASES[name]
    result = run_pipeline(PIPELINE, compressed)
    assert result.returncode in (1, 255)
    assert message in result.stderr.decode()
    assert result.stdout == expected_output


def test_truncated_file_gives_all_that_zlib_decodes():
    truncated = gzip.compress(MIXED)[:-150_001]
    result = run_pipeline(PIPELINE, truncated)
    assert f"at byte offset {len(truncated)}" in result.stderr.decode()
    assert result.stdout == zlib.decompressobj(wbits=31).decompress(truncated)


def test_output_is_not_held_back_on_an_open_pipe():
    compressor = zlib.compressobj(wbits=31)
    command = build_command(PIPELINE)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for line in (TEXT[:5000], b"second", b"third"):
            process.stdin.write(compressor.compress(line) + compressor.flush(zlib.Z_SYNC_FLUSH))
            process.stdin.flush()
            assert process.stdout.read(len(line)) == line
        assert process.communicate(compressor.flush(), timeout=60) == (b"", None)
    assert process.returncode == 0


def measure_output_and_memory(path, properties=""):
    """The output's size in bytes, and the peak resident memory in MiB."""
    pipeline = f"filesrc location={path} ! gpugzipdec {properties} ! fdsink"
    report = path.with_suffix(".time")
    command = ["time", "-f", "%M", "-o", report, *build_command(pipeline)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        size = int(subprocess.check_output(["wc", "-c"], stdin=process.stdout))
    assert process.returncode == 0
    return size, int(report.read_text()) // 1024


@cpu_only
@pytest.mark.parametrize("mebibytes", [700, pytest.param(5000, marks=large)])
def test_host_memory_is_bounded_at_maximum_expansion(mebibytes, tmp_path):
    path = tmp_path / "zeros.gz"
    path.write_bytes(make_zero_member(mebibytes))
    size, peak_mib = measure_output_and_memory(path)
    assert size == mebibytes * MIB
    assert peak_mib < 400


@simulator_only
def test_device_memory_is_bounded_at_maximum_expansion(tmp_path):
    statistics = tmp_path / "statistics"
    pipeline = "fdsrc ! gpugzipdec device-memory=16 ! fdsink"
    output = read_output(pipeline, make_zero_member(20), CUDASIM_STATS=str(statistics))
    assert output == bytes(20 * MIB)
    assert read_simulator_counts(statistics)["peak_device_bytes"] <= 16 * MIB


@cuda_only
@pytest.mark.skipif(
    "CUDASIM" in os.environ or not shutil.which("compute-sanitizer"),
    reason="needs a GPU and compute-sanitizer",
)
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_corrupt_input_passes_compute_sanitizer(tool, tmp_path):
    compressed = bytearray(gzip.compress(MIXED))
    for offset in random.Random(2).sample(range(len(compressed) // 8, len(compressed)), 40):
        compressed[offset] ^= 0x55
    (tmp_path / "corrupt.gz").write_bytes(compressed)
    pipeline = f"filesrc location={tmp_path}/corrupt.gz ! gpugzipdec ! fakesink"
    result = subprocess.run(
        ["compute-sanitizer", "--tool", tool, "--error-exitcode", "99", *build_command(pipeline)],
        env=os.environ | {"GPF_DEBUG_MEMORY": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode != 99, result.stdout
    assert "Corrupt member 1" in result.stderr
