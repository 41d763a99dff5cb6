"""Mazes in images: outline, endpoints, threshold, cell detection, and the path drawn in them."""

import random
from dataclasses import replace

import numpy as np
import pytest
from launch import LARGE, cpu_only, find_public_data, read_error, read_output, require_elements
from maze_images import BLUE, GREEN, RED, Style, add_defects, choose_style, draw_maze
from maze_pipelines import (
    BLACK,
    PATH_COLOR,
    SOLID,
    WHITE,
    decode_image,
    encode_image,
    get_color_mask,
    get_path_lengths,
    get_path_points,
)
from PIL import Image, ImageDraw, ImageFilter

pytestmark = require_elements("pngdec", "jpegdec")
PARSE_PNG = "fdsrc ! pngdec ! mazeparse"
DARK_GROUND = {"paper": (10, 10, 30), "ink": (240, 240, 240)}


def assert_solved(maze, style, properties=""):
    """The path is in every cell of the solution, in order, and outside only at an opening."""
    points = get_path_points(
        f"fdsrc ! {maze.decoder} ! mazeparse ! mazesolve {properties}", maze.file
    )
    cells = maze.cell_indexes[points[:, 1], points[:, 0]].tolist()
    assert set(maze.solution[1:-1]) <= set(cells), style
    assert cells.count(-1) < 4 * style.pitch, style
    return cells.index(maze.solution[1]) < cells.index(maze.solution[-2])


@pytest.mark.parametrize(
    ("name", "expected_length"),
    [
        ("maze-margin.png", 327),
        ("maze-margin-1px.png", 62),
        ("maze-markers.png", 60),
        ("maze-markers-open.png", 62),
        ("maze-a-b.txt", 60),
        ("maze-spaced.txt", 62),
        ("maze-three-dashes-open.txt", 30),
        ("maze-two-dashes.txt", 30),
    ],
)
def test_cases_have_expected_lengths(name, expected_length):
    source = f"filesrc location={find_public_data(f'cases/{name}')}"
    decoder = "! pngdec" if name.endswith(".png") else ""
    assert get_path_lengths(f"{source} {decoder} ! mazeparse ! mazesolve") == [expected_length]


@cpu_only
@pytest.mark.parametrize("seed", range(90 if LARGE else 24))
def test_random_image_is_solved(seed):
    style = choose_style(seed)
    assert_solved(draw_maze(seed, style), style)


@cpu_only
@pytest.mark.parametrize(
    "style",
    [
        Style(shape="round", has_caption=True, margin=45),
        Style(shape="hexagon", angle=4, quality=40),
        Style(shape="cross", cell_count=16, angle=20),
        Style(margin=0, **DARK_GROUND),
        Style(opening_count=0, markers=(GREEN, RED), **DARK_GROUND),
        Style(has_frame=True, markers=(GREEN, BLUE), margin=12),
        Style(opening_count=3, markers=(RED, BLUE)),
        Style(paper=(110, 110, 110), is_photo=True),
    ],
)
def test_image_is_solved_from_start_to_goal(style):
    assert assert_solved(draw_maze(1, style), style)


DEFECTIVE_STYLES = {
    "shadow": Style(shadow=0.55, is_photo=True, quality=80),
    "shadow_on_dark_ground": Style(shape="round", shadow=0.6, is_photo=True, **DARK_GROUND),
    "fading": Style(fading=0.75, quality=90),
    "low_contrast": Style(ink=(220, 220, 220), wall=3, is_photo=True, quality=80),
    "thin_walls": Style(ink=(170, 170, 170), wall=0.4, angle=4, quality=85),
    "squared_paper": Style(grid=0.15, shadow=0.5, is_photo=True),
}


@cpu_only
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("style", DEFECTIVE_STYLES.values(), ids=DEFECTIVE_STYLES)
def test_defects_neither_open_nor_block_a_passage(style, seed):
    assert_solved(draw_maze(seed, style), style)


@cpu_only
@pytest.mark.parametrize("style", DEFECTIVE_STYLES.values(), ids=DEFECTIVE_STYLES)
def test_defects_do_not_hide_a_third_opening(style):
    maze = draw_maze(2, replace(style, opening_count=3))
    pipeline = f"fdsrc ! {maze.decoder} ! mazeparse ! mazesolve ! fakesink"
    assert "3 openings" in read_error(pipeline, maze.file)


@cpu_only
@pytest.mark.parametrize("seed", range(3))
def test_cycles_of_a_braided_maze_survive_a_shadow(seed):
    source = f"mazesrc seed={seed} width=14 height=14 braid=0.5"
    image = Image.fromarray(decode_image(f"{source} ! mazerender margin=20"))
    file = encode_image(add_defects(image, Style(shadow=0.6)), "JPEG", quality=90)
    actual = read_output("fdsrc ! jpegdec ! mazeparse detect-cells=true ! fdsink", file)
    assert actual == read_output(f"{source} ! fdsink")


