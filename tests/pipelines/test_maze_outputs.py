"""SVG, margins, marks, animation, masks, random seeds, and the recipes that use them."""

import io
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from launch import SOURCE, cpu_only, read_error, read_output, require_elements
from maze_images import Style, draw_maze
from maze_pipelines import (
    BLACK,
    EAST,
    GOAL,
    NORTH,
    PATH,
    PATH_COLOR,
    SOLID,
    SOUTH,
    START,
    WEST,
    WHITE,
    capture_messages,
    decode_image,
    get_color_mask,
    get_path_lengths,
    get_path_points,
)
from PIL import Image, ImageDraw

MAZE = "mazesrc width=9 height=7 seed=3 braid=0.7"
GRID = b"# ###\n#   #\n#   #\n### #\n"
SECOND = 10**9


@pytest.fixture
def ring_mask(tmp_path):
    image = Image.new("L", (200, 200), 255)
    ImageDraw.Draw(image).ellipse((0, 0, 199, 199), None, 0, 60)
    image.save(tmp_path / "mask.png")
    return tmp_path / "mask.png"


@require_elements("rsvgdec")
@pytest.mark.parametrize(
    "source", [MAZE, "fdsrc ! mazeparse", "mazesrc width=14 height=12 mask={mask}"]
)
def test_svg_has_the_pixels_of_the_png(source, ring_mask):
    pipeline = f"{source.format(mask=ring_mask)} ! mazesolve ! mazerender margin=9 marks=true"
    expected = decode_image(pipeline, GRID)
    actual = decode_image(f"{pipeline} ! image/svg+xml ! rsvgdec ! videoconvert ! pngenc", GRID)
    # Only the edge of the start's disc is anti-aliased.
    assert actual.shape == expected.shape and (actual != expected).any(axis=2).sum() < 100


@cpu_only
def test_svg_merges_collinear_walls():
    svg = ElementTree.fromstring(read_output(f"{MAZE} ! mazerender ! image/svg+xml ! fdsink"))
    walls = svg.find(".//*[@id='walls']").get("d")
    starts, ends = set(), set()
    for x, y, direction, length in re.findall(r"M(\d+) (\d+)([hv])(\d+)", walls):
        position, line = (int(x), y) if direction == "h" else (int(y), x)
        starts.add((direction, line, position))
        ends.add((direction, line, position + int(length)))
    assert "M0 0v168" in walls and not starts & ends


def test_margin_surrounds_the_same_pixels():
    expected = np.pad(
        decode_image(f"{MAZE} ! mazerender"), [(5, 5), (5, 5), (0, 0)], constant_values=255
    )
    assert np.array_equal(decode_image(f"{MAZE} ! mazerender margin=5"), expected)
    fitted = decode_image(f"{MAZE} ! mazerender margin=40 ! image/png,width=300,height=300")
    assert 40 <= np.nonzero(get_color_mask(fitted, BLACK))[1].min() < 46


@cpu_only
def test_text_with_a_margin_is_the_same_maze():
    text = read_output(f"{MAZE} ! mazerender margin=32 ! text/plain ! fdsink")
    assert text.startswith(b"\n\n    o") and text.endswith(b"o\n\n\n")
    assert read_output("fdsrc ! mazeparse ! fdsink", text) == read_output(f"{MAZE} ! fdsink")


def test_reported_path_is_the_marked_one():
    cells = np.frombuffer(read_output(f"{MAZE} ! mazesolve ! fdsink"), np.uint8).reshape(7, 9)
    points = get_path_points(f"{MAZE} ! mazesolve")
    visited = cells[points[:, 1], points[:, 0]]
    assert (visited & PATH).all() and len(visited) == np.count_nonzero(cells & PATH)
    assert visited[0] & START and visited[-1] & GOAL
    assert (np.abs(np.diff(points, axis=0)).sum(axis=1) == 1).all()
    assert "path=" not in capture_messages(f"{MAZE} ! mazesolve")


@pytest.mark.parametrize("source", [MAZE, "fdsrc ! pngdec ! mazeparse"])
def test_animated_path_grows_to_the_solution(source):
    file = draw_maze(1, Style(cell_count=4, margin=4)).file
    caps = "video/x-raw,format=GRAY8,width=120,height=100"
    durations = f"solve-duration={SECOND} hold-duration={SECOND // 2}"
    video = read_output(
        f"{source} ! mazesolve ! mazerender {durations} ! {caps},framerate=6/1 ! fdsink", file
    )
    frames = np.frombuffer(video, np.uint8).reshape(-1, 100 * 120)
    assert frames[0].tobytes() == read_output(f"{source} ! mazerender ! {caps} ! fdsink", file)
    solved = read_output(f"{source} ! mazesolve ! mazerender ! {caps} ! fdsink", file)
    assert [frame.tobytes() == solved for frame in frames] == [False] * 5 + [True] * 4
    paths = frames != frames[0]
    assert (np.diff(paths.sum(axis=1))[:5] > 0).all() and not (paths[:-1] & ~paths[1:]).any()


