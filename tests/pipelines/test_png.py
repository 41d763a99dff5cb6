"""gpupngenc in pipelines, verified with pngcheck, Pillow, videoconvert and pngenc."""

import base64
import io
import os
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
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

HEADER_BYTES = 33  # to the end of IHDR, which has the depth and the color type
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

LOSSLESS_FORMATS = {
    "RGB": "RGB",
    "BGR": "RGB",
    "RGBx": "RGB",
    "BGRx": "RGB",
    "xRGB": "RGB",
    "xBGR": "RGB",
    "GBR": "RGB",
    "ARGB": "RGBA",
    "ABGR": "RGBA",
    "RGBA": "RGBA",
    "BGRA": "RGBA",
    "GRAY8": "GRAY8",
    "GRAY16_BE": "GRAY16_BE",
    "GRAY16_LE": "GRAY16_BE",
    "RGBA64_BE": "RGBA64_BE",
    "RGBA64_LE": "RGBA64_BE",
}


def build_source(pixel_format, width=52, height=31, pattern="smpte", frames=1):
    return (
        f"videotestsrc num-buffers={frames} pattern={pattern} ! "
        f"video/x-raw,format={pixel_format},width={width},height={height}"
    )


def decode_png(png):
    check = subprocess.run(["pngcheck", "-"], input=png, capture_output=True)
    assert check.returncode == 0, check.stdout.decode()
    return np.asarray(Image.open(io.BytesIO(png)))


def read_chunks(png):
    """Returns the data of the last chunk of each type."""
    chunks, offset = {}, len(PNG_SIGNATURE)
    while offset < len(png):
        size, chunk_type = struct.unpack_from(">I4s", png, offset)
        chunks[chunk_type] = png[offset + 8 : offset + 8 + size]
        offset += 12 + size
    return chunks


@pytest.mark.parametrize(("input_format", "png_format"), LOSSLESS_FORMATS.items())
def test_pillow_decodes_the_input_pixels(input_format, png_format):
    pixels = decode_png(read_output(f"{build_source(input_format)} ! gpupngenc ! fdsink"))
    converter = f"videoconvert dither=none ! video/x-raw,format={png_format}"
    raw = read_output(f"{build_source(input_format)} ! {converter} ! fdsink")
    expected = np.frombuffer(raw, ">u2" if png_format.endswith("_BE") else np.uint8)
    if png_format == "RGBA64_BE":
        expected = expected >> 8  # Pillow keeps only the high bytes of color.
    assert np.array_equal(pixels.ravel(), expected)


@pytest.mark.parametrize("colorimetry", ["1:0:0:0", "1:4:0:0"])
def test_a_full_range_gray_ramp_keeps_its_values(colorimetry):
    path = find_public_data("cases/video-full-range.i420")
    parser = f"rawvideoparse format=i420 width=64 height=64 colorimetry={colorimetry}"
    pixels = decode_png(read_output(f"filesrc location={path} ! {parser} ! gpupngenc ! fdsink"))
    luma = np.fromfile(path, np.uint8, 64 * 64).reshape(64, 64)
    assert np.array_equal(pixels, np.dstack([luma] * 3))


@require_elements("qtdemux", "h264parse", "avdec_h264")
def test_the_fields_of_interlaced_video_keep_their_colors():
    path = find_public_data("cases/video-interlaced.mp4")
    decoder = f"filesrc location={path} ! qtdemux ! h264parse ! avdec_h264"
    pixels = decode_png(read_output(f"{decoder} ! gpupngenc ! fdsink")).astype(int)
    compression_error = 8
    assert np.abs(pixels[0::2] - (255, 0, 0)).max() <= compression_error
    assert np.abs(pixels[1::2] - (0, 0, 255)).max() <= compression_error


