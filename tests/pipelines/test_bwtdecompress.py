"""bwtdecompress, with bzip2 as the oracle."""

import bz2
import ctypes
import itertools
import os
import random
import shutil
import subprocess

import pytest
from bzip2_writer import BLOCK_MAGIC, encode_block, encode_block_data, encode_stream, expand_runs
from launch import (
    build_command,
    cpu_only,
    cuda_only,
    find_public_data,
    large,
    read_output,
    read_simulator_counts,
    require_elements,
    run_pipeline,
    simulator_only,
)

PIPELINE = "fdsrc ! bwtdecompress ! fdsink"
TEXT = b"".join(b"%d is %s. " % (n * n, b"ab" * (n % 9) + b"c" * (n % 7)) for n in range(14000))
HELLO_BLOCK = encode_block_data(b"hello")


def run_bzip2(compressed):
    return subprocess.run(["bzip2", "-dc"], input=compressed, capture_output=True)


def generate_noise(size, values=256):
    return bytes(random.Random(size).choices(range(values), k=size))


def assert_error(compressed, expected_output, message):
    result = run_pipeline(PIPELINE, compressed)
    assert result.returncode in (1, 255)
    assert message in result.stderr.decode()
    assert result.stdout == expected_output


@pytest.mark.parametrize(
    "encoder", ["bzip2 -1", "bzip2 -9", "lbzip2 -1", "pbzip2 -b1", "7zz a x -tbzip2 -mx=7 -si -so"]
)
def test_decodes_output_of_every_encoder(encoder, tmp_path):
    if not shutil.which(encoder.split()[0]):
        pytest.skip(f"{encoder.split()[0]} is not installed")
    path = tmp_path / "text.bz2"
    path.write_bytes(subprocess.check_output(encoder.split(), input=TEXT, cwd=tmp_path))
    assert read_output(f"filesrc location={path} ! bwtdecompress ! fdsink") == TEXT


def test_public_files_match_bzip2():
    files = {path.stem: path.read_bytes() for path in find_public_data("bzip2").glob("*.bz2")}
    trash = files.pop("lbzip2-trash")
    assert_error(trash, run_bzip2(trash).stdout, "Its data would be lost")
    for name, verified in (("go-missing-count", b""), ("lbzip2-crc1", b"TEST\n")):
        assert run_bzip2(files[name]).returncode != 0
        assert_error(files.pop(name), verified, "CRC mismatch")
    valid_files = sorted(files.values())
    assert read_output(PIPELINE, b"".join(valid_files)) == b"".join(
        run_bzip2(file).stdout for file in valid_files
    )


def encode_randomised_block():
    """Long enough to wrap around the table of flip distances, which libbz2 exports."""
    distances = (ctypes.c_int * 512).in_dll(ctypes.CDLL("libbz2.so.1"), "BZ2_rNums")
    text = bytearray(b"ab" * 150_000)
    for end in itertools.takewhile(
        len(text).__gt__, itertools.accumulate(itertools.cycle(distances))
    ):
        text[end - 2] ^= 1
    return encode_block(b"b" * 150_000 + b"a" * 150_000, 0, randomised="1", data=expand_runs(text))


EDGE_CASES = {
    "false magic": lambda: bz2.compress(bytes.fromhex("020307090f111314171a1d1e21232627292b2c2f")),
    "empty streams": lambda: (
        encode_stream() + encode_stream(HELLO_BLOCK, level=1) + encode_stream() * 2
    ),
    "32767 selectors": lambda: encode_stream(encode_block_data(b"hello", surplus_selectors=32766)),
    "longest codes": lambda: encode_stream(
        encode_block(generate_noise(9000, 20), 7, tables=[[20] * 22] * 6)
    ),
    "all lengths": lambda: encode_stream(
        encode_block(
            generate_noise(9000, 19),
            7,
            tables=[[*range(1, 21), 20], [20, *range(20, 0, -1)], [5] * 21],
        )
    ),
    "oversubscribed code": lambda: encode_stream(
        encode_block(b"a" * 7 + b"b", 1, tables=[[2, 3, 2, 1], [1] * 4])
    ),
    "padded lengths": lambda: encode_stream(encode_block_data(b"hello", padding=5000)),
    "counts of 0 and 255": lambda: encode_stream(
        encode_block_data(b"aaaa\0aaaa\xffa" + b"\xff" * 103)
    ),
    "counts that equal their run": lambda: encode_stream(encode_block(b"\5" * 40_002, 9)),
    "many cycles": lambda: encode_stream(
        *(encode_block(generate_noise(20_000 + i, 3), i) for i in range(4))
    ),
    "periodic": lambda: (
        bz2.compress(generate_noise(64) * 512) + bz2.compress(generate_noise(1000) * 64)
    ),
    "full block": lambda: encode_stream(encode_block(b"b" * 50_000 + b"a" * 50_000, 0), level=1),
    "randomised": lambda: encode_stream(encode_randomised_block()),
}


