"""Draws mazes as other programs, scanners and cameras would, with their known solutions."""

import io
import math
import random
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SUPERSAMPLING = 3
GREEN, RED, BLUE = (20, 170, 60), (230, 20, 20), (20, 40, 230)


def make_squares(count, is_inside=lambda x, y: True):
    return [
        [(x, y), (x + 1, y), (x + 1, y + 1), (x, y + 1)]
        for y in range(count)
        for x in range(count)
        if is_inside((x + 0.5) / count, (y + 0.5) / count)
    ]


def make_hexagons(count):
    radius, limit = 1 / math.sqrt(3), count // 2
    angles = [math.pi / 6 + index * math.pi / 3 for index in range(6)]
    return [
        [(q + r / 2 + radius * math.cos(a), radius * (1.5 * r + math.sin(a))) for a in angles]
        for q in range(-limit, limit + 1)
        for r in range(-limit, limit + 1)
        if abs(q + r) <= limit
    ]


def make_rings(count):
    step_count = 96

    def make_arc(radius, steps):
        angles = (2 * math.pi * step / step_count for step in steps)
        return [(radius * math.cos(angle), radius * math.sin(angle)) for angle in angles]

    cells = [make_arc(1, range(step_count))]
    for ring in range(1, count // 2):
        length = step_count // (6 << min(ring.bit_length() - 1, 3))
        for first in range(0, step_count, length):
            steps = range(first, first + length + 1)
            cells.append(make_arc(ring, steps) + make_arc(ring + 1, reversed(steps)))
    return cells


SHAPES = {
    "square": make_squares,
    "hexagon": make_hexagons,
    "round": make_rings,
    "cross": lambda count: make_squares(count, lambda x, y: min(abs(x - 0.5), abs(y - 0.5)) < 0.25),
}


@dataclass
class Style:
    shape: str = "square"
    cell_count: int = 10  # across the maze
    pitch: float = 16  # pixels
    wall: float = 2.5
    margin: float = 20
    angle: float = 0  # degrees
    paper: tuple = (255, 255, 255)
    ink: tuple = (0, 0, 0)
    opening_count: int = 2
    markers: tuple = ()  # the colours on the start and on the goal
    has_caption: bool = False
    has_frame: bool = False
    shadow: float = 0  # the fraction of the light that is lost beyond a diagonal edge
    fading: float = 0  # the fraction of the contrast that is lost in a horizontal band
    grid: float = 0  # the relative contrast of the lines of squared paper
    is_photo: bool = False  # blur, noise and uneven light
    quality: int = 0  # of JPEG; 0 for PNG


@dataclass
class MazeImage:
    file: bytes
    decoder: str
    cell_indexes: np.ndarray  # of each pixel; -1 outside the maze
    solution: list  # cell indexes


def carve_maze(rng, polygons):
    """Returns the segments between each pair of cells, and the parent of each cell in a tree."""
    cells_by_segment = defaultdict(list)
    for index, polygon in enumerate(polygons):
        vertices = [(round(x, 4), round(y, 4)) for x, y in polygon]
        for segment in pairwise(vertices + vertices[:1]):
            cells_by_segment[frozenset(segment)].append(index)
    boundaries, neighbours = defaultdict(list), defaultdict(set)
    for segment, cells in cells_by_segment.items():
        boundaries[frozenset(cells)].append(sorted(segment))
        for cell in cells:
            neighbours[cell] |= set(cells)
    top = min(range(len(polygons)), key=lambda cell: np.mean(polygons[cell], axis=0)[1])
    parents, active = {top: None}, [top]
    while active:
        cell = active[-1] if rng.random() < 0.8 else rng.choice(active)
        if unvisited := sorted(neighbours[cell] - parents.keys()):
            active.append(rng.choice(unvisited))
            parents[active[-1]] = cell
            del boundaries[frozenset((cell, active[-1]))]
        else:
            active.remove(cell)
    return boundaries, parents


def open_outer_wall(boundaries, cell, direction):
    """Removes the segment of `cell` that is farthest in `direction`, or its whole arc."""
    segments = boundaries[frozenset([cell])]
    outermost = max(segments, key=lambda segment: np.mean(segment, axis=0) @ direction)
    segments[:] = [s for s in segments if s != outermost and math.dist(*s) > 0.55]


def add_defects(image, style):
    y, x = np.mgrid[: image.height, : image.width][..., None]
    pixels = np.asarray(image, float)
    pixels += (style.ink - pixels) * style.grid * ((x % 11 == 3) | (y % 11 == 3))
    band = np.clip(2 - abs(y - image.height / 2) / style.pitch, 0, 1)
    pixels += (style.paper - pixels) * style.fading * band
    pixels *= 1 - style.shadow * (x + 2 * y > 1.4 * image.height)
    return Image.fromarray(pixels.round().astype(np.uint8))


def degrade(rng, image):
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.6)), float)
    y, x = np.mgrid[: image.height, : image.width]
    light = 1 - 0.3 * x / image.width - 0.25 * (y / image.height) ** 2
    noise = np.random.default_rng(rng.getrandbits(32)).normal(0, 4, pixels.shape)
    return Image.fromarray((pixels * light[..., None] + noise).clip(0, 255).astype(np.uint8))