@cpu_only
@pytest.mark.parametrize(
    "upstream",
    [
        "videotestsrc num-buffers=1",
        "videotestsrc num-buffers=1 ! queue",
        "videotestsrc num-buffers=1 ! videoconvert ! videoscale",
        f"{build_source('GRAY8')} ! videoconvert",
        f"{build_source('ARGB')} ! videoconvert",
    ],
)
def test_upstream_negotiates_the_same_format_as_with_pngenc(upstream):
    actual = read_output(f"{upstream} ! gpupngenc ! fdsink")
    reference = read_output(f"{upstream} ! pngenc ! fdsink")
    assert actual[:HEADER_BYTES] == reference[:HEADER_BYTES]
    assert np.array_equal(decode_png(actual), decode_png(reference))


GRAY, RGB, RGBA = 0, 2, 6  # PNG's color types


@cpu_only
@pytest.mark.parametrize(
    ("depth", "color_type", "formats"),
    [
        (8, RGB, "I420 YUY2 Y41B YUV9 NV61 v308 IYU2 RGB16 NV12_64Z32"),
        (8, RGBA, "A420 AYUV"),
        (16, RGB, "P010_10LE P010_10BE I420_12BE v210 v216 Y210 NV12_10LE32 r210 GBR_10BE"),
        (16, RGB, "Y444_16BE Y212_LE"),
        (16, RGBA, "A420_10BE A422_10BE RGB10A2_LE ABGR64_BE GBRA_12BE"),
        (16, GRAY, "GRAY16_LE GRAY10_LE32"),
    ],
)
def test_videoconvert_neither_loses_depth_nor_adds_alpha(depth, color_type, formats):
    for name in formats.split():
        png = read_output(f"{build_source(name, 128, 64)} ! videoconvert ! gpupngenc ! fdsink")
        assert tuple(read_chunks(png)[b"IHDR"][8:10]) == (depth, color_type), name


def encode_clip(name, properties=""):
    decoder = f"filesrc location={find_public_data(f'cases/{name}')} ! decodebin"
    return read_output(f"{decoder} ! gpupngenc snapshot=true {properties} ! fdsink")


@require_elements("qtdemux", "avdec_h264", "avdec_h265")
@pytest.mark.parametrize(
    ("name", "chunk_type", "expected"),
    [
        ("video-anamorphic.mp4", b"pHYs", struct.pack(">IIB", 45, 64, 0)),
        ("video-10bit.mp4", b"IHDR", bytes([16, RGB, 0, 0, 0])),
        ("video-hlg.mp4", b"cICP", bytes([9, 18, 0, 1])),
    ],
)
def test_a_still_has_the_properties_of_its_clip(name, chunk_type, expected):
    assert read_chunks(encode_clip(name))[chunk_type].endswith(expected)


@require_elements("qtdemux", "avdec_h264")
def test_auto_orient_turns_a_rotated_clip_upright():
    assert decode_png(encode_clip("video-rotated.mp4")).shape == (96, 128, 3)
    assert decode_png(encode_clip("video-rotated.mp4", "auto-orient=true")).shape == (128, 96, 3)


def run_documented_pipeline(keyword, directory):
    """Runs the example of docs/png.md that has `keyword`, with the rotated clip as in.mp4."""
    (directory / "in.mp4").symlink_to(find_public_data("cases/video-rotated.mp4"))
    page = Path(__file__).parents[2] / "docs/png.md"
    commands = re.findall(r"^    (gst-launch-1.0 .*in\.mp4.*)", page.read_text(), re.MULTILINE)
    (command,) = (command for command in commands if keyword in command)
    return subprocess.check_output(command.split(), cwd=directory, timeout=60)


@require_elements("qtdemux", "avdec_h264")
def test_the_documented_pipeline_writes_upright_stills(tmp_path):
    run_documented_pipeline("multifilesink", tmp_path)
    assert {decode_png(path.read_bytes()).shape for path in tmp_path.glob("*.png")} == {
        (128, 96, 3)
    }


