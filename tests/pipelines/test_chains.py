"""Our elements with each other and with stock ones."""

import base64
import bz2
import io
import os
import random
import signal
import subprocess
import time
import wave

import pytest
from launch import (
    build_command,
    cpu_only,
    find_public_data,
    read_error,
    read_output,
    read_simulator_counts,
    require_elements,
    run_pipeline,
    simulator_only,
)
from PIL import Image

CHAIN = "bwtcompress ! base64enc ! base64dec ! bwtdecompress"


def words(size):
    rng = random.Random(size)
    return b" ".join(rng.choices([b"gpu", b"maze", b"block", b"sort", b"\n"], k=size))[:size]


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "text"
    path.write_bytes(words(50_000))
    return path


def test_the_main_job_is_read_by_standard_tools(tmp_path):
    plain = bz2.decompress(find_public_data("silesia/dickens.bz2").read_bytes())[:300_000]
    (tmp_path / "dickens").write_bytes(plain)
    read_output(
        f"filesrc location={tmp_path}/dickens ! bwtcompress ! base64enc ! "
        f"filesink location={tmp_path}/out"
    )
    assert subprocess.check_output(f"base64 -d {tmp_path}/out | bzip2 -d", shell=True) == plain


def test_a_maze_comes_out_as_base64_of_a_png():
    image = Image.open(
        io.BytesIO(base64.b64decode(read_output("mazesrc ! mazerender ! base64enc ! fdsink")))
    )
    assert image.format == "PNG"
    assert image.convert("RGBA").tobytes() == read_output(
        "mazesrc ! mazerender ! video/x-raw,format=RGBA ! fdsink"
    )


@pytest.mark.parametrize("size", [0, 1, 2**20 - 1, 2**20, 2**20 + 1, 2_500_000])
@pytest.mark.parametrize("between", ["", "identity !", "application/x-foo !", "queue !"])
def test_a_file_is_read_to_its_last_byte_and_no_further(tmp_path, size, between):
    plain = random.Random(size).randbytes(size)
    (tmp_path / "in").write_bytes(plain)
    output = read_output(f"filesrc location={tmp_path}/in ! {between} base64enc ! fdsink")
    assert output == base64.b64encode(plain)


@pytest.mark.parametrize("extra", [0, 100, 2**20 + 1])
def test_a_large_file_is_read_in_order_on_several_threads(tmp_path, extra):
    plain = random.Random(extra).randbytes(36 * 2**20 + extra)
    (tmp_path / "in").write_bytes(plain)
    output = read_output(f"filesrc location={tmp_path}/in ! base64enc threads=4 ! fdsink")
    assert output == base64.b64encode(plain)


def test_num_buffers_counts_the_sources_own_blocks(text):
    output = read_output(f"filesrc location={text} blocksize=10 num-buffers=3 ! base64enc ! fdsink")
    assert output == base64.b64encode(text.read_bytes()[:30])


def test_a_typefound_file_is_one_stream_with_its_type(tmp_path):
    Image.frombytes("L", (100, 100), random.Random(1).randbytes(10_000)).save(tmp_path / "a.png")
    uri = read_output(
        f"filesrc location={tmp_path}/a.png ! typefind ! base64enc data-uri=true ! fdsink"
    )
    assert uri == b"data:image/png;base64," + base64.b64encode((tmp_path / "a.png").read_bytes())


def test_video_comes_back_through_all_four():
    source = "videotestsrc num-buffers=5 pattern=ball ! video/x-raw,format=I420,width=64,height=48"
    end = "videoconvert ! video/x-raw,format=RGB ! fdsink"
    assert read_output(f"{source} ! {CHAIN} ! {end}") == read_output(f"{source} ! {end}")


