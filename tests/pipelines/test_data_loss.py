"""No silent data loss: replaced files, wrong file sizes, signals and thread limits."""

import base64
import bz2
import contextlib
import os
import random
import re
import select
import shutil
import signal
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import pytest
from launch import BUILD, build_command, cpu_only
from recording import (
    TIMEOUT_SECONDS,
    decompress_streams,
    needs_gi,
    read_output,
    run_scenario,
)

MIB = 2**20
AUDIO_CAPS = "audio/x-raw,format=S16LE,rate=8000,channels=1"
# Each buffer is 0.1 seconds.
AUDIO_SOURCE = "audiotestsrc samplesperbuffer=800"


@contextlib.contextmanager
def start_process(arguments):
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@needs_gi
@cpu_only
@pytest.mark.parametrize(
    ("encoder", "decode"),
    [("base64enc", base64.b64decode), ("bwtcompress", bz2.decompress)],
    ids=["base64enc", "bwtcompress"],
)
def test_file_replaced_by_rename_gives_the_version_that_filesrc_opened(tmp_path, encoder, decode):
    # The versions differ in one byte per MiB, so comparing samples cannot distinguish them.
    size = 40 * MIB
    offsets = range(MIB // 3, size, MIB)
    for name, marker in [("input", b"A"), ("replacement", b"B")]:
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
            for offset in offsets:
                os.pwrite(file.fileno(), marker, offset)
    run_scenario(
        "replace_file_once_open",
        description=f"filesrc location={tmp_path}/input ! {encoder} threads=2 ! "
        f"filesink location={tmp_path}/output",
        path=f"{tmp_path}/input",
        replacement_path=f"{tmp_path}/replacement",
    )
    assert not (tmp_path / "replacement").exists()
    content = decode((tmp_path / "output").read_bytes())
    (tmp_path / "output").unlink()
    assert len(content) == size
    assert bytes(content[offset] for offset in offsets) == b"A" * len(offsets)


@cpu_only
@pytest.mark.parametrize(
    ("filters", "decode_text"),
    [
        ("bwtcompress threads=1", False),
        ("bwtcompress threads=2", False),
        ("base64enc threads=2 ! bwtcompress threads=2", False),
        ("bwtcompress threads=2 ! base64enc", True),
    ],
    ids=["one-thread", "two-threads", "base64-bzip2", "bzip2-base64"],
)
def test_sigint_before_end_of_file_is_an_error(tmp_path, filters, decode_text):
    # The random prefix gives early output. The sparse remainder cannot be read before the signal.
    path = tmp_path / "input"
    path.write_bytes(random.Random(1).randbytes(2 * MIB))
    os.truncate(path, 2**38)
    with start_process(
        build_command(f"-e filesrc location={path} ! {filters} ! fdsink")
    ) as process:
        assert select.select([process.stdout], [], [], TIMEOUT_SECONDS)[0], "no output"
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=TIMEOUT_SECONDS)
    path.unlink()
    assert process.returncode > 0, errors.decode()
    assert b"ERROR" in errors
    compressed = decode_complete_groups(output) if decode_text else output
    assert compressed.startswith(b"BZh")
    check = subprocess.run(
        ["bzip2", "-t"], input=compressed, capture_output=True, timeout=TIMEOUT_SECONDS
    )
    assert check.returncode == 2, "bzip2 -t must reject the output as truncated"


@pytest.mark.parametrize(
    "path", ["/proc/version", "/proc/filesystems", "/sys/devices/system/cpu/possible"]
)
@pytest.mark.parametrize(
    ("encoder", "decode"),
    [("base64enc", base64.b64decode), ("bwtcompress", bz2.decompress)],
    ids=["base64enc", "bwtcompress"],
)
def test_file_with_wrong_size_gives_its_content(encoder, decode, path):
    if not os.access(path, os.R_OK):
        pytest.skip(f"{path} is not readable")
    expected = Path(path).read_bytes()
    if read_output(f"filesrc location={path} ! fdsink") != expected:
        pytest.skip(f"filesrc itself does not read the content of {path}")
    assert decode(read_output(f"filesrc location={path} ! {encoder} ! fdsink")) == expected


