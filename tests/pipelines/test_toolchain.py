"""The selection of the toolkit, compilers and GPU architectures, with mock programs on PATH."""

import os
import re
import shutil
import subprocess

import pytest
from launch import SOURCE, cpu_only

pytestmark = cpu_only

# The output of CUDA 13.0's `nvcc --list-gpu-arch`, in its order.
CUDA_13_ARCHS = [75, 80, 86, 87, 88, 89, 90, 100, 110, 103, 120, 121]
# Like nvcc, rejects a host compiler ($2) whose version is above 15.
MOCK_NVCC = """
if [ "$1" = --list-gpu-arch ]; then printf 'compute_%s\\n' {}; exit; fi
[ "$("$2" -dumpversion)" -le 15 ] || {{ echo 'unsupported GNU version' >&2; exit 1; }}
""".format(" ".join(map(str, CUDA_13_ARCHS)))


def write_program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.fixture
def bin_directory(tmp_path):
    """A directory with a mock nvcc and basic utilities, but no compiler and no nvidia-smi."""
    directory = tmp_path / "bin"
    write_program(directory / "nvcc", MOCK_NVCC)
    for name in ["bash", "paste", "realpath", "sed", "sort"]:
        (directory / name).symlink_to(shutil.which(name))
    return directory


def run_tool(name, *search_path, **env):
    env["PATH"] = os.pathsep.join(map(str, search_path))
    return subprocess.run(
        [SOURCE / "tools" / name, "nvcc"], env=env, capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize(
    ("machine", "nvidia_smi_script", "expected_archs"),
    [
        ("x86_64", "echo 9.0", "90"),
        ("x86_64", "echo 12.0; echo 8.6; echo 12.0", "86,120"),
        ("x86_64", "echo 10.3", "103"),
        ("x86_64", "echo 6.1", "75"),
        ("x86_64", "echo 7.0; echo 8.9", "89"),
        ("x86_64", "echo 13.0", "121"),
        ("x86_64", "echo NVIDIA-SMI has failed; exit 9", "75"),
        ("x86_64", None, "75"),
        ("aarch64", "echo 8.7", "87"),
        ("aarch64", "echo '[N/A]'", "87,75"),
        ("aarch64", "echo Field compute_cap is not valid; exit 2", "87,75"),
        ("aarch64", None, "87,75"),
    ],
)
def test_gpu_archs_are_supported_by_nvcc(bin_directory, machine, nvidia_smi_script, expected_archs):
    write_program(bin_directory / "uname", f"echo {machine}")
    if nvidia_smi_script:
        write_program(bin_directory / "nvidia-smi", nvidia_smi_script)
    result = run_tool("select-gpu-archs", bin_directory)
    assert (result.returncode, result.stdout) == (0, f"{expected_archs}\n")


def test_unsupported_gpu_is_reported(bin_directory):
    write_program(bin_directory / "nvidia-smi", "echo 6.1")
    assert "compute capability 6.1" in run_tool("select-gpu-archs", bin_directory).stderr


def test_default_gpu_archs_include_jetson_orin():
    options = (SOURCE / "meson_options.txt").read_text()
    assert "'87'" in re.search(r"'gpu_archs'.*?\[(.*?)\]", options)[1]


def test_toolkit_is_found_through_a_wrapper_script(bin_directory, tmp_path):
    toolkit = tmp_path / "cuda 13"
    toolkit.mkdir()
    write_program(toolkit / "bin/nvcc", r"""printf '#$ _HERE_=%s\n#$ TOP=\n' "${0%/*}" >&2""")
    write_program(bin_directory / "nvcc", f'exec "{toolkit}/bin/nvcc" "$@"')
    result = run_tool("find-cuda-toolkit", bin_directory)
    assert (result.returncode, result.stdout) == (0, f"{toolkit}\n")


def test_unknown_toolkit_is_an_error(bin_directory):
    write_program(bin_directory / "nvcc", "exit 1")
    result = run_tool("find-cuda-toolkit", bin_directory)
    assert (result.returncode, result.stdout) == (1, "")
    assert "--dryrun" in result.stderr


def test_host_compiler_is_the_newest_that_nvcc_accepts(bin_directory):
    for name, version in [("g++", 16), ("g++-14", 14), ("g++-12", 12)]:
        write_program(bin_directory / name, f"echo {version}")
    assert run_tool("select-host-compiler", bin_directory).stdout == f"{bin_directory}/g++-14\n"


def test_host_compiler_may_be_shadowed_on_path(bin_directory, tmp_path):
    write_program(bin_directory / "g++", "echo 16")
    write_program(tmp_path / "system/g++", "echo 12")
    result = run_tool("select-host-compiler", bin_directory, tmp_path / "system")
    assert result.stdout == f"{tmp_path}/system/g++\n"


@pytest.mark.parametrize("ccbin", ["custom", "custom/g++"])
def test_nvcc_ccbin_takes_precedence(bin_directory, tmp_path, ccbin):
    write_program(bin_directory / "g++", "echo 14")
    write_program(tmp_path / "custom/g++", "echo 13")
    result = run_tool("select-host-compiler", bin_directory, NVCC_CCBIN=str(tmp_path / ccbin))
    assert result.stdout == f"{tmp_path}/custom/g++\n"


@pytest.mark.parametrize("env", [{}, {"NVCC_CCBIN": "g++"}])
def test_rejected_host_compiler_is_an_error(bin_directory, env):
    write_program(bin_directory / "g++", "echo 16")
    result = run_tool("select-host-compiler", bin_directory, **env)
    assert result.returncode == 1
    assert "NVCC_CCBIN" in result.stderr
    assert "unsupported GNU version" in result.stderr


@pytest.mark.parametrize(
    ("supports_c23", "env", "expected_compiler"),
    [
        ({"cc": True, "gcc-14": True}, {}, "cc"),
        ({"cc": False, "gcc-13": True}, {}, "gcc-13"),
        ({"cc": False, "clang": False}, {}, "clang-22"),
        ({"cc": True}, {"CC": "ccache gcc-14"}, "ccache gcc-14"),
    ],
)
def test_c_compiler_supports_c23(bin_directory, supports_c23, env, expected_compiler):
    for name, is_supported in supports_c23.items():
        write_program(bin_directory / name, "true" if is_supported else "false")
    assert run_tool("select-c-compiler", bin_directory, **env).stdout == f"{expected_compiler}\n"
