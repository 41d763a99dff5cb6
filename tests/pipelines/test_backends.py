"""The choice of back end, and GPUs that are missing, small or failing."""

import base64
import bz2
import gzip
import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from launch import (
    build_command,
    cpu_only,
    cuda_only,
    read_error,
    read_output,
    read_simulator_counts,
    run_pipeline,
    simulator_only,
)

NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "CUDASIM_DEVICES": "0"}
PLAIN = bytes(random.Random(1).choices(b"abcdefgh", k=3000))
VIDEO = "videotestsrc num-buffers=2 ! video/x-raw,format=RGB,width=16,height=16"
JOBS = {
    "base64enc": ("fdsrc ! base64enc", PLAIN),
    "base64dec": ("fdsrc ! base64dec", base64.encodebytes(PLAIN)),
    "bwtcompress": ("fdsrc ! bwtcompress", PLAIN),
    "bwtdecompress": ("fdsrc ! bwtdecompress", bz2.compress(PLAIN)),
    "gpugzipenc": ("fdsrc ! gpugzipenc", PLAIN),
    "gpugzipdec": ("fdsrc ! gpugzipdec", gzip.compress(PLAIN)),
    "gpupngdec": (f"{VIDEO} ! pngenc ! gpupngdec", b""),
    "gpupngenc": (f"{VIDEO} ! gpupngenc", b""),
    "mazesrc": ("mazesrc width=9 height=9 braid=0.5", b""),
    "mazesolve": ("mazesrc backend=cpu width=9 height=9 ! mazesolve", b""),
    "mazerender": ("mazesrc backend=cpu width=9 height=9 ! mazerender", b""),
}


def read_auto_messages(pipeline, stdin, scale="0.05", **env):
    """The messages of a run on one core, with a break-even cost of about a megabyte."""
    arguments = [argument for argument in build_command(pipeline) if argument != "-q"]
    core = str(min(os.sched_getaffinity(0)))
    return subprocess.run(
        ["taskset", "-c", core, *arguments, "-v", "-m"],
        input=stdin,
        env=os.environ | {"GPF_BACKEND": "auto", "GPF_BREAK_EVEN_SCALE": scale} | env,
        capture_output=True,
        check=True,
    ).stdout.decode()


LONG = (bytes(5000) + b"text") * 4000


@cuda_only
@pytest.mark.parametrize("element", ["bwtcompress block-size=1", "gpugzipenc"])
def test_auto_moves_a_pipe_to_the_gpu_without_changing_the_output(tmp_path, element):
    arguments = build_command(f"fdsrc ! {element} ! filesink location={tmp_path}/out")
    arguments[arguments.index("-q")] = "-v"
    environment = {"GPF_BACKEND": "auto", "GPF_BREAK_EVEN_SCALE": "0.001"}
    first_part, second_part = LONG[:5_000_000], PLAIN * 100
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | environment
    ) as process:
        process.stdin.write(first_part)
        process.stdin.flush()
        assert any(b"active-backend = cuda" in line for line in process.stdout)
        process.communicate(second_part)
    assert process.returncode == 0
    assert (tmp_path / "out").read_bytes() == read_output(
        f"fdsrc ! {element} backend=cpu ! fdsink", first_part + second_part
    )


@cuda_only
def test_auto_starts_a_large_file_on_the_gpu(tmp_path):
    (tmp_path / "in").write_bytes(LONG)
    messages = read_auto_messages(f"filesrc location={tmp_path}/in ! bwtcompress ! fakesink", b"")
    assert "active-backend = cuda" in messages and "active-backend = cpu" not in messages


@cuda_only
@pytest.mark.parametrize(("block_count", "uses_gpu"), [(1, False), (30, True)])
def test_auto_estimates_the_cost_of_bzip2_input_from_its_blocks(block_count, uses_gpu):
    """A few kilobytes either way. The origin of this block is its middle row."""
    packed = bz2.compress(b"b" + b"ac" * 400_000) * block_count
    messages = read_auto_messages("fdsrc ! bwtdecompress ! fakesink", packed, scale="0.15")
    assert ("active-backend = cuda" in messages) == uses_gpu


@cpu_only
def test_auto_without_a_gpu_posts_one_message(tmp_path):
    messages = read_auto_messages(
        f"fdsrc ! bwtcompress ! filesink location={tmp_path}/out", LONG, **NO_GPU
    )
    assert messages.count("(info)") == 1
    assert bz2.decompress((tmp_path / "out").read_bytes()) == LONG


