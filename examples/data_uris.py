"""Encodes video frames as PNG data URIs, and prints a line of JSON for each.

Usage: python3 data_uris.py [SOURCE...], where SOURCE is a pipeline that produces video,
   or: python3 data_uris.py --file FILE, for a video or image file with any name.
"""

import json
import os
import sys
from collections.abc import Iterator

import gi

gi.require_version("Gst", "1.0")
from gi.repository import GLib, Gst  # noqa: E402

ENCODER = (
    "! videoconvert ! gpupngenc ! base64enc data-uri=true "
    "! appsink name=out sync=false max-buffers=4"
)


def create_pipeline(arguments: list[str]) -> Gst.Pipeline:
    if len(arguments) == 2 and arguments[0] == "--file":
        # A backslash or a quote in a file name would be syntax in the pipeline description.
        descriptor = os.open(arguments[1], os.O_RDONLY)
        if os.path.sameopenfile(descriptor, sys.stdout.fileno()):
            sys.exit(f"The input {arguments[1]} is also the output.")
        return Gst.parse_launch(f"fdsrc fd={descriptor} ! decodebin {ENCODER}")
    if len(arguments) > 1:
        # As in gst-launch-1.0, a space within one of several arguments is part of a value.
        return Gst.parse_launchv(arguments + ENCODER.split())
    source = arguments[0] if arguments else "videotestsrc num-buffers=3"
    return Gst.parse_launch(f"{source} {ENCODER}")


def generate_data_uris(pipeline: Gst.Pipeline) -> Iterator[tuple[float, str]]:
    """Yields the timestamp in seconds and the URI of each frame."""
    sink = pipeline.get_by_name("out")
    pipeline.set_state(Gst.State.PLAYING)
    try:
        while True:
            # Read before the bus, because an element posts its error before it sends EOS.
            is_eos = sink.get_property("eos")
            if sample := sink.emit("try-pull-sample", Gst.SECOND // 10):
                buffer = sample.get_buffer()
                yield buffer.pts / Gst.SECOND, buffer.extract_dup(0, buffer.get_size()).decode()
            elif error := pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR):
                raise error.parse_error()[0]
            elif is_eos:
                return
    finally:
        pipeline.set_state(Gst.State.NULL)


if __name__ == "__main__":
    Gst.init([])
    try:
        for seconds, uri in generate_data_uris(create_pipeline(sys.argv[1:])):
            print(json.dumps({"time": seconds, "uri": uri}))
    except (GLib.Error, OSError) as error:
        sys.exit(str(error))
