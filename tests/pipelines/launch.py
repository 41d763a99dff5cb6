"""Runs gst-launch-1.0 on the back end that GPF_BACKEND names."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

BACKEND = os.environ.get("GPF_BACKEND", "auto")
BUILD = Path(os.environ.get("GPF_BUILD_DIR", "build"))
LARGE = os.environ.get("GPF_LARGE_TESTS") == "1"
SOURCE = Path(__file__).resolve().parents[2]

large = pytest.mark.skipif(not LARGE, reason="large: set GPF_LARGE_TESTS=1")
cuda_only = pytest.mark.skipif(BACKEND != "cuda", reason="about the CUDA back end")
cpu_only = pytest.mark.skipif(BACKEND != "cpu", reason="needs to run only once, on the CPU")
simulator_only = pytest.mark.skipif(
    BACKEND != "cuda" or "CUDASIM" not in os.environ, reason="needs the CUDA simulator"
)


def require_elements(*elements):
    missing = [e for e in elements if subprocess.call(["gst-inspect-1.0", "--exists", e])]
    return pytest.mark.skipif(bool(missing), reason=f"GStreamer lacks {', '.join(missing)}")


def build_command(pipeline):
    return ["gst-launch-1.0", "-q", "--no-fault", *shlex.split(pipeline)]


def run_pipeline(pipeline, stdin=b"", **env):
    """The finished process, whether or not it failed. `env` adds to the environment."""
    return subprocess.run(
        build_command(pipeline), input=stdin, capture_output=True, env=os.environ | env, timeout=300
    )


def read_output(pipeline, stdin=b"", **env):
    """The standard output of a pipeline that must succeed."""
    result = run_pipeline(pipeline, stdin, **env)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def read_error(pipeline, stdin=b"", **env):
    """The standard error of a pipeline that must fail with an error message, not a crash."""
    result = run_pipeline(pipeline, stdin, **env)
    assert 0 < result.returncode < 256, result.stderr.decode()
    return result.stderr.decode()


def read_simulator_counts(path):
    """The totals in a file that the simulator wrote for CUDASIM_STATS."""
    rows = (line.split() for line in path.read_text().splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) == 2}


def find_public_data(name):
    """A path in the directory of public test files; skips the test if that is absent."""
    path = Path(os.environ.get("GPF_DATA_DIR", "")) / name
    if not path.exists():
        pytest.skip(f"the public test file {name} is absent")
    return path
