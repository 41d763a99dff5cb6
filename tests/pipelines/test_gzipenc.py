"""gpugzipenc in pipelines, with gzip, pigz, zlib, bgzip, tabix and samtools as oracles."""

import base64
import bz2
import gzip
import random
import shutil
import subprocess
import zlib

import pytest
from launch import (
    LARGE,
    build_command,
    cpu_only,
    find_public_data,
    large,
    read_error,
    read_output,
    read_simulator_counts,
    run_pipeline,
    simulator_only,
)

BGZF_END_MARKER = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def require_programs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"{', '.join(missing)} is not installed")


def generate_intervals(line_count):
    """A sorted BED file."""
    rng = random.Random(line_count)
    return "".join(
        f"chr1\t{100 * n}\t{100 * n + 50}\tg{int(rng.paretovariate(0.5))}\t{rng.randrange(999)}\n"
        for n in range(line_count)
    ).encode()


def decompress_single_member(compressed):
    decoder = zlib.decompressobj(16 + zlib.MAX_WBITS)
    data = decoder.decompress(compressed)
    assert decoder.eof and not decoder.unused_data
    return data


def read_silesia(name, size):
    with bz2.open(find_public_data(f"silesia/{name}.bz2")) as file:
        return file.read(-1 if LARGE else size)


@pytest.fixture
def compress(tmp_path):
    def run(data, pipeline_suffix="", **env):
        (tmp_path / "in").write_bytes(data)
        return read_output(
            f"filesrc location={tmp_path}/in ! gpugzipenc {pipeline_suffix} ! fdsink", **env
        )

    return run


@require_programs("gzip", "pigz")
@pytest.mark.parametrize("output_format", ["gzip", "bgzf"])
def test_standard_tools_decode_the_output(compress, output_format):
    mixed = generate_intervals(5000) + bytes(100_000) + random.Random(1).randbytes(80_000)
    for data in [b"", b"x", mixed]:
        compressed = compress(data, f"format={output_format}")
        assert gzip.decompress(compressed) == data
        for decoder in ["gzip", "pigz"]:
            assert subprocess.check_output([decoder, "-dc"], input=compressed) == data


@pytest.mark.parametrize(("level", "extra_flags"), [(1, 4), (6, 0), (9, 2)])
def test_header_has_no_name_or_time(compress, level, extra_flags):
    header = compress(b"x", f"compression-level={level}")[:10]
    assert header == bytes([0x1F, 0x8B, 8, 0, 0, 0, 0, 0, extra_flags, 3])


@pytest.mark.parametrize("level", [0, 10, -1])
def test_invalid_level_is_rejected(level):
    message = read_error(f"fdsrc ! gpugzipenc compression-level={level} ! fakesink", b"x")
    assert "compression-level" in message


def test_output_is_independent_of_source_threads_and_backend(compress):
    data = generate_intervals(20_000)
    compressed = compress(data)
    assert decompress_single_member(compressed) == data
    assert compressed == read_output("fdsrc ! gpugzipenc ! fdsink", data)
    assert compressed == compress(data, "backend=cpu threads=1")


@cpu_only
@pytest.mark.parametrize("name", ["dickens", "nci", "ooffice", "xml"])
def test_each_level_is_smaller_than_the_previous_one(compress, name):
    data = read_silesia(name, 800_000)
    sizes = [len(compress(data, f"compression-level={level}")) for level in range(1, 10)]
    assert sizes == sorted(sizes, reverse=True) and sizes[-1] < sizes[5] < sizes[0]


@cpu_only
@require_programs("gzip")
@pytest.mark.parametrize("name", ["dickens", "mr", "nci", "ooffice", "osdb", "reymont", "xml"])
def test_silesia_is_within_one_percent_of_gzip(compress, name):
    data = read_silesia(name, 1_700_000)
    compressed = compress(data)
    assert decompress_single_member(compressed) == data
    assert len(compressed) <= 1.01 * len(subprocess.check_output(["gzip", "-6"], input=data))


def test_bgzf_of_empty_input_is_the_end_marker(compress):
    assert compress(b"", "format=bgzf") == BGZF_END_MARKER


@require_programs("bgzip", "tabix")
def test_tabix_indexes_and_queries_bgzf(compress, tmp_path):
    data = generate_intervals(10_000)
    path = tmp_path / "intervals.bed.gz"
    path.write_bytes(compress(data, "format=bgzf"))
    assert path.read_bytes().endswith(BGZF_END_MARKER)
    assert subprocess.run(["bgzip", "-t", path], check=True, capture_output=True).stderr == b""
    subprocess.run(["tabix", "-p", "bed", path], check=True)
    lines = subprocess.check_output(["tabix", path, "chr1:700001-700250"]).splitlines()
    assert lines == data.splitlines()[7000:7003]


