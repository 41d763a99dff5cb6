"""The maze elements on a GPU that runs out of memory, and after SIGINT."""

import os
import re
import shlex
import signal
import subprocess

import pytest
from launch import cpu_only, read_error, read_output, read_simulator_counts, simulator_only

# The stream duration makes `auto` select the GPU, and `identity` ends the stream early.
SOURCE = "mazesrc width=12 height=9 braid=0.5 num-buffers=1000000000"
FIRST_MAZES = "identity eos-after=3"
PIPELINES = {
    "source": f"{SOURCE} ! {FIRST_MAZES}",
    "video": f"{SOURCE} ! mazesolve ! mazerender ! video/x-raw ! {FIRST_MAZES}",
    "text": f"{SOURCE} ! mazesolve ! mazerender ! text/plain ! {FIRST_MAZES}",
    "png": f"{SOURCE} ! mazesolve ! mazerender ! pngdec ! {FIRST_MAZES}",
}


def build_verbose_command(pipeline, *options):
    return ["gst-launch-1.0", "--no-fault", "-m", "-v", *options, *shlex.split(pipeline)]


def run_with_auto(pipeline, expected_output, output_path, **env):
    """Asserts the output and the bus messages, and returns the elements that fell back."""
    result = subprocess.run(
        build_verbose_command(f"{pipeline} ! filesink location={output_path}"),
        env=os.environ | {"GPF_BACKEND": "auto"} | env,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0 and "CRITICAL" not in result.stderr, (env, result.stderr)
    assert output_path.read_bytes() == expected_output, env
    indexes = re.findall(r"maze-solved,.* index=\(guint64\)(\d+)", result.stdout)
    assert indexes == [str(index) for index in range(len(indexes))], env
    assert bool(indexes) == ("mazesolve" in pipeline), env
    elements = re.findall(r'from element "(\w+)" \(info\)', result.stdout)
    assert len(elements) == len(set(elements)), env
    return set(elements)


def compute_cpu_output(pipeline):
    return read_output(f"{pipeline} ! fdsink", GPF_BACKEND="cpu")


@simulator_only
@pytest.mark.parametrize("name", PIPELINES)
def test_auto_recovers_from_each_failed_allocation(tmp_path, name):
    pipeline = PIPELINES[name]
    arguments = (pipeline, compute_cpu_output(pipeline), tmp_path / "output")
    stats_path = tmp_path / "stats"
    assert not run_with_auto(*arguments, CUDASIM_STATS=str(stats_path))
    fallback_elements = set()
    for allocation in range(1, read_simulator_counts(stats_path)["allocations"] + 1):
        elements = run_with_auto(
            *arguments, CUDASIM_FAIL_ALLOC=str(allocation), CUDASIM_STATS=str(stats_path)
        )
        assert len(elements) <= 1, allocation
        assert read_simulator_counts(stats_path)["live_allocations"] == 0, allocation
        fallback_elements |= elements
    expected_elements = {f"{element}0" for element in re.findall(r"maze\w+", pipeline)}
    # Text is written on the host, and its download does not depend on pinned memory.
    assert fallback_elements == expected_elements - ({"mazerender0"} if name == "text" else set())


@simulator_only
def test_auto_falls_back_when_a_batch_exceeds_gpu_memory(tmp_path):
    source = "mazesrc backend=cuda width=9 height=9"
    render = "mazerender passage-size=900 wall-size=1"
    pipeline = f"{source} ! {render} ! video/x-raw,format=RGBA"
    expected_output = compute_cpu_output(pipeline)
    memory = {"CUDASIM_MEMORY_MB": "220"}
    assert run_with_auto(pipeline, expected_output, tmp_path / "out", **memory) == {"mazerender0"}
    assert "out of memory" in read_error(f"{pipeline} ! fakesink", **memory)


def interrupt_pipeline(pipeline, options, trigger):
    """Sends SIGINT at the first output line that contains `trigger`, and expects a clean exit."""
    with subprocess.Popen(
        build_verbose_command(pipeline, *options), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            # The main loop prints bus messages, so its SIGINT handler is installed by then.
            assert any(trigger in line for line in process.stdout)
            process.send_signal(signal.SIGINT)
            remaining_output = process.communicate(timeout=120)[0]
        finally:
            process.kill()
    assert process.returncode == 0 and "Interrupt" in remaining_output


@cpu_only
@pytest.mark.parametrize("options", [[], ["-e"]], ids=["stop", "eos"])
def test_sigint_ends_generation_without_output(tmp_path, options):
    """Uninterrupted, this maze takes many seconds and is then written to the file."""
    source = "mazesrc algorithm=wilson width=16384 height=16384"
    interrupt_pipeline(f"{source} ! filesink location={tmp_path}/output", options, "(stream-start)")
    assert (tmp_path / "output").read_bytes() == b""


@cpu_only
def test_eos_during_preroll_pushes_the_maze_in_flight(tmp_path):
    chain = "mazesrc num-buffers={} ! mazesolve ! mazerender"
    slow_sink = f"identity sleep-time=1000000 ! filesink location={tmp_path}/output"
    interrupt_pipeline(f"{chain.format(-1)} ! {slow_sink}", ["-e"], "maze-solved")
    assert (tmp_path / "output").read_bytes().startswith(compute_cpu_output(chain.format(1)))
