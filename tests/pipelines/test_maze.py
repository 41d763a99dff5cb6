"""The maze elements in gst-launch."""

import bz2
import io
import os
import re
import subprocess

import numpy as np
import pytest
from launch import (
    build_command,
    cpu_only,
    cuda_only,
    find_public_data,
    read_error,
    read_output,
    read_simulator_counts,
    require_elements,
    run_pipeline,
    simulator_only,
)
from maze_pipelines import (
    BLACK,
    WHITE,
    capture_messages,
    decode_image,
    get_color_mask,
    get_path_lengths,
)
from PIL import Image

RENDER_1PX = "mazerender passage-size=1 wall-size=1"


def get_auto_backends(pipeline):
    return re.findall(r"active-backend = (\w+)", capture_messages(pipeline, GPF_BACKEND="auto"))


def create_parser_pipeline(name):
    decoder = "! pngdec" if name.endswith(".png") else ""
    return f"filesrc location={find_public_data(f'mazes/{name}')} {decoder} ! mazeparse"


@pytest.mark.parametrize(
    ("name", "endpoints", "expected_length"),
    [
        ("tiny.png", "", 15),
        ("normal.png", "", 308),
        ("braid200.png", "", 596),
        ("perfect2k.png", "", 24668),
        ("japan2007ef.txt", "", 71),
        ("japan2007ef.maz", "", 71),
        ("example1.num", "", 84),
        ("maze-32-32-2.map", "start=1,1 goal=31,31", 134),
    ],
)
def test_public_mazes_have_expected_lengths(name, endpoints, expected_length):
    assert get_path_lengths(f"{create_parser_pipeline(name)} ! mazesolve {endpoints}") == [
        expected_length
    ]


@cpu_only
def test_text_and_maz_parse_identically():
    text, binary = (
        read_output(f"{create_parser_pipeline(f'japan2007ef.{extension}')} ! fdsink")
        for extension in ("txt", "maz")
    )
    assert text == binary


def test_one_pixel_scale_matches_cells():
    source = "mazesrc width=23 height=9 seed=4"
    cells = np.frombuffer(read_output(f"{source} ! fdsink"), np.uint8).reshape(9, 23)
    open_mask = np.zeros((19, 47), bool)
    open_mask[1::2, 1::2] = True
    open_mask[1::2, :-1:2] = cells & 0x10 == 0
    open_mask[:-1:2, 1::2] = cells & 0x20 == 0
    open_mask[-1, 1::2] = cells[-1] & 0x80 == 0
    pixels = decode_image(f"{source} ! {RENDER_1PX}")
    assert np.array_equal(get_color_mask(pixels, WHITE), open_mask)
    assert np.array_equal(get_color_mask(pixels, BLACK), ~open_mask)


def test_solving_changes_only_path_pixels():
    source = "mazesrc braid=0.4 seed=2"
    unsolved = decode_image(f"{source} ! {RENDER_1PX}")
    solved = decode_image(f"{source} ! mazesolve ! {RENDER_1PX} path-color=0x00c0ff")
    path = get_color_mask(solved, (0, 192, 255))
    assert [path.sum() // 2] == get_path_lengths(f"{source} ! mazesolve")
    assert (
        np.array_equal(solved[~path], unsolved[~path])
        and get_color_mask(unsolved, WHITE)[path].all()
    )


def test_parsed_image_renders_as_its_source():
    source = np.asarray(Image.open(find_public_data("mazes/tiny.png")).convert("RGB"))
    assert np.array_equal(
        decode_image(f"{create_parser_pipeline('tiny.png')} ! {RENDER_1PX}"), source
    )
    large = decode_image(f"{create_parser_pipeline('tiny.png')} ! mazerender")
    scale = len(large) // len(source)
    assert np.array_equal(large, source.repeat(scale, axis=0).repeat(scale, axis=1))


@cpu_only
@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "RGB", "RGBA", "I;16"])
def test_each_png_mode_is_parsed(mode):
    open_mask = np.array([[0, 1, 0, 0, 0], [0, 1, 1, 1, 0], [0, 0, 0, 1, 0]])
    image = Image.fromarray((open_mask * 200 + 20).astype(np.uint8))
    if mode == "I;16":
        image = Image.fromarray((open_mask * 0xC000 + 0x20FF).astype(np.uint16))
    file = io.BytesIO()
    image.convert(mode, dither=Image.Dither.NONE).save(file, "PNG")
    assert get_path_lengths("fdsrc ! pngdec ! mazeparse ! mazesolve", file.getvalue()) == [4]