@pytest.mark.parametrize(
    ("source", "convert"),
    [
        pytest.param(
            "audiotestsrc num-buffers=40 ! audio/x-raw,format=S24LE,channels=2",
            "audioconvert ! audio/x-raw,format=F32LE",
            marks=require_elements("audiotestsrc", "audioconvert"),
        ),
        (
            "videotestsrc num-buffers=40 ! video/x-raw,format=I420,width=64,height=48",
            "videoconvert ! video/x-raw,format=RGB",
        ),
    ],
    ids=["audio", "video"],
)
def test_a_stream_of_raw_media_comes_back_in_whole_units(source, convert):
    chain = "bwtcompress block-size=1 framing=stream ! base64enc ! base64dec ! bwtdecompress"
    assert read_output(f"{source} ! {chain} ! {convert} ! fdsink") == read_output(
        f"{source} ! {convert} ! fdsink"
    )


def test_a_stream_that_ends_inside_a_sample_loses_nothing():
    caps = "audio/x-raw,format=S32LE,channels=2,rate=8000,layout=interleaved"
    assert read_output(f"fdsrc ! base64dec ! {caps} ! fdsink", b"A" * 28) == bytes(21)


def test_a_branch_of_tee_prerolls_before_a_block_is_full(tmp_path):
    plain = bytes(3_000_000)
    output = read_output(
        "fdsrc ! tee name=t ! queue ! bwtcompress ! fdsink "
        f"t. ! queue ! filesink location={tmp_path}/copy",
        plain,
    )
    assert bz2.decompress(output) == (tmp_path / "copy").read_bytes() == plain


def test_tee_serves_our_elements_and_others(text, tmp_path):
    output = read_output(
        f"filesrc location={text} ! bwtcompress ! tee name=t ! queue ! base64enc ! fdsink "
        f"t. ! queue ! filesink location={tmp_path}/copy"
    )
    assert base64.b64decode(output) == (tmp_path / "copy").read_bytes()
    assert bz2.decompress(base64.b64decode(output)) == text.read_bytes()


@require_elements("audiotestsrc", "wavenc")
def test_wavenc_gets_a_valid_stream_and_then_an_error(tmp_path):
    source = "audiotestsrc num-buffers=7 ! audio/x-raw,format=S16LE,channels=1"
    error = read_error(
        f"{source} ! wavenc ! bwtcompress ! queue ! base64enc ! filesink location={tmp_path}/out"
    )
    assert "cannot seek" in error
    with wave.open(
        io.BytesIO(bz2.decompress(base64.b64decode((tmp_path / "out").read_bytes())))
    ) as wav:
        assert wav.readframes(7 * 1024) == read_output(f"{source} ! fdsink")


@require_elements("vp8enc", "webmmux")
def test_webmmux_gives_one_stream():
    source = "videotestsrc num-buffers=5 ! video/x-raw,width=64,height=48 ! vp8enc"
    output = read_output(f"{source} ! webmmux ! bwtcompress ! fdsink")
    reader = bz2.BZ2Decompressor()
    webm = reader.decompress(output)
    assert reader.eof and not reader.unused_data
    frames = read_output("fdsrc ! matroskademux ! vp8dec ! fdsink", webm)
    assert len(frames) == 5 * 64 * 48 * 3 // 2
    assert frames == read_output(f"{source} ! vp8dec ! fdsink")


@require_elements("progressreport")
def test_progressreport_reaches_100_percent(text):
    report = read_output(
        f"filesrc location={text} ! bwtcompress ! base64enc ! progressreport ! fakesink"
    )
    assert b"(100.0 %)" in report


def test_a_full_disk_is_an_error(text):
    error = read_error(f"filesrc location={text} ! {CHAIN} ! filesink location=/dev/full")
    assert "No space left" in error or "Error while writing" in error