@simulator_only
def test_auto_does_not_use_a_nearly_full_gpu(tmp_path):
    pipeline = f"fdsrc ! bwtcompress ! filesink location={tmp_path}/out"
    assert "active-backend = cuda" not in read_auto_messages(pipeline, LONG, CUDASIM_MEMORY_MB="20")
    assert bz2.decompress((tmp_path / "out").read_bytes()) == LONG


@cpu_only
@pytest.mark.parametrize("job", JOBS)
def test_a_small_job_never_loads_the_driver(job):
    pipeline, stdin = JOBS[job]
    result = run_pipeline(f"{pipeline} ! fakesink", stdin, GPF_BACKEND="auto", LD_DEBUG="libs")
    assert result.returncode == 0
    assert b"libcuda.so" not in result.stderr


@cpu_only
@pytest.mark.parametrize("job", JOBS)
def test_cuda_never_falls_back(job):
    pipeline, stdin = JOBS[job]
    error = read_error(f"{pipeline} ! fakesink", stdin, GPF_BACKEND="cuda", **NO_GPU)
    assert "No GPU is usable" in error


@cuda_only
@pytest.mark.parametrize("job", JOBS)
def test_a_wrong_device_id_is_named(job):
    pipeline, stdin = JOBS[job]
    assert "cuda-device-id=99" in read_error(f"{pipeline} cuda-device-id=99 ! fakesink", stdin)


@cpu_only
def test_gpf_backend_takes_any_letter_case_and_rejects_other_words():
    assert read_output("fdsrc ! base64enc ! fdsink", b"a", GPF_BACKEND="CPU") == b"YQ=="
    assert "GPF_BACKEND=gpu" in read_error("fdsrc ! base64enc ! fdsink", GPF_BACKEND="gpu")


@simulator_only
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("megabytes", ["1", "100"])
def test_a_small_gpu_gives_the_result_or_says_it_is_out_of_memory(job, megabytes):
    pipeline, stdin = JOBS[job]
    result = run_pipeline(f"{pipeline} ! fdsink", stdin, CUDASIM_MEMORY_MB=megabytes)
    if result.returncode == 0 or megabytes != "1":
        assert result.stdout == read_output(f"{pipeline} ! fdsink", stdin)
    else:
        assert b"out of memory" in result.stderr


@simulator_only
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize(
    ("variable", "count", "cause"),
    [
        ("CUDASIM_FAIL_ALLOC", "allocations", b"cudaErrorMemoryAllocation"),
        ("CUDASIM_FAIL_LAUNCH", "launches", b"cudaErrorLaunchFailure"),
    ],
    ids=["allocation", "launch"],
)
def test_each_injected_failure_ends_cleanly(tmp_path, job, variable, count, cause):
    pipeline, stdin = JOBS[job]
    if stdin:
        (tmp_path / "in").write_bytes(stdin)
        pipeline = pipeline.replace("fdsrc", f"filesrc location={tmp_path}/in")

    def run(n):
        stats = tmp_path / f"stats{n}"
        result = run_pipeline(
            f"{pipeline} ! fdsink", CUDASIM_STATS=str(stats), **{variable: str(n)}
        )
        return result, read_simulator_counts(stats)

    clean, counts = run(0)
    assert clean.returncode == 0 and counts[count] > 0
    with ThreadPoolExecutor(2) as pool:
        faulty = list(pool.map(run, range(1, counts[count] + 1)))
    for n, (result, after) in enumerate(faulty, 1):
        if result.returncode == 0:
            assert result.stdout == clean.stdout, n
        else:
            assert result.returncode > 0 and cause in result.stderr, (n, result.stderr)
            assert clean.stdout.startswith(result.stdout), n
        assert b"CRITICAL" not in result.stderr and b"GLib-WARNING" not in result.stderr, n
        # After a kernel's fault CUDA rejects every call, freeing too.
        assert after["live_allocations"] == 0 or count == "launches", n
    assert any(result.returncode for result, _ in faulty)


@cpu_only
@pytest.mark.parametrize("job", JOBS)
def test_gst_debug_explains_the_back_end_and_each_batch(job):
    pipeline, stdin = JOBS[job]
    result = run_pipeline(f"{pipeline} ! fakesink", stdin, GPF_BACKEND="auto", GST_DEBUG="gpf*:5")
    assert b"preferring the CPU: CPU cost" in result.stderr
    assert b"limits on the CPU" in result.stderr and b"batch 0 (" in result.stderr