def draw_maze(seed, style):
    rng = random.Random(seed)
    polygons = SHAPES[style.shape](style.cell_count)
    boundaries, parents = carve_maze(rng, polygons)
    centres = np.array([np.mean(polygon, axis=0) for polygon in polygons])
    outer_cells = [min(cells) for cells in boundaries if len(cells) == 1]
    directions = np.array([(0, -1), (0, 1), (1, 0)])
    ends = [next(iter(parents))]
    ends += [
        max(outer_cells, key=lambda c, d=d: centres[c] @ d + rng.random()) for d in directions[1:]
    ]
    for cell, direction in list(zip(ends, directions, strict=True))[: style.opening_count]:
        open_outer_wall(boundaries, cell, direction)
    solution = [ends[1]]
    while parents[solution[0]] is not None:
        solution.insert(0, parents[solution[0]])

    cos, sin = math.cos(math.radians(style.angle)), math.sin(math.radians(style.angle))
    matrix = np.array([[cos, sin], [-sin, cos]]) * style.pitch
    vertices = np.concatenate(polygons) @ matrix
    origin = style.margin + style.wall / 2 - vertices.min(axis=0)
    width, height = (int(v) for v in vertices.max(axis=0) + origin + style.margin + style.wall / 2)

    def project(points, scale=SUPERSAMPLING):
        return [tuple(point) for point in (np.array(points) @ matrix + origin) * scale]

    def draw_disc(point, radius, color):
        [(x, y)], radius = project([point]), radius * SUPERSAMPLING
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), color)

    image = Image.new("RGB", (width * SUPERSAMPLING, height * SUPERSAMPLING), style.paper)
    draw = ImageDraw.Draw(image)
    line_width = round(style.wall * SUPERSAMPLING)
    for segment in (segment for segments in boundaries.values() for segment in segments):
        draw.line(project(segment), style.ink, line_width)
        for point in segment:
            draw_disc(point, style.wall / 2 - 0.2, style.ink)
    for cell, color in zip(ends, style.markers, strict=False):
        draw_disc(centres[cell], 0.35 * (style.pitch - style.wall), color)
    if style.has_caption:
        arrow = np.array([(0, -2.5), (0, -0.8), (-0.3, -1.2), (0, -0.8), (0.3, -1.2)])
        draw.line(project(centres[ends[0]] + arrow), style.ink, line_width)
    if style.has_frame:
        draw.rectangle((6, 6, image.width - 7, image.height - 7), None, style.ink, line_width)
    image = image.reduce(SUPERSAMPLING)
    if style.has_caption:
        caption = "Maze 12: find the way out, (c) Puzzle Co."
        ImageDraw.Draw(image).text((12, height - style.margin + 4), caption, style.ink)
    image = add_defects(image, style)
    if style.is_photo:
        image = degrade(rng, image)

    indexes = Image.new("I", (width, height), -1)
    for index, polygon in enumerate(polygons):
        ImageDraw.Draw(indexes).polygon(project(polygon, 1), index)
    file = io.BytesIO()
    image.save(file, "JPEG" if style.quality else "PNG", quality=style.quality, compress_level=1)
    decoder = "jpegdec" if style.quality else "pngdec"
    return MazeImage(file.getvalue(), decoder, np.asarray(indexes), solution)


def choose_style(seed):
    """A random combination of everything that a maze with determined endpoints may have."""
    rng = random.Random(seed)
    pitch = rng.uniform(10, 26)
    paper, ink = rng.choice(
        [((255, 255, 255), (0, 0, 0))] * 3
        + [((120, 120, 120), (20, 20, 20)), ((240, 225, 180), (60, 45, 40))]
        + [((15, 15, 25), (235, 235, 235)), ((255, 255, 255), (160, 160, 160))]
        + [((250, 250, 245), (30, 60, 170))]
    )
    opening_count, markers = rng.choice(
        [(2, ())] * 4 + [(0, (GREEN, RED)), (2, (GREEN, RED)), (0, (RED, BLUE))]
    )
    has_caption, has_frame = rng.random() < 0.4, rng.random() < 0.2
    return Style(
        shape=rng.choice(["square", *SHAPES]),
        cell_count=rng.randint(8, 16),
        pitch=pitch,
        wall=rng.uniform(2, pitch / 3),
        margin=rng.uniform(pitch + 22, 60) if has_caption or has_frame else rng.choice([0, 3, 40]),
        angle=rng.choice([0, rng.uniform(-6, 6), rng.uniform(-45, 45)]),
        paper=paper,
        ink=ink,
        opening_count=opening_count,
        markers=(GREEN, RED) if markers and ink[2] > ink[0] + 50 else markers,
        has_caption=has_caption,
        has_frame=has_frame,
        is_photo=rng.random() < 0.3,
        quality=rng.choice([0, rng.randint(30, 95)]),
    )