def test_stream_round_trips_through_text():
    source = "mazesrc width=7 height=5 braid=0.3 num-buffers=9"
    reparsed = read_output(f"{source} ! mazesolve ! mazerender ! text/plain ! mazeparse ! fdsink")
    assert reparsed == read_output(f"{source} ! fdsink")


@cpu_only
@pytest.mark.parametrize("downstream", ["", "! mazesolve", "! mazesolve ! queue ! mazerender"])
def test_multifilesink_writes_a_file_for_each_maze(downstream, tmp_path):
    source = "mazesrc width=3 height=3"
    read_output(f"{source} num-buffers=30 {downstream} ! multifilesink location={tmp_path}/%d")
    assert len(list(tmp_path.iterdir())) == 30
    assert (tmp_path / "29").read_bytes() == read_output(f"{source} seed=29 {downstream} ! fdsink")


def write_maze_files(directory, sizes):
    """Writes a text file for each size, named by its index, and returns the cells of each maze."""
    sources = [f"mazesrc width={width} height={height}" for width, height in sizes]
    for index, source in enumerate(sources):
        read_output(f"{source} ! mazerender ! text/plain ! filesink location={directory}/{index}")
    return [read_output(f"{source} ! fdsink") for source in sources]


def create_sequence_source(source_type, directory, file_count):
    if source_type == "multifilesrc":
        return f"multifilesrc location={directory}/%d"
    files = " ".join(f"filesrc location={directory}/{index} ! c." for index in range(file_count))
    return f"{files} concat name=c"


def get_timestamps(pipeline):
    """Returns the timestamp of each maze in seconds."""
    values = re.findall(r"timestamp=\(guint64\)(\d+)", capture_messages(f"{pipeline} ! mazesolve"))
    return [int(value) / 1e9 for value in values]


sequence_sources = pytest.mark.parametrize("source_type", ["concat", "multifilesrc"])


@cpu_only
@sequence_sources
@pytest.mark.parametrize("intermediate", ["", "! queue"])
def test_each_file_of_a_sequence_is_a_maze(source_type, intermediate, tmp_path):
    expected = write_maze_files(tmp_path, [(40, 50), (3, 2), (3, 2), (7, 9)])
    source = f"{create_sequence_source(source_type, tmp_path, 4)} {intermediate} ! mazeparse"
    read_output(f"{source} ! multifilesink location={tmp_path}/out%d")
    assert [path.read_bytes() for path in sorted(tmp_path.glob("out*"))] == expected
    assert get_timestamps(source) == pytest.approx([index / 30 for index in range(4)])


@cpu_only
@sequence_sources
def test_sequence_takes_the_frame_rate_of_either_peer(source_type, tmp_path):
    write_maze_files(tmp_path, [(3, 2)] * 3)
    source = create_sequence_source(source_type, tmp_path, 3)
    assert get_timestamps(f"{source} ! text/plain,framerate=2/1 ! mazeparse") == [0, 0.5, 1]
    assert get_timestamps(f"{source} ! mazeparse ! application/x-maze,framerate=1/2") == [0, 2, 4]


@cpu_only
def test_image_sequence_has_increasing_timestamps(tmp_path):
    read_output(f"mazesrc num-buffers=3 ! {RENDER_1PX} ! multifilesink location={tmp_path}/%d")
    source = f"multifilesrc location={tmp_path}/%d ! pngdec ! mazeparse"
    assert get_timestamps(source) == pytest.approx([0, 1 / 30, 2 / 30])


