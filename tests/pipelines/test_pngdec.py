"""gpupngdec in gst-launch-1.0, side by side with pngdec."""

import re
import struct
import subprocess
import zlib

import pytest
from launch import (
    find_public_data,
    read_error,
    read_output,
    read_simulator_counts,
    require_elements,
    run_pipeline,
    simulator_only,
)

pytestmark = require_elements("pngdec", "pngenc")

SOURCE = "videotestsrc num-buffers=6 pattern=ball ! video/x-raw,width=96,height=64,format="
FRAME_BYTES = 96 * 64 * 3


def build_chunk(chunk_type, data):
    body = chunk_type + data
    return struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))


def build_row_file(width, depth, color_type, row, metadata=b""):
    """A PNG file of one unfiltered row."""
    header = struct.pack(">IIBBBBB", width, 1, depth, color_type, 0, 0, 0)
    image_data = build_chunk(b"IDAT", zlib.compress(b"\0" + row))
    chunks = [build_chunk(b"IHDR", header), metadata, image_data, build_chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def describe_output(pipeline):
    """The format, size and rate in the caps, and the timestamp and duration of each buffer."""
    command = ["gst-launch-1.0", "-v", *f"{pipeline} ! fakesink name=end silent=false".split()]
    log = subprocess.check_output(command, text=True)
    caps = re.search(r"end\.GstPad:sink: caps = (.*)", log)[1]
    fields = re.findall(r"\b(format|width|height|framerate)=\(\w+\)([\w/]+)", caps)
    return sorted(fields), re.findall(r"pts: (\S+), duration: (\S+),", log)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Six stills, as separate files and concatenated, and the raw video."""
    path = tmp_path_factory.mktemp("stills")
    read_output(
        f"{SOURCE}RGB ! tee name=t ! queue ! filesink location={path}/raw "
        f"t. ! queue ! pngenc ! multifilesink location={path}/%d.png"
    )
    (path / "all.png").write_bytes(b"".join((path / f"{i}.png").read_bytes() for i in range(6)))
    return path


@pytest.mark.parametrize(
    "source",
    [
        "filesrc location={}/0.png",
        "filesrc location={}/all.png",
        "filesrc location={}/all.png ! pngparse",
        "filesrc location={}/all.png ! image/png,width=96,height=64,framerate=5/1",
        "multifilesrc location={}/%d.png",
        "multifilesrc location={}/%d.png caps=image/png,framerate=30/1",
        f"{SOURCE}RGBA ! pngenc",
        f"{SOURCE}GRAY16_BE ! pngenc",
    ],
)
def test_gives_the_frames_caps_and_timestamps_of_pngdec(directory, source):
    if "pngparse" in source and subprocess.call(["gst-inspect-1.0", "--exists", "pngparse"]):
        pytest.skip("GStreamer lacks pngparse")
    source = source.format(directory)
    expected = read_output(f"{source} ! pngdec ! fdsink")
    assert expected
    assert read_output(f"{source} ! gpupngdec ! fdsink") == expected
    assert describe_output(f"{source} ! gpupngdec") == describe_output(f"{source} ! pngdec")


def test_pngsuite_matches_pngdec():
    """Without the 16-bit color files, which pngdec 1.22 misreads, and those with padded rows."""
    paths = sorted(find_public_data("pngsuite").glob("[bf]*.png"))
    files = [path.read_bytes() for path in paths if "16" not in path.name or "0g" in path.name]
    expected = read_output("fdsrc ! pngdec ! fdsink", b"".join(files))
    assert len(expected) > 25 * 32 * 32
    assert read_output("fdsrc ! gpupngdec ! fdsink", b"".join(files)) == expected


def test_transparent_color_becomes_alpha_unless_downstream_has_none():
    file = build_row_file(4, 8, 2, b"abcxyzabdxyz", build_chunk(b"tRNS", b"\0x\0y\0z"))
    assert read_output("fdsrc ! gpupngdec ! fdsink", file) == b"abc\xffxyz\0abd\xffxyz\0"
    pipeline = "fdsrc ! gpupngdec ! video/x-raw,format=RGB ! fdsink"
    assert read_output(pipeline, file) == b"abcxyzabdxyz"


@pytest.mark.parametrize("caps", ["video/x-raw", "video/x-raw,format=ARGB64"])
def test_videoconvert_reads_16_bit_values(caps):
    file = build_row_file(2, 16, 2, bytes.fromhex("123456789abc fedcba987654"))
    pipeline = f"fdsrc ! gpupngdec ! {caps} ! videoconvert dither=none"
    actual = read_output(f"{pipeline} ! video/x-raw,format=RGBA64_LE ! fdsink", file)
    assert struct.unpack("<8H", actual) == (
        *(0x1234, 0x5678, 0x9ABC, 0xFFFF),
        *(0xFEDC, 0xBA98, 0x7654, 0xFFFF),
    )


def test_still_becomes_video(directory):
    pipeline = f"filesrc location={directory}/all.png ! gpupngdec ! imagefreeze num-buffers=3"
    first_frame = (directory / "raw").read_bytes()[:FRAME_BYTES]
    assert read_output(f"{pipeline} ! fdsink") == 3 * first_frame


def test_decodebin_selects_it_by_rank(directory):
    pipeline = f"filesrc location={directory}/all.png ! decodebin ! fdsink"
    env = {"GST_PLUGIN_FEATURE_RANK": "gpupngdec:max,pngdec:none"}
    assert read_output(pipeline, **env) == (directory / "raw").read_bytes()


@pytest.mark.parametrize("elements", ["gpupngenc ! pngdec", "base64enc ! base64dec"])
def test_our_elements_read_its_output(directory, elements):
    pipeline = f"multifilesrc location={directory}/%d.png ! gpupngdec ! {elements} ! fdsink"
    assert read_output(pipeline) == (directory / "raw").read_bytes()


@simulator_only
def test_frames_stay_on_the_gpu_for_gpupngenc(tmp_path):
    source = "videotestsrc num-buffers=2 pattern=ball ! video/x-raw,width=640,height=480,format=RGB"
    pipeline = f"{source} ! pngenc ! gpupngdec ! gpupngenc ! fakesink"
    read_output(pipeline, CUDASIM_STATS=str(tmp_path / "stats"))
    counts = read_simulator_counts(tmp_path / "stats")
    assert counts["device_to_host_bytes"] < 640 * 480 * 3 / 4


@simulator_only
@pytest.mark.parametrize("variable", ["CUDASIM_FAIL_ALLOC", "CUDASIM_FAIL_LAUNCH"])
def test_gpu_failure_is_an_error(directory, variable):
    for index in (1, 2, 4):
        pipeline = f"filesrc location={directory}/all.png ! gpupngdec ! fakesink"
        assert re.search("GPU|memory", read_error(pipeline, **{variable: str(index)}))


def test_truncated_stream_gives_its_frames_and_then_an_error(directory):
    stream = (directory / "all.png").read_bytes()[:-30]
    result = run_pipeline("fdsrc ! gpupngdec ! fdsink sync=false async=false", stream)
    assert result.returncode != 0
    assert b"File 6: Truncated input" in result.stderr
    assert result.stdout == (directory / "raw").read_bytes()[: 5 * FRAME_BYTES]


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (b"GIF89a" + bytes(100), "Invalid PNG signature: 0x47 at byte offset 0"),
        (build_row_file(1 << 24, 16, 6, bytes(8)), "16777216 by 1 pixels require 134217729 bytes"),
        (build_row_file((1 << 24) + 1, 8, 0, bytes(8)), "Invalid image size"),
    ],
    ids=["gif", "too-little-data", "too-wide"],
)
def test_invalid_file_is_an_error(file, message):
    assert message in read_error("fdsrc ! gpupngdec ! fakesink", file)


@require_elements("cudaupload", "cudadownload")
@pytest.mark.parametrize("video_format", ["RGB", "RGBA"])
def test_outputs_cuda_memory(directory, video_format):
    source = f"filesrc location={directory}/all.png ! gpupngdec"
    expected = read_output(f"{source} ! video/x-raw,format={video_format} ! fdsink")
    caps = f"video/x-raw(memory:CUDAMemory),format={video_format}"
    assert read_output(f"{source} ! {caps} ! cudadownload ! video/x-raw ! fdsink") == expected
