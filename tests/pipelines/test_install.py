"""An installed copy in another prefix than the configured one, and projects built against it."""

import base64
import bz2
import codecs
import os
import random
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from launch import (
    BACKEND,
    BUILD,
    SOURCE,
    cpu_only,
    cuda_only,
    read_error,
    read_output,
    read_simulator_counts,
    simulator_only,
)

TEXT = bytes(random.Random(1).choices(range(128), k=300_000))
EXPECTED_CHAIN_OUTPUT = base64.b64encode(codecs.encode(TEXT.decode(), "rot13").encode())
COMPILER = shlex.split(os.environ.get("CC", "cc"))


def run_command(*arguments, **env):
    result = subprocess.run(arguments, env=os.environ | env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def find_file(directory, pattern):
    (path,) = directory.rglob(pattern)
    return path


def read_exports(path):
    """The versioned names of the symbols that a binary exports, without the version nodes."""
    rows = map(str.split, run_command("nm", "-D", "--defined-only", path).splitlines())
    return {name for _, symbol_type, name in rows if symbol_type != "A"}


def create_gstreamer_env(directory, *plugin_directories):
    """Variables for a new registry with only these plugins and GStreamer's core elements."""
    stock = run_command("pkg-config", "--variable=pluginsdir", "gstreamer-1.0").strip()
    (directory / "stock").mkdir()
    shutil.copy(Path(stock) / "libgstcoreelements.so", directory / "stock")
    return {
        "GST_PLUGIN_PATH": os.pathsep.join(map(str, plugin_directories)),
        "GST_PLUGIN_SYSTEM_PATH": str(directory / "stock"),
        "GST_REGISTRY": str(directory / "registry.bin"),
    }


@pytest.fixture(autouse=True)
def unset_library_path(monkeypatch):
    """`meson test` adds the build directory's libraries to it."""
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    directory = tmp_path_factory.mktemp("root")
    run_command("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", directory)
    return directory


@pytest.fixture(scope="module")
def pkg_config_env(root):
    directories = [find_file(root, "pkgconfig"), os.environ.get("PKG_CONFIG_PATH", "")]
    return {"PKG_CONFIG_PATH": os.pathsep.join(map(str, directories))}


def build_example(root, pkg_config_env, directory, cuda_option):
    """Builds and installs a copy of the example; returns the variables that load it."""
    source, build, prefix = directory / "source", directory / "build", directory / "prefix"
    shutil.copytree(SOURCE / "examples/new-filter", source)
    options = [f"-Dcuda={cuda_option}", "-Dwerror=true", f"--prefix={prefix}"]
    run_command("meson", "setup", build, source, *options, **pkg_config_env)
    run_command("meson", "install", "-C", build)
    return create_gstreamer_env(
        directory, find_file(prefix, "gstreamer-1.0"), find_file(root, "gstreamer-1.0")
    )


@pytest.fixture(scope="module")
def cpu_example_env(root, pkg_config_env, tmp_path_factory):
    return build_example(root, pkg_config_env, tmp_path_factory.mktemp("cpu"), "disabled")


@pytest.fixture(scope="module")
def cuda_example_env(root, pkg_config_env, tmp_path_factory):
    return build_example(root, pkg_config_env, tmp_path_factory.mktemp("cuda"), "enabled")


def check_relocated_copy(directory, scratch_directory):
    plugin = find_file(directory, "libgstgpufilters.so")
    commands = [find_file(directory, f"gpf-{name}") for name in ("devices", "bzip2", "gzip")]
    for binary, library_count in [(plugin, 2), *((command, 1) for command in commands)]:
        paths = re.findall(r"gpufilters-1\.0\S* => (\S+)", run_command("ldd", binary))
        assert [Path(path).is_relative_to(directory) for path in paths] == [True] * library_count
    env = create_gstreamer_env(scratch_directory, plugin.parent)
    assert bz2.decompress(read_output("fdsrc ! bwtcompress ! fdsink", b"text", **env)) == b"text"


def test_installed_copy_uses_its_own_libraries(root, tmp_path):
    check_relocated_copy(root, tmp_path)


@cpu_only
@pytest.mark.parametrize(
    ("name", "aliases"), [("bzip2", ["bunzip2", "bzcat"]), ("gzip", ["gunzip", "zcat"])]
)
def test_installed_command_has_aliases_and_manual_pages(root, name, aliases):
    command = find_file(root, f"gpf-{name}")
    assert "libgst" not in run_command("ldd", command)
    compressed = subprocess.check_output(command, input=TEXT)
    for alias in aliases:
        assert subprocess.check_output(find_file(root, f"gpf-{alias}"), input=compressed) == TEXT
        assert f"gpf-{alias}" in find_file(root, f"gpf-{alias}.1").read_text()


@cpu_only
def test_build_directories_can_be_copied(tmp_path):
    for name in ["lib", "plugins", "tools"]:
        ignore = shutil.ignore_patterns("*.p", "*.a")
        shutil.copytree(BUILD / name, tmp_path / "copy" / name, symlinks=True, ignore=ignore)
    check_relocated_copy(tmp_path / "copy", tmp_path)


@cpu_only
def test_each_installed_header_compiles_alone(root, pkg_config_env):
    headers = list(root.rglob("*.h"))
    assert headers
    for header in headers:
        package = "gst-gpufilters-1.0" if header.parent.name == "core" else "gpufilters-1.0"
        flags = shlex.split(run_command("pkg-config", "--cflags", package, **pkg_config_env))
        run_command(*COMPILER, "-std=gnu2x", "-fsyntax-only", "-xc", header, *flags)


@cpu_only
def test_public_exports_are_the_functions_of_the_installed_headers(root, pkg_config_env):
    flags = shlex.split(
        run_command("pkg-config", "--cflags", "gst-gpufilters-1.0", **pkg_config_env)
    )
    code = run_command(*COMPILER, "-std=gnu2x", "-E", "-P", "-xc", *root.rglob("*.h"), *flags)
    prototype = r"^(?!static|typedef)(?:\w[^(){};\n]*)?\b((?:gst_)?gpf_\w+) *\([^{};]*;"
    statements = re.sub(r"([;}]) +", r"\1\n", code)
    declared = set(re.findall(prototype, statements, re.M))
    if run_command("pkg-config", "--variable=cuda", "gpufilters-1.0", **pkg_config_env) != "true\n":
        declared = {name for name in declared if not name.startswith("gpf_driver_")}

    exports = set().union(*map(read_exports, root.rglob("lib*-1.0.so")))
    private = {name for name in exports if re.fullmatch(r"(gst_)?gpf_\w+@@GPF_PRIVATE_.*", name)}
    assert exports - private == {f"{name}@@GPF_1.0" for name in declared}


@cpu_only
@pytest.mark.parametrize(
    ("name", "symbol_prefix"),
    [("libgpufilters-1.0.so", "gpf_"), ("libgstgpufilters-1.0.so", "gst_gpf_")],
)
def test_library_is_resident_and_calls_its_own_functions_directly(root, name, symbol_prefix):
    library = find_file(root, name)
    assert "NODELETE" in run_command("readelf", "--dynamic", library)
    relocations = run_command("readelf", "--relocs", "--wide", library)
    assert not re.findall(rf"JUMP_SLOT +\w+ ({symbol_prefix}\w+)", relocations)


@cpu_only
def test_test_programs_do_not_interpose_the_library():
    programs = [
        p for p in (BUILD / "tests/check").iterdir() if p.is_file() and os.access(p, os.X_OK)
    ]
    assert programs
    for program in programs:
        assert not re.findall(r" gpf_\w+", run_command("nm", "-D", program)), program


@cpu_only
def test_program_links_the_library_without_gstreamer(pkg_config_env, tmp_path):
    flags = run_command("pkg-config", "--cflags", "--libs", "gpufilters-1.0", **pkg_config_env)
    program = tmp_path / "devices"
    source = SOURCE / "tools/devices.c"
    run_command(*COMPILER, "-std=gnu2x", source, "-o", program, *shlex.split(flags))
    assert "libgst" not in run_command("ldd", program)
    assert "No GPU is usable" in run_command(program, CUDA_VISIBLE_DEVICES="", CUDASIM_DEVICES="0")


def test_example_filter_chains_with_base64enc(request):
    env = request.getfixturevalue(f"{BACKEND}_example_env")
    assert read_output("fdsrc ! rot13 ! base64enc ! fdsink", TEXT, **env) == EXPECTED_CHAIN_OUTPUT


@simulator_only
def test_example_filter_keeps_its_output_on_the_gpu(cuda_example_env, tmp_path):
    (tmp_path / "input").write_bytes(TEXT)
    pipeline = f"filesrc location={tmp_path}/input ! rot13 ! base64enc ! fdsink"
    output = read_output(pipeline, CUDASIM_STATS=str(tmp_path / "stats"), **cuda_example_env)
    assert output == EXPECTED_CHAIN_OUTPUT
    assert "rotate_bytes" in (tmp_path / "stats").read_text()
    counts = read_simulator_counts(tmp_path / "stats")
    assert counts["host_to_device_bytes"] == pytest.approx(len(TEXT), rel=0.01)
    assert counts["device_to_host_bytes"] == pytest.approx(len(output), rel=0.01)


@cuda_only
def test_example_filter_without_cuda_accepts_gpu_input(cpu_example_env):
    pipeline = "fdsrc ! base64enc backend=cuda ! rot13 backend={} ! fdsink"
    expected = codecs.encode(base64.b64encode(TEXT).decode(), "rot13").encode()
    assert read_output(pipeline.format("auto"), TEXT, **cpu_example_env) == expected
    assert "built without CUDA" in read_error(pipeline.format("cuda"), TEXT, **cpu_example_env)