@require_elements("vp8enc", "webmmux")
@sequence_sources
def test_sequence_encodes_to_video(source_type, tmp_path):
    write_maze_files(tmp_path, [(4, 5), (3, 2), (7, 9)])
    source = create_sequence_source(source_type, tmp_path, 3)
    video = read_output(
        f"{source} ! mazeparse ! mazesolve ! mazerender ! "
        "video/x-raw,width=64,height=64 ! videoconvert ! vp8enc ! webmmux streamable=true ! fdsink"
    )
    assert (
        len(read_output("fdsrc ! matroskademux ! vp8dec ! fdsink", video)) == 3 * 64 * 64 * 3 // 2
    )


@cpu_only
@sequence_sources
@pytest.mark.parametrize("invalid_index", [0, 1, 2])
@pytest.mark.parametrize(
    ("content", "message"), [(b"o---o\n|  |\no---o\n", "Line 2"), (b"", "The input is empty")]
)
def test_error_names_the_file_of_a_sequence(source_type, invalid_index, content, message, tmp_path):
    expected = write_maze_files(tmp_path, [(3, 2)] * 3)
    (tmp_path / str(invalid_index)).write_bytes(content)
    result = run_pipeline(
        f"{create_sequence_source(source_type, tmp_path, 3)} ! mazeparse ! fdsink"
    )
    assert result.returncode != 0 and result.stdout == b"".join(expected[:invalid_index])
    assert f"Input file {invalid_index}, counted from 0: {message}" in result.stderr.decode()


@cpu_only
@require_elements("bz2dec")
def test_decoder_after_multifilesrc_may_split_a_file(tmp_path):
    [expected] = write_maze_files(tmp_path, [(40, 50)])
    (tmp_path / "0").write_bytes(bz2.compress((tmp_path / "0").read_bytes()))
    assert (
        read_output(f"multifilesrc location={tmp_path}/%d ! bz2dec ! mazeparse ! fdsink")
        == expected
    )


@cpu_only
def test_oversized_file_is_rejected(tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(3 << 30)
    assert "limit of 2 GiB" in read_error(
        f"filesrc location={tmp_path}/huge ! mazeparse ! fakesink"
    )


def test_no_path_is_a_warning():
    result = capture_messages("fdsrc ! mazeparse ! mazesolve", b"#S#\n###\n#G#\n")
    assert "length=(int)-1" in result and "has no path" in result


def test_fitted_maze_is_centred():
    pixels = decode_image(
        "mazesrc width=10 height=10 ! mazerender ! image/png,width=400,height=200"
    )
    rows, columns = np.nonzero(get_color_mask(pixels, BLACK))
    assert pixels.shape == (200, 400, 3) and rows.max() - rows.min() > 185
    assert abs(rows.min() + rows.max() - 199) <= 1 and abs(columns.min() + columns.max() - 399) <= 1


@require_elements("vp8enc", "webmmux")
def test_stream_encodes_to_video():
    render = "mazesolve ! mazerender ! {},width=320,height=180"
    video = read_output(
        f"mazesrc num-buffers=10 ! {render.format('video/x-raw')} ! videoconvert"
        " ! vp8enc deadline=1 target-bitrate=8000000 ! webmmux streamable=true ! fdsink"
    )
    decoded = read_output(
        "fdsrc ! matroskademux ! vp8dec ! videoconvert ! video/x-raw,format=GRAY8 ! fdsink", video
    )
    frames = np.frombuffer(decoded, np.uint8).reshape(-1, 180, 320)
    assert len(frames) == 10
    for seed, frame in enumerate(frames):
        image = decode_image(f"mazesrc seed={seed} ! {render.format('image/png')}")
        expected_luma = image @ [0.299, 0.587, 0.114]
        # VP8 is lossy, but the luma of a wall, the path and a passage differ by over 100.
        assert np.abs(frame - expected_luma).max() < 50, seed


@cpu_only
@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("mazesrc width=0", "0x32 is out of range"),
        ("mazesrc width=32769 height=32768", "32769x32768 is out of range"),
        ("mazesrc braid=50", "`braid` is 50"),
        ("mazesrc algorithm=wilson backend=cuda", "wilson algorithm is sequential"),
        ("mazesrc ! mazesolve start=32,0", "The start, 32,0, is outside the maze"),
        ("mazesrc ! mazesolve goal=3", "goal=3 is not a cell"),
        ("fdsrc ! mazeparse ! mazesolve", "The maze has no start"),
        ("fdsrc ! mazeparse ! mazesolve start=0,0", "See the property goal."),
        ("mazesrc braid=-1", "See the property braid=-1."),
        ("mazesrc algorithm=wilson width=65537", "See the property algorithm=wilson."),
        ("mazesrc ! mazerender passage-size=999999", "See the property passage-size=999999."),
        ("mazesrc ! mazerender ! mazeparse", "put pngdec or jpegdec before mazeparse"),
        ("fdsrc ! mazeparse ! mazesolve start=0,0 goal=1,0", "The goal, 1,0, is a solid cell"),
        ("mazesrc ! mazerender wall-size=-1", "wall-size=-1 is out of range"),
        ("mazesrc ! mazerender passage-size=1000000", "cannot fit"),
        ("mazesrc ! mazerender ! video/x-raw,width=64,height=99", "cannot fit in 64x99 pixels"),
        ("mazesrc ! mazerender passage-size=1000 ! video/x-raw", "past the limit of 2 GiB"),
    ],
)
def test_errors_name_their_cause(pipeline, message):
    grid = b"type octile\nheight 1\nwidth 2\nmap\n.@\n"
    assert message in read_error(f"{pipeline} ! fakesink", grid)