@require_programs("samtools")
def test_samtools_reads_a_recompressed_bam(compress, tmp_path):
    rng = random.Random(2)
    records = "".join(
        f"{n}\t0\tchr1\t{100 * n + 1}\t60\t50M\t*\t0\t0\t{''.join(rng.choices('ACGT', k=50))}\t*\n"
        for n in range(2000)
    ).encode()
    bam = subprocess.check_output(
        ["samtools", "view", "-b"], input=b"@SQ\tSN:chr1\tLN:300000\n" + records
    )
    path = tmp_path / "reads.bam"
    path.write_bytes(compress(gzip.decompress(bam), "format=bgzf"))
    subprocess.run(["samtools", "quickcheck", path], check=True)
    subprocess.run(["samtools", "index", path], check=True)
    lines = subprocess.check_output(["samtools", "view", path, "chr1:150001-150250"]).splitlines()
    assert lines == records.splitlines()[1500:1503]


def test_each_frame_is_one_member(tmp_path):
    data = generate_intervals(1000)
    (tmp_path / "in").write_bytes(data)
    text = read_output(
        f"filesrc location={tmp_path}/in blocksize=5000 ! gpugzipenc framing=frame ! "
        "base64enc final-newline=true ! fdsink"
    )
    assert [decompress_single_member(base64.b64decode(line)) for line in text.split()] == [
        data[offset : offset + 5000] for offset in range(0, len(data), 5000)
    ]


def test_flush_interval_ends_a_member_while_the_input_is_open():
    command = build_command("fdsrc ! gpugzipenc flush-interval=100000000 ! fdsink")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"first line\n")
        process.stdin.flush()
        assert decompress_single_member(process.stdout.read1()) == b"first line\n"
        remainder, _ = process.communicate(b"second line\n")
    assert gzip.decompress(remainder) == b"second line\n"


@simulator_only
def test_compressed_bytes_stay_on_the_gpu_for_base64enc(compress, tmp_path):
    data = random.Random(2).randbytes(300_000)
    text = compress(data, "! base64enc", CUDASIM_STATS=str(tmp_path / "stats"))
    assert decompress_single_member(base64.b64decode(text)) == data
    counts = read_simulator_counts(tmp_path / "stats")
    assert counts["device_to_host_bytes"] < len(text) + 10_000
    assert counts["host_to_device_bytes"] < len(data) + 10_000


@simulator_only
def test_device_memory_limit_is_respected(compress, tmp_path):
    data = random.Random(3).randbytes(3_000_000)
    compressed = compress(data, "device-memory=32", CUDASIM_STATS=str(tmp_path / "stats"))
    assert decompress_single_member(compressed) == data
    assert read_simulator_counts(tmp_path / "stats")["peak_device_bytes"] <= 32 << 20


@simulator_only
def test_failed_gpu_batch_is_repeated_on_the_cpu(compress, tmp_path):
    """Input in device memory makes `auto` select the GPU. Each run fails one allocation."""
    data = generate_intervals(20_000)
    expected = compress(data, "compression-level=1 backend=cpu")
    (tmp_path / "in").write_bytes(base64.b64encode(data))
    pipeline = (
        f"filesrc location={tmp_path}/in ! base64dec ! "
        "gpugzipenc backend=auto compression-level=1 ! fdsink"
    )
    assert read_output(pipeline, CUDASIM_STATS=str(tmp_path / "stats")) == expected
    allocation_count = read_simulator_counts(tmp_path / "stats")["allocations"]
    fallback_count = 0
    for number in range(allocation_count, 0, -3):
        result = run_pipeline(
            pipeline, CUDASIM_FAIL_ALLOC=str(number), GST_DEBUG="gpf*:5", GST_DEBUG_NO_COLOR="1"
        )
        if b"ERROR: from element /GstPipeline:pipeline0/GstBase64Dec" not in result.stderr:
            assert result.returncode == 0 and result.stdout == expected
            fallback_count += b"batches on the CPU" in result.stderr
    assert fallback_count > 0


@large
@require_programs("pigz")
def test_more_than_4_gib_of_mostly_zeros(tmp_path):
    path = tmp_path / "sparse"
    with path.open("wb") as file:
        for offset in [0, (1 << 31) - 1000, (1 << 32) - 1000, (1 << 32) + (1 << 28)]:
            file.seek(offset)
            file.write(generate_intervals(50_000 + offset % 7))
    compressor = build_command(f"filesrc location={path} ! gpugzipenc ! fdsink")
    script = f'"$@" | pigz -dc | cmp - {path}'
    subprocess.run(["bash", "-o", "pipefail", "-c", script, "bash", *compressor], check=True)