@cpu_only
@pytest.mark.parametrize("element", ["base64dec", "bwtdecompress", "mazeparse"])
def test_an_error_in_the_first_bytes_stops_gst_launch(tmp_path, element):
    # On one core, the error often comes before gst-launch-1.0 has started its main loop.
    (tmp_path / "in").write_bytes(b"\x00\x01\x02\x03" * 10)
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    arguments = one_core + build_command(f"filesrc location={tmp_path}/in ! {element} ! fakesink")
    for _ in range(8):
        assert subprocess.run(arguments, capture_output=True, timeout=60).returncode == 1


def interrupt_when_writing(arguments, output, **options):
    process = subprocess.Popen(arguments, stderr=subprocess.PIPE, **options)
    while process.poll() is None and not (output.exists() and output.stat().st_size):
        time.sleep(0.01)
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    return process


@pytest.mark.parametrize("flags", [["-e"], []])
def test_ctrl_c_finishes_the_file_or_says_what_is_lost(tmp_path, flags):
    reader, writer = os.pipe()
    os.write(writer, b"a line\n")
    pipeline = f"fdsrc ! bwtcompress ! filesink buffer-mode=unbuffered location={tmp_path}/out"
    process = interrupt_when_writing(
        build_command(pipeline) + flags, tmp_path / "out", stdin=reader
    )
    error = process.communicate(timeout=60)[1].decode()
    os.close(reader)
    os.close(writer)
    if flags:
        assert bz2.decompress((tmp_path / "out").read_bytes()) == b"a line\n"
    else:
        assert "7 bytes" in error and "-e" in error


def test_ctrl_c_finishes_a_stream_that_is_pushed(tmp_path):
    content = random.Random(1).randbytes(8_000_000)
    with (tmp_path / "in").open("wb") as sparse:
        sparse.write(content)
        sparse.truncate(1 << 40)
    pipeline = (
        f"filesrc location={tmp_path}/in ! identity sleep-time=500 ! "
        f"bwtcompress block-size=1 device-memory=64 ! "
        f"filesink buffer-mode=unbuffered location={tmp_path}/out"
    )
    process = interrupt_when_writing([*build_command(pipeline), "-e"], tmp_path / "out")
    process.communicate(timeout=120)
    plain = bz2.decompress((tmp_path / "out").read_bytes())
    assert process.returncode == 0
    # filesrc stops between two of its 4096-byte buffers.
    assert len(plain) >= 100_000 and len(plain) % 4096 == 0
    assert plain == content[: len(plain)].ljust(len(plain), b"\0")


@simulator_only
@pytest.mark.parametrize("between", ["", "queue !"])
def test_compressed_bytes_never_visit_the_host(tmp_path, between):
    plain = random.Random(1).randbytes(100_000)
    output = read_output(
        f"fdsrc blocksize=100000 ! bwtcompress ! {between} base64enc ! fdsink",
        plain,
        CUDASIM_STATS=f"{tmp_path}/stats",
    )
    counts = read_simulator_counts(tmp_path / "stats")
    assert bz2.decompress(base64.b64decode(output)) == plain
    # Sizes and checksums do travel.
    assert counts["device_to_host_bytes"] < len(output) + 5000
    assert counts["host_to_device_bytes"] < len(plain) + 5000


@simulator_only
def test_many_small_frames_share_a_launch(tmp_path):
    result = run_pipeline(
        "fakesrc num-buffers=3000 sizetype=fixed sizemax=3 filltype=zero ! "
        "base64enc framing=frame ! fdsink",
        CUDASIM_STATS=f"{tmp_path}/stats",
    )
    assert result.stdout == b"AAAA" * 3000
    assert read_simulator_counts(tmp_path / "stats")["launches"] < 1500


@simulator_only
def test_a_chain_crosses_two_gpus(text):
    output = read_output(
        f"filesrc location={text} ! bwtcompress cuda-device-id=1 ! base64enc cuda-device-id=0 ! "
        "base64dec cuda-device-id=1 ! bwtdecompress cuda-device-id=0 ! fdsink",
        CUDASIM_DEVICES="2",
    )
    assert output == text.read_bytes()