@cpu_only
def test_solution_through_a_crack_is_an_error():
    pixels = decode_image("mazesrc width=9 height=9 ! mazerender margin=30").copy()
    pixels[126:130, 30:-30] = BLACK
    pixels[40:-40, 43:-30:24] = WHITE
    file = encode_image(Image.fromarray(pixels), "JPEG", quality=90)
    assert "too thin or too faint" in read_error("fdsrc ! jpegdec ! mazeparse ! fakesink", file)


@cpu_only
def test_large_obstacle_is_not_a_shadow():
    source = "mazesrc width=20 height=20 ! mazerender passage-size=12 wall-size=3 margin=10"
    image = Image.fromarray(decode_image(source))
    ImageDraw.Draw(image).rectangle((103, 103, 216, 216), WHITE)
    ImageDraw.Draw(image).rectangle((118, 118, 201, 201), (70, 70, 70))
    pipeline = "fdsrc ! jpegdec ! mazeparse ! mazerender passage-size=1"
    pixels = decode_image(pipeline, encode_image(image, "JPEG", quality=90))
    assert get_color_mask(pixels, BLACK)[120:200, 120:200].all()


@cpu_only
@pytest.mark.parametrize("seed", [1013, 1185])
def test_marker_with_a_light_fringe_is_open(seed):
    style = choose_style(seed)
    assert_solved(draw_maze(seed, style), style)


@cpu_only
def test_green_marker_is_the_start():
    style = Style(opening_count=0, markers=(RED, GREEN))
    assert not assert_solved(draw_maze(1, style), style)


@cpu_only
def test_single_marker_is_paired_with_the_single_opening():
    style = Style(opening_count=1, markers=(WHITE, RED))
    assert assert_solved(draw_maze(1, style), style)


@cpu_only
@pytest.mark.parametrize(
    ("style", "findings"),
    [
        (Style(opening_count=3), "3 openings (at "),
        (Style(opening_count=1, shape="round"), "1 opening (at "),
        (Style(opening_count=0), "no openings and no markers"),
        (Style(opening_count=0, markers=(GREEN, RED, RED)), "and 2 red markers (at "),
    ],
)
def test_ambiguous_endpoints_are_an_error_until_they_are_given(style, findings):
    maze = draw_maze(2, style)
    message = read_error(f"{PARSE_PNG} ! mazesolve ! fakesink", maze.file)
    assert findings in message and "Set `start` and `goal`" in message
    start, goal = (
        np.argwhere(maze.cell_indexes == maze.solution[i]).mean(axis=0).astype(int) for i in (0, -1)
    )
    assert assert_solved(maze, style, f"start={start[1]},{start[0]} goal={goal[1]},{goal[0]}")


@cpu_only
def test_start_in_the_margin_is_an_error_unless_the_margin_is_open():
    file = draw_maze(1, Style()).file
    solver = "mazesolve start=1,1 goal=9,1"
    assert "1,1, is in the margin" in read_error(f"{PARSE_PNG} ! {solver} ! fakesink", file)
    assert get_path_lengths(f"{PARSE_PNG} block-margin=false ! {solver}", file) == [8]


@cpu_only
def test_blocked_maze_has_no_path_around_it():
    pixels = decode_image("mazesrc width=9 height=9 ! mazerender margin=30").copy()
    pixels[126:130, 30:-30] = BLACK
    assert get_path_lengths(f"{PARSE_PNG} ! mazesolve", encode_image(Image.fromarray(pixels))) == [
        -1
    ]


@cpu_only
def test_polarity_selects_the_walls():
    file = encode_image(Image.fromarray(np.array([[0, 255, 255]], np.uint8)))
    assert read_output(f"{PARSE_PNG} ! fdsink", file) == bytes([SOLID, 0, 0])
    assert read_output(f"{PARSE_PNG} polarity=inverted ! fdsink", file) == bytes([0, SOLID, SOLID])


@cpu_only
@pytest.mark.parametrize("seed", range(60) if LARGE else [*range(16), 45])
def test_detect_cells_recovers_a_scaled_maze(seed):
    rng = random.Random(seed)
    algorithm = rng.choice(["kruskal", "sidewinder", "backtracker", "wilson"])
    source = (
        f"mazesrc seed={seed} width={rng.randint(4, 30)} height={rng.randint(4, 30)} "
        f"algorithm={algorithm} braid={rng.choice([0, 0.3])}"
    )
    passage_size, wall_size = rng.choice([(20, 4), (14, 2), (8, 8), (12, 3)])
    image = Image.fromarray(
        decode_image(
            f"{source} {rng.choice(['', '! mazesolve'])} ! mazerender marks={seed % 2 == 0} "
            f"passage-size={passage_size} wall-size={wall_size} margin={rng.choice([0, 7, 50])}"
        )
    )
    scale = rng.uniform(max(1.6 / wall_size, 6 / passage_size), 2)
    image = image.resize(
        (round(image.width * scale), round(image.height * scale)),
        rng.choice([Image.Resampling.NEAREST, Image.Resampling.BILINEAR, Image.Resampling.LANCZOS]),
    )
    file = encode_image(image, "JPEG", quality=rng.randint(40, 95))
    # The default IDCT overflows on sharp edges at low quality, which inverts pixels.
    parser = "fdsrc ! jpegdec idct-method=islow ! mazeparse detect-cells=true"
    actual = read_output(f"{parser} ! fdsink", file)
    assert actual == read_output(f"{source} ! fdsink")