@cpu_only
def test_animations_of_a_stream_are_consecutive():
    pipeline = f"{MAZE} num-buffers=3 ! mazesolve ! mazerender solve-duration={SECOND // 10}"
    messages = capture_messages(f"{pipeline} ! video/x-raw ! identity silent=false")
    times = re.findall(r"pts: 0:00:([\d.]+), duration: 0:00:0([\d.]+)", messages)
    assert np.allclose(np.array(times, float), [(index / 30, 1 / 30) for index in range(9)])


@pytest.mark.parametrize("algorithm", ["kruskal", "sidewinder", "backtracker backend=cpu"])
def test_masked_maze_is_a_spanning_tree_of_the_shape(algorithm, ring_mask):
    source = f"mazesrc width=30 height=20 algorithm={algorithm} mask={ring_mask}"
    output = read_output(f"{source} ! fdsink")
    assert output == read_output(f"{source} ! fdsink", GPF_BACKEND="cpu")
    cells = np.frombuffer(output, np.uint8).reshape(20, 30)
    inside = cells & SOLID == 0
    radii = np.hypot(*(np.mgrid[:20, :30] - np.array([9.5, 14.5])[:, None, None]))
    assert inside[(radii > 4.5) & (radii < 9.5)].all()
    assert not inside[(radii < 3.5) | (radii > 10.5)].any()

    steps = {WEST: (0, -1), NORTH: (-1, 0), EAST: (0, 1), SOUTH: (1, 0)}
    visited, pending, passage_count = set(), [tuple(np.argwhere(cells & START)[0])], 0
    while pending:
        y, x = pending.pop()
        if 0 <= y < 20 and (y, x) not in visited:
            visited.add((y, x))
            neighbours = [
                (y + dy, x + dx) for wall, (dy, dx) in steps.items() if not cells[y, x] & wall
            ]
            passage_count += len(neighbours)
            pending += neighbours
    assert len(visited) == inside.sum() and passage_count == 2 * (len(visited) - 1) + 2


def test_masked_maze_is_blank_outside_and_is_read_back(ring_mask):
    source = f"mazesrc width=20 height=20 braid=0.3 mask={ring_mask}"
    pixels = decode_image(f"{source} ! mazerender")
    assert (pixels[:50, :50] == WHITE).all() and (pixels[220:260, 220:260] == WHITE).all()
    parsed = f"{source} ! mazerender ! video/x-raw ! mazeparse detect-cells=true ! mazesolve"
    assert get_path_lengths(parsed) == get_path_lengths(f"{source} ! mazesolve")


@cpu_only
def test_random_seed_is_reported(tmp_path):
    file_sink = f"queue ! filesink location={tmp_path}/maze"
    source = f"mazesrc random-seed=true ! tee name=t ! {file_sink} t. ! queue"
    seeds = [
        re.search(r"maze-seed, seed=\(guint64\)(\d+)", capture_messages(source))[1]
        for _ in range(2)
    ]
    assert seeds[0] != seeds[1]
    assert (tmp_path / "maze").read_bytes() == read_output(f"mazesrc seed={seeds[1]} ! fdsink")


@cpu_only
@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("mazesrc mask=/dev/null", "cannot be read as a PNG file"),
        ("mazesrc width=1 height=1 mask={mask}", "covers no cell"),
        ("mazesrc ! mazesolve clearance=1", "requires a grid"),
        ("fdsrc ! mazeparse ! mazesolve clearance=1", "The start, 1,0, has fewer than 1 open"),
        ("mazesrc ! mazerender margin=-1", "margin=-1 is out of range"),
        ("mazesrc ! mazerender solve-duration=-1", "solve-duration=-1 is out of range"),
        ("mazesrc ! mazerender margin=20 ! image/png,width=99,height=99", "needs 105x105"),
    ],
)
def test_errors_name_their_cause(pipeline, message, tmp_path):
    image = Image.new("L", (9, 9), 255)
    image.putpixel((0, 0), 0)
    image.save(tmp_path / "corner.png")
    assert message in read_error(
        pipeline.format(mask=tmp_path / "corner.png") + " ! fakesink", GRID
    )


def run_recipe(*arguments):
    return subprocess.check_output([SOURCE / "examples/recipes.sh", *arguments], timeout=300)


@cpu_only
def test_puzzle_sheet_has_each_maze_with_and_without_its_path():
    pages = run_recipe("puzzle_sheet", "7", "/dev/stdout").decode().split("<section>")[1:]
    puzzles, solutions = (re.findall(r'id="walls".*?/>', page, re.S) for page in pages)
    assert len(set(puzzles)) == 6 and puzzles == solutions
    assert [page.count('id="path"') for page in pages] == [0, 6]


@cpu_only
@require_elements("jpegdec", "decodebin")
def test_solve_image_draws_the_path_in_a_photo(tmp_path):
    (tmp_path / "photo").write_bytes(draw_maze(1, Style(angle=3, is_photo=True, quality=70)).file)
    image = Image.open(io.BytesIO(run_recipe("solve_image", tmp_path / "photo", "/dev/stdout")))
    assert get_color_mask(np.asarray(image.convert("RGB")), PATH_COLOR).mean() > 0.02
