"""A byte filter enlarges the reads of a directly linked fdsrc, unless they are observable."""

import base64
import fcntl
import os
import random
import subprocess

import pytest
from launch import build_command

PLAIN = random.Random(1).randbytes(3 * 4096 * 4)
DEFAULT_PIPE_SIZE = 65536


def run_on_a_filled_pipe(pipeline):
    """Returns the output, and the capacity that the pipe has afterwards."""
    reader, writer = os.pipe()
    os.write(writer, PLAIN)
    os.close(writer)
    with os.fdopen(reader) as stdin:
        output = subprocess.check_output(build_command(f"{pipeline} ! fdsink"), stdin=stdin)
        return output, fcntl.fcntl(reader, fcntl.F_GETPIPE_SZ)


def test_a_default_source_gets_a_larger_pipe():
    assert run_on_a_filled_pipe("fdsrc ! base64enc") == (base64.b64encode(PLAIN), 2**20)


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [
        ("fdsrc num-buffers=3 ! base64enc", base64.b64encode(PLAIN[: 3 * 4096])),
        ("fdsrc ! identity eos-after=4 ! base64enc", base64.b64encode(PLAIN[: 3 * 4096])),
        ("fdsrc blocksize=1000 ! base64enc", base64.b64encode(PLAIN)),
        (
            "fdsrc ! base64enc framing=frame",
            b"".join(base64.b64encode(PLAIN[i : i + 4096]) for i in range(0, len(PLAIN), 4096)),
        ),
    ],
    ids=["num-buffers", "indirect", "blocksize", "frames"],
)
def test_other_sources_keep_their_buffers(pipeline, expected):
    assert run_on_a_filled_pipe(pipeline) == (expected, DEFAULT_PIPE_SIZE)
