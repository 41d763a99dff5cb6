"""What the tests of the maze elements share."""

import io
import os
import re
import subprocess

import numpy as np
from launch import build_command, read_output
from PIL import Image

WHITE, BLACK, PATH_COLOR = (255, 255, 255), (0, 0, 0), (0xFF, 0x55, 0x33)
START, GOAL, PATH, SOLID, WEST, NORTH, EAST, SOUTH = (1 << bit for bit in range(8))


def decode_image(pipeline, stdin=b""):
    return np.asarray(
        Image.open(io.BytesIO(read_output(f"{pipeline} ! fdsink", stdin))).convert("RGB")
    )


def encode_image(image, image_format="PNG", **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def get_color_mask(pixels, color):
    return (pixels == color).all(axis=2)


def capture_messages(pipeline, stdin=b"", **env):
    arguments = [
        "-mv" if argument == "-q" else argument
        for argument in build_command(f"{pipeline} ! fakesink")
    ]
    result = subprocess.run(
        arguments, input=stdin, env=os.environ | env, timeout=300, capture_output=True
    )
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode()


def get_path_lengths(pipeline, stdin=b""):
    return [
        int(length)
        for length in re.findall(
            r"maze-solved, length=\(int\)(-?\d+)", capture_messages(pipeline, stdin)
        )
    ]


def get_path_points(pipeline, stdin=b""):
    """The x,y pairs that a pipeline reports. It must end with mazesolve or its properties."""
    messages = capture_messages(f"{pipeline} report-path=true", stdin)
    length, path = re.search(r"maze-solved, length=\(int\)(-?\d+).* path=(.*)", messages).groups()
    points = np.array(re.findall(r"\d+", path), int).reshape(-1, 2)
    assert len(points) == int(length) + 1
    return points