@require_elements("qtdemux", "avdec_h264")
def test_the_documented_pipeline_prints_a_thumbnail(tmp_path):
    prefix, _, text = run_documented_pipeline("data-uri", tmp_path).partition(b",")
    assert prefix == b"data:image/png;base64"
    assert decode_png(base64.b64decode(text, validate=True)).shape == (160, 120, 3)


@cpu_only
@pytest.mark.parametrize("flip", ["", "flip-"])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_auto_orient_agrees_with_videoflip(flip, degrees):
    tags = f"taginject tags=image-orientation={flip}rotate-{degrees}"
    tagged = f"{build_source('RGB')} ! {tags}"
    actual = read_output(f"{tagged} ! gpupngenc auto-orient=true ! fdsink")
    reference = read_output(f"{tagged} ! videoflip video-direction=auto ! pngenc ! fdsink")
    assert np.array_equal(decode_png(actual), decode_png(reference))


@pytest.mark.parametrize("size", [(320, 240), (800, 450)])
@pytest.mark.parametrize(
    "pattern",
    ["smpte", "ball", "spokes", "circular", "checkers-1", "checkers-8", "chroma-zone-plate"],
)
def test_synthetic_images_are_about_as_small_as_with_pngenc(pattern, size):
    frame = build_source("RGB", *size, pattern)
    actual = read_output(f"{frame} ! gpupngenc ! fdsink")
    reference = read_output(f"{frame} ! pngenc ! fdsink")
    assert np.array_equal(decode_png(actual), decode_png(reference))
    assert len(actual) <= 1.25 * len(reference)


def measure_png_size(pixels):
    height, width, _ = pixels.shape
    parser = f"fdsrc ! rawvideoparse format=rgb width={width} height={height}"
    png = read_output(f"{parser} ! gpupngenc ! fdsink", pixels.tobytes())
    assert np.array_equal(decode_png(png), pixels)
    return len(png)


def generate_noisy_gradient():
    noise = np.random.default_rng(1).normal(0, 3, (200, 400, 3))
    return (np.linspace(20, 230, 400)[:, None] + noise).round().astype(np.uint8)


def test_noise_size_is_close_to_its_entropy():
    pixels = generate_noisy_gradient().astype(int)
    average = (pixels[1:, :-1] + pixels[:-1, 1:]) // 2
    counts = np.unique(pixels[1:, 1:] - average, return_counts=True)[1]
    entropy = pixels.size * -np.average(np.log2(counts / counts.sum()), weights=counts) / 8
    assert measure_png_size(pixels.astype(np.uint8)) < 1.04 * entropy


def test_a_gray_photo_in_rgb_is_not_coded_three_times():
    pixels = generate_noisy_gradient()
    assert measure_png_size(np.dstack([pixels[..., 0]] * 3)) < 0.6 * measure_png_size(pixels)


def test_a_duplicated_photo_is_encoded_with_matches():
    pixels = generate_noisy_gradient()
    assert measure_png_size(np.hstack([pixels, pixels])) < 1.3 * measure_png_size(pixels)


@pytest.mark.parametrize(
    ("name", "max_ratio"), [("kodak/kodim01.png", 1), ("screens/graph.png", 1.02)]
)
def test_real_images_are_as_small_as_with_pngenc(name, max_ratio):
    decoder = f"filesrc location={find_public_data(name)} ! pngdec"
    actual = read_output(f"{decoder} ! gpupngenc ! fdsink")
    assert np.array_equal(decode_png(actual), np.asarray(Image.open(find_public_data(name))))
    assert len(actual) <= max_ratio * len(read_output(f"{decoder} ! pngenc ! fdsink"))


@cpu_only
def test_a_level_above_the_default_accepts_a_small_gain():
    photo = f"filesrc location={find_public_data('kodak/kodim05.png')} ! pngdec ! gpupngenc"
    default, higher = (len(read_output(f"{photo} compression-level={n} ! fdsink")) for n in (6, 7))
    assert 1.02 * higher < default < 1.06 * higher


