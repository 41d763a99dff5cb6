"""Application code for what gst-launch-1.0 cannot do: seeks, relinking, queries, bus handlers.

Usage: scenarios.py FUNCTION, with a JSON object of keyword arguments on standard input. The result
is printed as JSON, with bytes in hexadecimal. The caller enforces the timeout.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402


def wait_for_message(pipeline, message_type):
    message = pipeline.get_bus().timed_pop_filtered(
        Gst.CLOCK_TIME_NONE, message_type | Gst.MessageType.ERROR
    )
    if message.type == Gst.MessageType.ERROR:
        error, debug = message.parse_error()
        pipeline.set_state(Gst.State.NULL)
        sys.exit(f"{error.message}\n{debug}")


def play_until_eos(pipeline):
    pipeline.set_state(Gst.State.PLAYING)
    wait_for_message(pipeline, Gst.MessageType.EOS)
    pipeline.set_state(Gst.State.NULL)


def create_recording_pipeline(description):
    """Returns the pipeline with a sink appended, and the list that receives its buffers."""
    pipeline = Gst.parse_launch(f"{description} ! fakesink name=sink signal-handoffs=true")
    buffers = []

    def record_buffer(_sink, buffer, _pad):
        buffers.append({"pts": buffer.pts, "data": buffer.extract_dup(0, buffer.get_size()).hex()})

    pipeline.get_by_name("sink").connect("handoff", record_buffer)
    return pipeline, buffers


def seek_time_after_preroll(description, start, stop):
    """Returns the buffers rendered after a flushing seek to [start, stop), in nanoseconds."""
    pipeline, buffers = create_recording_pipeline(description)
    pipeline.set_state(Gst.State.PAUSED)
    wait_for_message(pipeline, Gst.MessageType.ASYNC_DONE)
    flags = Gst.SeekFlags.FLUSH | Gst.SeekFlags.ACCURATE
    if not pipeline.seek(
        1.0, Gst.Format.TIME, flags, Gst.SeekType.SET, start, Gst.SeekType.SET, stop
    ):
        pipeline.set_state(Gst.State.NULL)
        sys.exit(f"The TIME seek to {start} was rejected.")
    play_until_eos(pipeline)
    return buffers


def seek_bytes_before_start(description, start, stop):
    """Returns the buffers rendered after the element `source` gets a BYTES seek in READY."""
    pipeline, buffers = create_recording_pipeline(description)
    pipeline.set_state(Gst.State.READY)
    assert pipeline.get_by_name("source").seek(
        1.0, Gst.Format.BYTES, Gst.SeekFlags.NONE, Gst.SeekType.SET, start, Gst.SeekType.SET, stop
    )
    play_until_eos(pipeline)
    return buffers


def query_sink_caps(description, offered_caps):
    """Returns the subset of `offered_caps` that the first element accepts, preferred first."""
    element = Gst.parse_bin_from_description(f"{description} ! fakesink", True)
    caps = element.get_static_pad("sink").query_caps(Gst.Caps.from_string(offered_caps))
    return [caps.copy_nth(index).to_string() for index in range(caps.get_size())]


def relink_after_not_linked(description, caps, is_timed, unlinked_input, linked_input):
    """Pushes `unlinked_input` until the flow is NOT_LINKED, links, then pushes `linked_input`.

    Linking sends RECONFIGURE upstream. Returns the flow after that, and the output.
    """
    element = Gst.parse_launch(description)
    output, eos_received = [], threading.Event()

    def record_buffer(_pad, _parent, buffer):
        output.append(buffer.extract_dup(0, buffer.get_size()))
        return Gst.FlowReturn.OK

    def record_event(_pad, _parent, event):
        if event.type == Gst.EventType.EOS:
            eos_received.set()
        return True

    def push_buffer(data, index):
        buffer = Gst.Buffer.new_wrapped(bytes.fromhex(data))
        if is_timed:
            buffer.pts = index * Gst.SECOND
        return source_pad.push(buffer)

    source_pad = Gst.Pad.new("src", Gst.PadDirection.SRC)
    sink_pad = Gst.Pad.new("sink", Gst.PadDirection.SINK)
    sink_pad.set_chain_function_full(record_buffer)
    sink_pad.set_event_function_full(record_event)
    source_pad.link(element.get_static_pad("sink"))
    source_pad.set_active(True)
    sink_pad.set_active(True)
    element.set_state(Gst.State.PLAYING)

    segment = Gst.Segment()
    segment.init(Gst.Format.TIME if is_timed else Gst.Format.BYTES)
    source_pad.push_event(Gst.Event.new_stream_start("relink"))
    source_pad.push_event(Gst.Event.new_caps(Gst.Caps.from_string(caps)))
    source_pad.push_event(Gst.Event.new_segment(segment))
    buffer_count = 0
    while (flow := push_buffer(unlinked_input, buffer_count)) == Gst.FlowReturn.OK:
        buffer_count += 1
        time.sleep(0.02)
    assert flow == Gst.FlowReturn.NOT_LINKED, flow

    element.get_static_pad("src").link(sink_pad)
    flow = push_buffer(linked_input, buffer_count + 1)
    if flow == Gst.FlowReturn.OK:
        source_pad.push_event(Gst.Event.new_eos())
        eos_received.wait()
    element.set_state(Gst.State.NULL)
    return {"flow": Gst.flow_get_name(flow), "buffers": [data.hex() for data in output]}


def replace_file_once_open(description, path, replacement_path):
    """Renames `replacement_path` to `path` at the first bus message after `path` is opened.

    The handler is synchronous, so the rename precedes whatever the posting thread does next.
    """

    def replace_file(_bus, _message):
        with lock:
            open_paths = map(os.path.realpath, Path("/proc/self/fd").iterdir())
            if os.path.exists(replacement_path) and os.path.realpath(path) in open_paths:
                os.rename(replacement_path, path)

    lock = threading.Lock()
    pipeline = Gst.parse_launch(description)
    bus = pipeline.get_bus()
    bus.enable_sync_message_emission()
    bus.connect("sync-message", replace_file)
    play_until_eos(pipeline)


if __name__ == "__main__":
    Gst.init([])
    json.dump(globals()[sys.argv[1]](**json.load(sys.stdin)), sys.stdout)