@cpu_only
def test_corrupt_file_produces_no_image():
    result = run_pipeline("fdsrc ! mazeparse ! mazerender ! fdsink", b"o---o\n|  |\no---o\n")
    assert result.returncode != 0 and not result.stdout and b"Line 2" in result.stderr


@pytest.mark.parametrize("source", ["mazesrc", "mazesrc algorithm=backtracker num-buffers=3"])
def test_auto_selects_cpu_for_small_job(source):
    assert get_auto_backends(f"{source} ! mazesolve ! mazerender") == ["cpu"] * 3


@cuda_only
def test_auto_selects_backend_by_total_chain_cost():
    source = "mazesrc width=4 height=4 num-buffers=200000 ! mazesolve"
    assert get_auto_backends(f"{source} ! identity eos-after=2") == ["cpu"] * 2
    chain = f"{source} ! mazerender passage-size=100 ! identity eos-after=2"
    assert get_auto_backends(chain) == ["cuda"] * 3


@simulator_only
def test_grid_without_walls_uses_under_48_bytes_per_cell(tmp_path):
    stats_path = tmp_path / "stats"
    source = "videotestsrc pattern=white num-buffers=1 ! video/x-raw,width=256,height=256"
    environment = {name: value for name, value in os.environ.items() if name != "GPF_DEBUG_MEMORY"}
    subprocess.run(
        build_command(f"{source} ! mazeparse ! mazesolve start=0,0 goal=255,255 ! fakesink"),
        env=environment | {"CUDASIM_STATS": str(stats_path)},
        check=True,
    )
    assert read_simulator_counts(stats_path)["peak_device_bytes"] < 48 * 256 * 256


@simulator_only
def test_only_the_png_is_downloaded(tmp_path):
    stats_path = tmp_path / "stats"
    png = read_output(
        f"mazesrc width=512 height=512 ! mazesolve ! queue ! {RENDER_1PX} ! fdsink",
        CUDASIM_STATS=str(stats_path),
    )
    counts = read_simulator_counts(stats_path)
    assert counts["device_to_host_bytes"] < len(png) + 4096
    assert counts["host_to_device_bytes"] < 4096