def test_a_snapshot_ends_an_endless_source(tmp_path):
    read_output(
        f"videotestsrc ! queue ! gpupngenc snapshot=true ! multifilesink location={tmp_path}/%d"
    )
    assert [decode_png(file.read_bytes()).shape for file in tmp_path.iterdir()] == [(240, 320, 4)]


def test_threads_and_memory_do_not_change_the_bytes():
    frames = build_source("RGB", 320, 240, "smpte", 5)
    constrained = read_output(
        f"{frames} ! gpupngenc threads=1 device-memory=1 ! fdsink", CUDASIM_SEED="1"
    )
    assert read_output(f"{frames} ! gpupngenc threads=7 ! fdsink", CUDASIM_SEED="2") == constrained


@cpu_only
def test_a_level_out_of_range_is_an_error():
    message = read_error("videotestsrc ! gpupngenc compression-level=10 ! fakesink")
    assert "compression-level=10 is out of range" in message


@pytest.mark.parametrize("frames", [1, -1])
def test_an_unlinked_output_is_an_error(frames):
    assert "not-linked" in read_error(f"{build_source('RGB', frames=frames)} ! gpupngenc")


@pytest.mark.parametrize("encoder", ["pngenc", "gpupngenc"])
def test_an_unlinked_tee_branch_is_not_an_error(encoder):
    branches = f"tee name=t ! {encoder} t. ! fdsink"
    assert len(read_output(f"{build_source('RGB')} ! {branches}")) == 3 * 52 * 31


@simulator_only
def test_a_small_job_does_not_start_cuda():
    result = run_pipeline(
        f"{build_source('RGB')} ! gpupngenc backend=auto ! fdsink", CUDASIM_FAIL_ALLOC="1"
    )
    assert decode_png(result.stdout).shape == (31, 52, 3)


@simulator_only
@pytest.mark.parametrize(
    ("clip_frames", "encoded_frames", "uses_gpu"),
    [(10, 10, False), (10**8, 8, False), (10**8, 9, True)],
)
def test_auto_moves_a_long_clip_to_the_gpu_at_the_ninth_frame(
    clip_frames, encoded_frames, uses_gpu
):
    source = build_source("RGB", 80, 60, frames=clip_frames)
    encoder = f"identity eos-after={encoded_frames + 1} ! gpupngenc backend=auto"
    result = run_pipeline(f"{source} ! {encoder} ! fdsink", GST_DEBUG="gpf*:5")
    assert len(decode_files(result.stdout)) == encoded_frames
    assert (b"preferring the GPU" in result.stderr) == uses_gpu


@simulator_only
def test_the_file_stays_on_the_gpu_for_base64enc(tmp_path):
    frame = build_source("RGB", 320, 240, "snow")
    text = read_output(
        f"{frame} ! gpupngenc ! base64enc ! fdsink", CUDASIM_STATS=str(tmp_path / "counts")
    )
    assert decode_png(base64.b64decode(text)).shape == (240, 320, 3)
    assert read_simulator_counts(tmp_path / "counts")["device_to_host_bytes"] < 1.1 * len(text)


def decode_files(files):
    return [
        Image.open(io.BytesIO(PNG_SIGNATURE + file)).tobytes()
        for file in files.split(PNG_SIGNATURE)[1:]
    ]


def concatenate_sources(*sources):
    return " ".join(f"{upstream} ! c." for upstream in sources) + " concat name=c"


# Large enough for backend=auto to select the GPU with GPF_BREAK_EVEN_SCALE=0.
LARGE_FRAME = build_source("GRAY8", 1250, 1200, "snow")
SMALL_FRAMES = build_source("RGB", 52, 31, "snow", 5)
HOST_FRAMES = concatenate_sources(LARGE_FRAME, SMALL_FRAMES)
# Large enough for upstream's pool to be pinned.
POOLED_FRAMES = build_source("RGBA", 128, 128, "ball", 3)
# Frames that arrive on the GPU make backend=auto select it, whatever their size.
UPLOAD = "base64enc backend=cpu ! base64dec backend=cuda"