@cpu_only
@pytest.mark.parametrize("style", [Style(shape="round"), Style(shape="hexagon"), Style(angle=5)])
def test_detect_cells_rejects_other_lattices(style):
    message = read_error(f"{PARSE_PNG} detect-cells=true ! fakesink", draw_maze(1, style).file)
    assert "no rectangular lattice" in message and "detect-cells=true" in message


@cpu_only
def test_detect_cells_rejects_markers_that_fill_narrow_passages():
    source = "mazesrc width=9 height=9 ! mazerender passage-size=4 wall-size=4 marks=true"
    file = read_output(f"{source} start-color=0 goal-color=0 ! fdsink")
    assert "under 6 pixels wide" in read_error(f"{PARSE_PNG} detect-cells=true ! fakesink", file)


@cpu_only
def test_detect_cells_rejects_blurred_colors_in_narrow_passages():
    source = "mazesrc width=9 height=9 ! mazesolve ! mazerender passage-size=3 wall-size=3"
    file = encode_image(Image.fromarray(decode_image(source)), "JPEG", quality=80)
    assert "too narrow" in read_error(
        "fdsrc ! jpegdec ! mazeparse detect-cells=true ! fakesink", file
    )


def dilate(mask, radius):
    return (
        np.asarray(Image.fromarray(mask).convert("L").filter(ImageFilter.MaxFilter(2 * radius + 1)))
        > 0
    )


@pytest.mark.parametrize("shape", ["square", "round"])
def test_drawn_path_is_wide_and_centred(shape):
    maze = draw_maze(3, Style(shape, cell_count=6, pitch=24, wall=4, margin=8))
    pipeline = f"{PARSE_PNG} ! mazesolve ! mazerender passage-size=1"
    pixels = decode_image(pipeline, maze.file)
    path, walls = get_color_mask(pixels, PATH_COLOR), get_color_mask(pixels, BLACK)
    assert (dilate(walls, 2) & path).sum() < 0.01 * path.sum()
    assert dilate(~dilate(~path, 3), 3).sum() > 0.9 * path.sum()
    assert set(maze.cell_indexes[path].tolist()) - {-1} == set(maze.solution)
    raw = f"{pipeline} ! video/x-raw ! fdsink"
    assert read_output(raw, maze.file) == read_output(raw, maze.file, GPF_BACKEND="cpu")


@pytest.mark.parametrize("clearance", [0, 1, 3])
def test_clearance_gives_the_shortest_path_among_inflated_obstacles(clearance):
    image = Image.new("L", (60, 40), 255)
    for box in [(18, 0, 20, 10), (18, 14, 20, 28), (36, 12, 44, 39), (53, 3, 55, 5)]:
        ImageDraw.Draw(image).rectangle(box, 0)
    solid = np.asarray(image) == 0
    blocked = dilate(solid, clearance) if clearance else solid
    solver = f"{PARSE_PNG} ! mazesolve start=3,12 goal=56,30"
    points = get_path_points(f"{solver} clearance={clearance}", encode_image(image))
    assert not blocked[points[:, 1], points[:, 0]].any()
    assert (np.abs(np.diff(points, axis=0)).sum(axis=1) == 1).all()
    assert points[[0, -1]].tolist() == [[3, 12], [56, 30]]
    rows = ("".join("#" if cell else "." for cell in row) for row in blocked)
    reference = "fdsrc ! mazeparse ! mazesolve start=3,12 goal=56,30 backend=cpu"
    assert get_path_lengths(reference, "\n".join(rows).encode()) == [len(points) - 1]
    cells = read_output(f"{solver} clearance={clearance} ! fdsink", encode_image(image))
    assert np.array_equal(np.frombuffer(cells, np.uint8) & 0xF8, solid.ravel() * SOLID)


@cpu_only
@pytest.mark.parametrize("seed", range(4))
def test_blank_paper_in_a_shadow_is_not_a_wall(seed):
    style = Style("round", ink=(160, 160, 160), margin=90, is_photo=True, quality=42)
    file = draw_maze(seed, style).file
    pixels = decode_image("fdsrc ! jpegdec ! mazeparse ! mazerender passage-size=1", file)
    walls = get_color_mask(pixels, BLACK)
    assert walls[80:-80, 80:-80].any()
    assert walls.sum() == walls[80:-80, 80:-80].sum()