def decode_complete_groups(text):
    """Decodes base64 that may be truncated, and may have padding between concatenated texts."""
    return b"".join(map(base64.b64decode, re.findall(rb"[^=]+=*", text[: len(text) // 4 * 4])))


@pytest.mark.parametrize(
    ("filters", "decode"),
    [
        ("bwtcompress", bytes),
        ("queue ! bwtcompress", bytes),
        ("bwtcompress ! base64enc", decode_complete_groups),
    ],
    ids=["direct", "queue", "base64"],
)
def test_live_recording_is_decodable_after_sigterm(tmp_path, filters, decode):
    def read_recording():
        return b"".join(decompress_streams(decode(path.read_bytes())))

    path = tmp_path / "recording"
    path.touch()
    # Silence fills neither a bzip2 block nor the write buffer of filesink before the timeout.
    source = f"{AUDIO_SOURCE} is-live=true wave=silence ! {AUDIO_CAPS}"
    with start_process(
        build_command(f"{source} ! {filters} ! filesink location={path}")
    ) as process:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not read_recording() and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        process.terminate()
        _, errors = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == -signal.SIGTERM, errors.decode()
    assert set(read_recording()) == {0}


@pytest.mark.parametrize(
    ("upstream", "properties", "is_flushed"),
    [
        ("is-live=true", "", True),
        ("is-live=true", "flush-interval=0", False),
        ("! identity sleep-time=100000", "", False),
    ],
    ids=["live", "live-with-flush-interval-0", "slow-but-not-live"],
)
def test_default_flush_interval_applies_only_to_live_input(upstream, properties, is_flushed):
    source = f"{AUDIO_SOURCE} num-buffers=25"
    streams = decompress_streams(
        read_output(f"{source} {upstream} ! {AUDIO_CAPS} ! bwtcompress {properties} ! fdsink")
    )
    assert b"".join(streams) == read_output(f"{source} ! {AUDIO_CAPS} ! fdsink")
    assert (len(streams) > 1) == is_flushed


# For each element: the input pipeline, in which {directory} holds the files, and the element.
THREAD_LIMIT_CASES = {
    "base64enc": ("filesrc location={directory}/plain", "base64enc threads=4"),
    "base64dec": ("filesrc location={directory}/base64", "base64dec threads=4"),
    "bwtcompress": ("filesrc location={directory}/plain", "bwtcompress block-size=1 threads=4"),
    "bwtcompress-defaults": ("filesrc location={directory}/plain", "bwtcompress"),
    "bwtcompress-push": ("filesrc location={directory}/plain ! queue", "bwtcompress threads=4"),
    "bwtdecompress": ("filesrc location={directory}/bzip2", "bwtdecompress threads=4"),
    "gpupngenc": (
        "fakesrc num-buffers=3 sizetype=fixed sizemax=786432 filltype=pattern format=time ! "
        "video/x-raw,format=RGB,width=512,height=512,framerate=1/1",
        "gpupngenc threads=4",
    ),
    "mazeparse": ("filesrc location={directory}/maze", "mazeparse"),
    "mazesolve": ("filesrc location={directory}/maze", "mazeparse ! mazesolve threads=4"),
    "mazerender": ("filesrc location={directory}/maze", "mazeparse ! mazerender threads=4"),
    "mazesrc": ("", "mazesrc width=300 height=300 num-buffers=3 threads=4"),
}


def find_unused_uid():
    """Returns a uid that owns no process, since RLIMIT_NPROC counts all threads of a uid."""
    used_uids = set()
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            used_uids.add(path.stat().st_uid)
    return next(uid for uid in range(50_000 + os.getpid() % 10_000, 65_000) if uid not in used_uids)


@pytest.fixture(scope="module")
def run_unprivileged():
    """A function that runs a pipeline as an unused uid, with RLIMIT_NPROC at `thread_limit`."""
    if os.geteuid() != 0 or not shutil.which("setpriv") or not shutil.which("prlimit"):
        pytest.skip("needs root, setpriv and prlimit")
    uid = find_unused_uid()
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        plain = random.Random(1).randbytes(250_000)
        (directory / "plain").write_bytes(plain)
        (directory / "base64").write_bytes(base64.b64encode(plain * 12))
        (directory / "bzip2").write_bytes(bz2.compress(plain, 1))
        (directory / "maze").write_text("#######\n#S#  E#\n#   ###\n#######\n")
        # A minimal registry, built in-process: the plugin scanner would count against the limit.
        details = subprocess.check_output(
            ["gst-inspect-1.0", "coreelements"], text=True, timeout=TIMEOUT_SECONDS
        )
        shutil.copy(re.search(r"Filename\s+(\S+)", details)[1], directory)
        for path in [directory, *directory.iterdir()]:
            os.chown(path, uid, uid)
        environment = os.environ | {
            "GST_PLUGIN_PATH": str(BUILD.resolve() / "plugins"),
            "GST_PLUGIN_SYSTEM_PATH": directory_name,
            "GST_REGISTRY": str(directory / "registry.bin"),
            "GST_REGISTRY_FORK": "no",
        }
        change_user = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]

        @cache
        def run(pipeline, thread_limit, timeout=TIMEOUT_SECONDS):
            limit = ["prlimit", f"--nproc={thread_limit}", "--core=0"]
            arguments = change_user + limit + build_command(pipeline.format(directory=directory))
            try:
                return subprocess.run(
                    arguments, capture_output=True, cwd=directory, env=environment, timeout=timeout
                )
            except subprocess.TimeoutExpired:
                return subprocess.CompletedProcess(arguments, -signal.SIGKILL, b"", b"timeout")

        probe = run("fakesrc num-buffers=0 ! base64enc ! fakesink", 256)
        if probe.returncode != 0:
            pytest.skip(f"uid {uid} cannot load the plugin: {probe.stderr.decode().strip()}")
        yield run


@cpu_only
@pytest.mark.parametrize("thread_limit", range(3, 9))
@pytest.mark.parametrize(("source", "element"), THREAD_LIMIT_CASES.values(), ids=THREAD_LIMIT_CASES)
def test_thread_limit_gives_correct_output_or_an_error(
    run_unprivileged, source, element, thread_limit
):
    control = f"{source or 'fakesrc num-buffers=1'} ! identity ! fdsink"
    # Stock elements can hang without a streaming thread, so the control has a short timeout.
    if run_unprivileged(control, thread_limit, timeout=2).returncode != 0:
        pytest.skip(f"the pipeline with identity fails with a limit of {thread_limit} threads")
    pipeline = " ! ".join(filter(None, [source, element, "fdsink"]))
    expected = run_unprivileged(pipeline, 256)
    assert expected.returncode == 0 and expected.stdout, expected.stderr.decode()
    actual = run_unprivileged(pipeline, thread_limit)
    if b"creating thread 'gmain'" in actual.stderr:
        # gst-launch-1.0 starts this thread after the pipeline, and aborts if it cannot.
        pytest.skip("gst-launch-1.0 could not create its own signal handling thread")
    if actual.returncode == 0:
        assert actual.stdout == expected.stdout
    else:
        assert actual.returncode > 0, actual.stderr.decode()
        assert re.search(rb"ERROR: from element.*thread", actual.stderr, re.IGNORECASE | re.DOTALL)


@pytest.mark.parametrize("encoders", ["bwtcompress", "bwtcompress ! base64enc"])
@pytest.mark.parametrize("source", ["audiotestsrc", "videotestsrc"])
def test_live_flush_does_not_fail_a_filesink_on_a_pipe(source, encoders):
    """filesink calls fsync() for GST_BUFFER_FLAG_SYNC_AFTER, which fails on a pipe."""
    output = read_output(
        f"{source} is-live=true num-buffers=3 ! {encoders} ! filesink location=/dev/stdout"
    )
    assert bz2.decompress(base64.b64decode(output) if "base64" in encoders else output)