@cpu_only
@pytest.mark.parametrize("name", EDGE_CASES)
def test_format_edge_case(name):
    compressed = EDGE_CASES[name]()
    expected = run_bzip2(compressed)
    assert expected.returncode == 0
    assert read_output(PIPELINE, compressed) == expected.stdout


@cuda_only
def test_all_edge_cases_in_one_run():
    compressed = b"".join(make() for make in EDGE_CASES.values())
    assert read_output(PIPELINE, compressed) == run_bzip2(compressed).stdout


CORRUPT_BLOCKS = {
    "CRC": encode_block_data(b"world", crc="0" * 32),
    "CRC mismatch": encode_block_data(b"missing count: aaaa"),
    "the bitmap of byte values is empty": encode_block_data(b"world", values="0" * 16),
    "the Huffman table count is outside 2 to 6": encode_block_data(b"world", table_count="111"),
    "a selector exceeds": encode_block_data(b"world", selectors="110"),
    "a code length is outside": encode_block_data(b"world", tables=[[9] * 7, [21] * 7]),
    "invalid Huffman code": encode_block_data(b"world", symbols="1" * 30),
    "no end-of-block symbol": encode_block(generate_noise(60), 0, surplus_selectors=-1),
    "no end-of-block symbol within": encode_block_data(b"world", surplus_selectors=-1),
    "the length exceeds": encode_block(b"b" * 50_001 + b"a" * 50_000, 0),
    "the length exceeds the stream's": encode_block_data(
        b"a", symbols=f"{1:09b}" * 1000 + f"{2:09b}", surplus_selectors=20
    ),
    "the length exceeds the stream's block size, or the origin pointer": encode_block_data(
        b"world", origin_bits=f"{5:024b}"
    ),
}


@pytest.mark.parametrize("cause", CORRUPT_BLOCKS)
def test_corrupt_block_is_reported_after_valid_blocks(cause):
    compressed = encode_stream(HELLO_BLOCK, CORRUPT_BLOCKS[cause], HELLO_BLOCK, level=1)
    assert run_bzip2(compressed).returncode != 0
    assert_error(
        compressed, b"hello", f"Corrupt block 2 at byte offset {4 + len(HELLO_BLOCK) // 8}: {cause}"
    )


VALID_STREAM = encode_stream(HELLO_BLOCK)


@cpu_only
@pytest.mark.parametrize(
    ("compressed", "expected_output", "message"),
    [
        (b"", b"", "The input is empty"),
        (b"\x1f\x8b\x08\x00 gzip", b"", "not bzip2 data"),
        (b"BZh0" + VALID_STREAM[4:], b"", "not bzip2 data"),
        (
            VALID_STREAM + VALID_STREAM[:20],
            b"hello",
            f"end of stream in block 2 at byte offset {len(VALID_STREAM) + 20}.",
        ),
        (
            VALID_STREAM[:-2],
            b"hello",
            f"end of stream after block 1 at byte offset {len(VALID_STREAM) - 2}.",
        ),
        (VALID_STREAM + b"BZ", b"hello", "Truncated input"),
        (VALID_STREAM[:-2] + b"\0\0", b"hello", "combined CRC mismatch after block 1"),
        (
            encode_stream(HELLO_BLOCK, "1" + HELLO_BLOCK[1:]),
            b"hello",
            "expected the magic of block 2",
        ),
        (
            VALID_STREAM + b"\0" * 99 + VALID_STREAM,
            b"hello",
            f"block 2 at byte offset {len(VALID_STREAM) + 103}.",
        ),
        (VALID_STREAM + int(f"1{BLOCK_MAGIC}000", 2).to_bytes(7, "big"), b"hello", "would be lost"),
    ],
    ids=range(10),
)
def test_corrupt_framing_is_an_error(compressed, expected_output, message):
    assert_error(compressed, expected_output, message)


def test_oversized_block_is_rejected():
    assert_error(
        encode_stream(HELLO_BLOCK, encode_block_data(b"a", padding=3_300_000)),
        b"hello",
        "size limit of 3 MiB",
    )


@pytest.mark.parametrize(("trailer", "warns"), [(b"", False), (b"\0", False), (b"\n", True)])
def test_nonzero_trailing_bytes_cause_a_warning(trailer, warns):
    arguments = [word for word in build_command(PIPELINE) if word != "-q"]
    result = subprocess.run(
        arguments, input=VALID_STREAM + b"\0" * 300_000 + trailer, capture_output=True
    )
    assert result.returncode == 0
    assert (b"Ignored 300001 bytes after the last stream" in result.stdout + result.stderr) == warns


