"""Records what reaches the end of a pipeline, and runs the scenarios of `scenarios.py`."""

import bz2
import importlib.util
import json
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

TIMEOUT_SECONDS = 60
SECOND = 10**9
# Set on any buffer whose memory was replaced; it says nothing about the media.
BUFFER_FLAG_TAG_MEMORY = 0x4000

CAPS_PATTERN = re.compile(r'GstEventCaps, caps=\(\w+\)"?(.*?)"?;\) ')
BUFFER_PATTERN = re.compile(
    r"\((\d+) bytes, dts: (\S+), pts: ?(\S+), duration: (\S+), .*flags: ([0-9a-f]{8})"
)

needs_gi = pytest.mark.skipif(not importlib.util.find_spec("gi"), reason="needs python3-gi")


@dataclass(frozen=True)
class Buffer:
    """One recorded buffer. Times are in nanoseconds, or None where they are unset."""

    data: bytes
    caps: str | None
    pts: int | None
    dts: int | None
    duration: int | None
    running_time: int | None
    flags: int


@cache
def has_element(name):
    return not subprocess.call(["gst-inspect-1.0", "--exists", name], timeout=TIMEOUT_SECONDS)


def run_pipeline(pipeline, option="-q"):
    """Returns the finished gst-launch-1.0 process. Skips the test if a stock element is absent."""
    result = subprocess.run(
        ["gst-launch-1.0", option, "--no-fault", *shlex.split(pipeline)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
    )
    missing = re.search(r'no element "(\w+)"', result.stderr.decode())
    if missing and not missing[1].startswith(("base64", "bwt", "gpu", "maze")):
        pytest.skip(f"GStreamer lacks {missing[1]}")
    return result


def read_output(pipeline, option="-q"):
    """Returns the standard output of a pipeline that must succeed."""
    result = run_pipeline(pipeline, option)
    assert result.returncode == 0, f"{pipeline}\n{result.stderr.decode()}"
    return result.stdout


def parse_time(text):
    if text == "none":
        return None
    hours, minutes, seconds, nanoseconds = map(int, re.split("[:.]", text))
    return ((hours * 60 + minutes) * 60 + seconds) * SECOND + nanoseconds


def parse_running_time_offset(segment):
    """Returns running time minus timestamp for a serialized segment, or None if it is not TIME."""
    fields = dict(re.findall(r"(\w+)=\(\w+\)(\w+)", segment.replace("\\", "")))
    if "time" not in fields["format"].lower():
        return None
    return int(fields["base"]) - int(fields["start"]) - int(fields["offset"])


def record_buffers(pipeline, output_directory):
    """Appends a sink to `pipeline`, runs it, and returns the buffers that reached the sink."""
    path = output_directory / "recording"
    sink = f"identity name=recorder silent=false ! filesink append=true location={path}"
    path.write_bytes(b"")
    log = read_output(f"{pipeline} ! {sink}", "-v").decode(errors="replace")
    buffers, caps, running_time_offset = [], None, None
    with path.open("rb") as output:
        for line in log.splitlines():
            if "recorder: last-message = event" in line and "GstEventCaps," in line:
                caps = CAPS_PATTERN.search(line)[1].replace("\\", "")
            elif "recorder: last-message = event" in line and "GstEventSegment," in line:
                running_time_offset = parse_running_time_offset(line)
            elif "recorder: last-message = chain" in line:
                size, *times, flags = BUFFER_PATTERN.search(line).groups()
                dts, pts, duration = map(parse_time, times)
                is_timed = pts is not None and running_time_offset is not None
                running_time = pts + running_time_offset if is_timed else None
                flags = int(flags, 16) & ~BUFFER_FLAG_TAG_MEMORY
                data = output.read(int(size))
                buffers.append(Buffer(data, caps, pts, dts, duration, running_time, flags))
        assert not output.read(), "the output file has bytes of buffers that were not logged"
    return buffers


def run_scenario(name, **arguments):
    """Calls the function `name` of scenarios.py in a child process, and returns its result."""
    result = subprocess.run(
        [sys.executable, Path(__file__).with_name("scenarios.py"), name],
        input=json.dumps(arguments),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def decompress_streams(data):
    """Returns the content of each .bz2 stream in `data`; the last one may be truncated."""
    contents = []
    while data:
        decompressor = bz2.BZ2Decompressor()
        contents.append(decompressor.decompress(data))
        data = decompressor.unused_data
    return contents