def encode_with_messages(upstream, properties, output_path, **env):
    """Returns the completed process, whose stdout has the bus messages, and the decoded frames."""
    encoder = f"gpupngenc name=encoder compression-level=1 {properties}"
    arguments = build_command(
        f"--messages {upstream} ! {encoder} ! filesink location={output_path}"
    )
    arguments.remove("-q")
    output_path.write_bytes(b"")
    result = subprocess.run(arguments, capture_output=True, env=os.environ | env, timeout=300)
    return result, decode_files(output_path.read_bytes())


def count_fallbacks(result):
    return result.stdout.count(b'from element "encoder" (info)')


@simulator_only
@pytest.mark.parametrize("backend", ["auto", "cuda"])
@pytest.mark.parametrize("later_frames", [POOLED_FRAMES, SMALL_FRAMES], ids=["pinned", "host"])
def test_each_allocation_can_fail(later_frames, backend, tmp_path):
    upstream = concatenate_sources(f"{SMALL_FRAMES} ! {UPLOAD}", later_frames)
    expected = decode_files(
        read_output(f"{concatenate_sources(SMALL_FRAMES, later_frames)} ! pngenc ! fdsink")
    )
    arguments = (upstream, f"backend={backend}", tmp_path / "output")
    result, actual = encode_with_messages(*arguments, CUDASIM_STATS=str(tmp_path / "counts"))
    assert (result.returncode, count_fallbacks(result)) == (0, 0)
    assert actual == expected

    fallback_count = error_count = 0
    for index in range(1, read_simulator_counts(tmp_path / "counts")["allocations"] + 1):
        result, actual = encode_with_messages(*arguments, CUDASIM_FAIL_ALLOC=str(index))
        assert count_fallbacks(result) <= 1
        fallback_count += count_fallbacks(result)
        if result.returncode == 0:
            assert actual == expected, f"allocation {index}"
        else:
            assert result.returncode == 1 and b"memory" in result.stderr
            assert actual == expected[: len(actual)], f"allocation {index}"
            error_count += b":encoder: " in result.stderr
    assert (fallback_count > 0, error_count > 0) == (backend == "auto", backend == "cuda")


@simulator_only
@pytest.mark.parametrize(
    ("upstream", "env", "cause"),
    [
        (HOST_FRAMES, {"CUDASIM_MEMORY_MB": "4"}, b"memory"),
        (
            concatenate_sources(
                LARGE_FRAME, build_source("GRAY8", 6400, 6400, "black"), SMALL_FRAMES
            ),
            {"CUDASIM_MEMORY_MB": "70"},
            b"memory",
        ),
        (HOST_FRAMES, {"CUDASIM_ARCH": "75"}, b"no code"),
    ],
    ids=["memory-at-start", "memory-in-mid-stream", "no-code"],
)
def test_only_auto_falls_back_from_an_unusable_gpu(upstream, env, cause, tmp_path):
    output_path = tmp_path / "output"
    env = env | {"GPF_BREAK_EVEN_SCALE": "0"}
    result, _ = encode_with_messages(upstream, "device-memory=64 backend=cuda", output_path, **env)
    if "CUDASIM_ARCH" in env and result.returncode == 0 and count_fallbacks(result) == 0:
        pytest.skip("this build has code for compute capability 7.5")
    if b"has no PTX" in result.stderr:
        pytest.skip("the simulator aborts on a kernel without code, where CUDA returns an error")
    assert result.returncode > 0 and cause in result.stderr
    assert count_fallbacks(result) == 0

    result, actual = encode_with_messages(
        upstream, "device-memory=64 backend=auto", output_path, **env
    )
    assert (result.returncode, count_fallbacks(result)) == (0, 1)
    assert actual == decode_files(read_output(f"{upstream} ! pngenc compression-level=1 ! fdsink"))
