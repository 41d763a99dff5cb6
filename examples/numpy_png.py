"""Encodes NumPy arrays as PNG images, through appsrc and appsink.

Usage: python3 numpy_png.py IMAGE.npy > IMAGE.png

The array has dtype uint8 and the shape (height, width), or (height, width, 3 or 4) for RGB or RGBA.
"""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import gi
import numpy as np
from numpy.typing import NDArray

gi.require_version("Gst", "1.0")
from gi.repository import GLib, Gst  # noqa: E402

PIPELINE = "appsrc name=in format=time ! gpupngenc ! appsink name=out sync=false"
FORMATS_BY_PIXEL_SHAPE = {(): "GRAY8", (3,): "RGB", (4,): "RGBA"}
ROW_ALIGNMENT = 4  # GStreamer's default stride is a multiple of this.
MAX_FRAMES_IN_FLIGHT = 8


def create_sample(image: NDArray[Any]) -> Gst.Sample:
    pixel_format = FORMATS_BY_PIXEL_SHAPE.get(image.shape[2:])
    if image.dtype != np.uint8 or image.ndim < 2 or image.size == 0 or not pixel_format:
        raise ValueError(
            f"The array has dtype {image.dtype} and shape {image.shape}; expected uint8 and a "
            "non-empty (height, width), (height, width, 3) or (height, width, 4)."
        )
    height, width = image.shape[:2]
    rows = image.reshape(height, -1)
    rows = np.pad(rows, [(0, 0), (0, -rows.shape[1] % ROW_ALIGNMENT)])
    caps = f"video/x-raw,format={pixel_format},width={width},height={height},framerate=0/1"
    buffer = Gst.Buffer.new_wrapped(rows.tobytes())
    return Gst.Sample.new(buffer, Gst.Caps.from_string(caps), None, None)


def pull_array(pipeline: Gst.Pipeline) -> NDArray[np.uint8]:
    """Waits for the next output buffer. Raises GLib.Error if the pipeline fails."""
    while not (sample := pipeline.get_by_name("out").emit("try-pull-sample", Gst.SECOND // 10)):
        if message := pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR):
            raise message.parse_error()[0]
    buffer = sample.get_buffer()
    return np.frombuffer(buffer.extract_dup(0, buffer.get_size()), np.uint8)


def encode_images(images: Iterable[NDArray[Any]]) -> Iterator[NDArray[np.uint8]]:
    """Yields the bytes of one PNG file for each image, in order."""
    Gst.init([])
    pipeline = Gst.parse_launch(PIPELINE)
    source = pipeline.get_by_name("in")
    pipeline.set_state(Gst.State.PLAYING)
    try:
        in_flight_count = 0
        for image in images:
            source.emit("push-sample", create_sample(image))
            in_flight_count += 1
            if in_flight_count == MAX_FRAMES_IN_FLIGHT:
                yield pull_array(pipeline)
                in_flight_count -= 1
        source.emit("end-of-stream")
        for _ in range(in_flight_count):
            yield pull_array(pipeline)
    finally:
        pipeline.set_state(Gst.State.NULL)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        for png in encode_images([np.load(sys.argv[1])]):
            sys.stdout.buffer.write(png.tobytes())
    except (GLib.Error, OSError, EOFError, ValueError) as error:
        sys.exit(str(error))