def test_output_is_typefound_for_decodebin():
    source = "videotestsrc num-buffers=1 ! video/x-raw,format=RGB,width=32,height=16"
    compressed = bz2.compress(read_output(f"{source} ! pngenc ! fdsink"))
    assert read_output("fdsrc ! bwtdecompress ! decodebin ! fdsink", compressed) == read_output(
        f"{source} ! fdsink"
    )


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(
            "audiotestsrc num-buffers=150 wave=saw ! audio/x-raw,format=S16LE ! wavenc",
            marks=require_elements("wavenc", "wavparse"),
            id="wav",
        ),
        pytest.param(
            "videotestsrc num-buffers=5 ! video/x-raw,format=I420,width=160,height=120 ! y4menc",
            marks=require_elements("y4menc", "y4mdec"),
            id="y4m",
        ),
    ],
)
def test_decodebin_plays_compressed_media_file(source, tmp_path):
    media, compressed = tmp_path / "media", tmp_path / "media.bz2"
    read_output(f"{source} ! filesink location={media}")
    compressed.write_bytes(bz2.compress(media.read_bytes(), 1))
    expected = read_output(source.rpartition("!")[0] + "! fdsink")
    assert len(expected) > 100_000
    assert read_output(f"filesrc location={compressed} ! decodebin ! fdsink") == expected
    assert read_output("fdsrc ! decodebin ! fdsink", compressed.read_bytes()) == expected


def run_in_simulator(tmp_path, compressed, options=""):
    path, stats = tmp_path / "in.bz2", tmp_path / "stats"
    path.write_bytes(compressed)
    pipeline = f"filesrc location={path} ! bwtdecompress {options} ! fdsink"
    return run_pipeline(pipeline, CUDASIM_STATS=str(stats)).stdout, read_simulator_counts(stats)


@simulator_only
def test_false_magics_take_linear_time(tmp_path):
    # Every bit pattern is a code of this table, and no candidate contains the end-of-block code.
    tables = [[1, 1, 20]] * 2
    false_candidate = encode_block_data(b"a", tables=tables, surplus_selectors=999, symbols="")
    instruction_counts = [
        run_in_simulator(tmp_path, encode_stream(*[false_candidate] * n))[1]["warp_instructions"]
        for n in (30, 300)
    ]
    assert instruction_counts[1] < 12 * instruction_counts[0]


@simulator_only
def test_small_streams_share_launches(tmp_path):
    output, counts = run_in_simulator(tmp_path, encode_stream(HELLO_BLOCK, level=1) * 100)
    assert output == b"hello" * 100
    assert counts["launches"] < 20


@simulator_only
def test_device_memory_limit_is_respected(tmp_path):
    output, counts = run_in_simulator(
        tmp_path, bz2.compress(b"\0" * 2_000_000) * 60, "device-memory=64"
    )
    assert output == b"\0" * 120_000_000
    assert counts["peak_device_bytes"] <= 64 << 20


@cuda_only
def test_many_blocks_with_low_device_memory():
    compressed = bz2.compress(generate_noise(100_000), 1) * 12
    assert (
        read_output("fdsrc ! bwtdecompress device-memory=8 ! fdsink", compressed)
        == generate_noise(100_000) * 12
    )


@cpu_only
def test_batches_may_shrink_and_grow_within_a_file(tmp_path):
    small, big = (encode_block_data(b"%d" % n, surplus_selectors=n) for n in (16000, 32000))
    path = tmp_path / "in.bz2"
    path.write_bytes(encode_stream(small) * 3000 + encode_stream(big, level=1) * 1500)
    output = read_output(f"filesrc location={path} ! bwtdecompress threads=4 ! fdsink")
    assert output == b"16000" * 3000 + b"32000" * 1500


@large
@pytest.mark.parametrize(
    ("options", "max_bytes"),
    [("threads=16 backend=cpu", 400 << 20), ("threads=256", 10**9), ("device-memory=256", 10**9)],
)
def test_decompression_bomb_uses_bounded_memory(options, max_bytes, tmp_path):
    """Empty streams spread it over batches, and malloc gets the arenas of a 256-core machine."""
    bomb = bz2.compress(bytes(45_000_000)) * 20 + bz2.compress(bytes(3_000_000)) * 100
    path = tmp_path / "bomb.bz2"
    path.write_bytes((bomb + encode_stream() * 1_200_000) * 4)
    pipeline = f"filesrc location={path} ! bwtdecompress {options} ! fdsink"
    env = os.environ | {"MALLOC_ARENA_MAX": "2048"}
    process = subprocess.Popen(build_command(pipeline), stdout=subprocess.PIPE, env=env)
    size = int(subprocess.check_output(["wc", "-c"], stdin=process.stdout))
    _, status, usage = os.wait4(process.pid, 0)
    assert (status, size) == (0, 4_800_000_000)
    assert "CUDASIM" in os.environ or usage.ru_maxrss * 1024 < max_bytes
