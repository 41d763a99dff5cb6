"""The two GStreamer bugs that plugins/core/errors.c works around.

A test with stock elements fails once GStreamer has fixed its bug: restrict the workaround to the
earlier versions then.
"""

import os
import shlex
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest
from launch import cpu_only

TIMEOUT_SECONDS = 60


@pytest.fixture
def fifo_path(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    return tmp_path / "fifo"


@contextmanager
def start_pipeline(pipeline):
    """Yields the gst-launch-1.0 process, whose `stdout` has all its messages, untranslated."""
    with subprocess.Popen(
        ["gst-launch-1.0", "--no-fault", *shlex.split(pipeline)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"LC_ALL": "C"},
        text=True,
    ) as process:
        watchdog = threading.Timer(TIMEOUT_SECONDS, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def wait_for_line(process, text):
    assert any(text in line for line in process.stdout), f"no line contains {text!r}"


@contextmanager
def fail_before_main_loop(failing_branch, fifo_path):
    """Blocks the main thread in another source's open() until `failing_branch` has posted an error.

    A bin starts the source of its longest branch last.
    """
    blocking_branch = f"filesrc location={fifo_path} ! identity ! identity ! fakesink"
    with start_pipeline(f"{blocking_branch} {failing_branch}") as process:
        wait_for_line(process, "doesn't want to preroll")
        time.sleep(0.5)  # The quit follows that line, and the source may post a second error.
        fifo_path.write_bytes(b"")
        yield process


@cpu_only
def test_gst_launch_hangs_on_a_stock_error_before_its_main_loop(fifo_path):
    with fail_before_main_loop("fakesrc ! identity error-after=1 ! fakesink", fifo_path) as process:
        wait_for_line(process, "PREROLLING")
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)


@pytest.mark.parametrize("element", ["base64dec", "bwtdecompress", "mazeparse"])
def test_gst_launch_exits_on_a_plugin_error_before_its_main_loop(element, fifo_path, tmp_path):
    (tmp_path / "input").write_bytes(b"*\x01" * 100)
    branch = f"filesrc location={tmp_path}/input ! {element} ! filesink location={tmp_path}/output"
    with fail_before_main_loop(branch, fifo_path) as process:
        assert process.wait() > 0


@cpu_only
def test_filesink_discards_its_buffer_if_stopped_during_eos(fifo_path):
    """filesink writes 1,024 buffers per call, and the first call blocks on the full FIFO."""
    buffer_count, buffer_size = 4096, 1024
    total_size = buffer_count * buffer_size
    with (
        start_pipeline(
            f"fakesrc num-buffers={buffer_count} sizetype=fixed sizemax={buffer_size} filltype=zero"
            f" ! filesink buffer-size={2 * total_size} location={fifo_path}"
        ) as process,
        fifo_path.open("rb") as fifo,
    ):
        assert fifo.peek(1)
        process.send_signal(signal.SIGINT)
        wait_for_line(process, "Setting pipeline to NULL")
        time.sleep(1)  # Nothing signals that the state change has reached the sink.
        assert len(fifo.read()) < total_size
