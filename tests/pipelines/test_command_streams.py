"""The commands on each back end: many files in one session, pipes, options and progress."""

import os
import random
import re
import resource
import select
import subprocess
import threading
from pathlib import Path

import pytest
from commands import TEXT, TIMEOUT, flip_bit, for_each_format, read_files
from launch import BACKEND, cpu_only, large

pytestmark = for_each_format

NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "CUDASIM_DEVICES": "0"}
# More than two windows of jobs, except in the simulator, where each block is slow.
FILE_COUNT = 30 if "CUDASIM" in os.environ else 600


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def generate_contents(seed):
    """Small files, some empty, around one whose input and output are streamed."""
    generator = random.Random(seed)
    sizes = generator.choices([0, 1, 100, 2000], k=FILE_COUNT)
    contents = {f"{index:03}": TEXT[index : index + size] for index, size in enumerate(sizes)}
    return contents | {"005": TEXT + bytes(2_500_000)}


def test_many_files_round_trip(file_format, tmp_path):
    contents = generate_contents(1)
    for name, data in contents.items():
        Path(name).write_bytes(data)
    file_format.read_output(*contents)
    files = read_files(tmp_path)
    assert {
        Path(name).stem: file_format.decompress(data) for name, data in files.items()
    } == contents
    assert file_format.read_output("-dc", *sorted(files)) == b"".join(contents.values())
    file_format.read_output("-d", *files)
    assert read_files(tmp_path) == contents


@cpu_only
def test_many_files_need_few_descriptors(file_format):
    names = [str(index) for index in range(300)]
    for name in names:
        Path(name).write_text(name)
    file_format.read_output(
        "--threads=16",
        *names,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20)),
    )
    assert sorted(os.listdir()) == sorted(name + file_format.suffix for name in names)


def test_each_failure_is_attributed_to_its_file(file_format, tmp_path):
    contents = generate_contents(2)
    packed = file_format.compress(TEXT)
    faults = [
        packed[:-1],
        flip_bit(packed, len(packed) // 2),
        flip_bit(packed, len(packed) - 3),
        b"text",
    ]
    failed_names = ["000", "003", "004", *sorted(contents)[8::97], max(contents)]
    inputs = {name: file_format.compress(data) for name, data in contents.items()}
    inputs |= {name: faults[index % len(faults)] for index, name in enumerate(failed_names)}
    for name, data in inputs.items():
        Path(name + file_format.suffix).write_bytes(data)

    result = file_format.run("-d", *(name + file_format.suffix for name in inputs))
    assert result.returncode == file_format.corrupt_status
    lines = result.stderr.decode().splitlines()
    assert [line.split(": ")[1] for line in lines] == [n + file_format.suffix for n in failed_names]
    assert read_files(tmp_path) == {
        name: data for name, data in contents.items() if name not in failed_names
    } | {name + file_format.suffix: inputs[name] for name in failed_names}


def test_trailing_garbage_is_a_warning_about_its_file(file_format, tmp_path):
    for name in "abc":
        garbage = b"garbage" if name == "b" else b""
        Path(name + file_format.suffix).write_bytes(file_format.compress(TEXT) + garbage)
    result = file_format.run("-d", *(name + file_format.suffix for name in "abc"))
    (line,) = result.stderr.decode().splitlines()
    assert line.startswith(f"gpf-{file_format.name}: b{file_format.suffix}: ")
    assert read_files(tmp_path) == dict.fromkeys("abc", TEXT)


def test_output_is_independent_of_the_input_type(file_format):
    Path("text").write_bytes(TEXT * 8)
    from_pipe = file_format.read_output("-1", input=TEXT * 8)
    with open("text", "rb") as stdin:
        from_descriptor = file_format.read_output("-1", "--threads=3", stdin=stdin)
    assert file_format.decompress(from_pipe) == TEXT * 8
    assert from_pipe[10:] == from_descriptor[10:]


@cpu_only
def test_large_input_is_read_from_its_offset(file_format):
    """The size is that from which a file is read in parallel."""
    generator = random.Random(3)
    data = b"".join(generator.randbytes(100) + bytes(999_900) for _ in range(35))
    Path("sparse").write_bytes(data)
    with open("sparse", "rb", buffering=0) as stdin:
        stdin.seek(7)
        Path(f"copy{file_format.suffix}").write_bytes(file_format.read_output("-1", stdin=stdin))
        assert stdin.tell() == len(data)
    file_format.read_output("-d", f"copy{file_format.suffix}")
    assert Path("copy").read_bytes() == data[7:]


@cpu_only
def test_inputs_without_a_true_size(file_format):
    os.mkfifo("fifo")
    threading.Thread(target=Path("fifo").write_bytes, args=[TEXT], daemon=True).start()
    output = file_format.read_output("-c", "/proc/version", "fifo", "-", "/dev/null", input=b"end")
    assert file_format.decompress(output) == Path("/proc/version").read_bytes() + TEXT + b"end"


@cpu_only
def test_nonblocking_pipes_deliver_output_before_the_input_ends(file_format):
    data = TEXT + bytes(3_000_000)

    def set_nonblocking():
        os.set_blocking(0, False)
        os.set_blocking(1, False)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [file_format.command, "-d"], **pipes, preexec_fn=set_nonblocking
    ) as process:
        for _ in range(2):
            process.stdin.write(file_format.compress(data))
            process.stdin.flush()
            assert select.select([process.stdout], [], [], TIMEOUT)[0]
            assert process.stdout.read(len(data)) == data
    assert process.returncode == 0


def test_backend_option(file_format):
    result = file_format.run("-v", input=TEXT)
    assert (b"Using the GPU" in result.stderr) == (BACKEND == "cuda")
    for backend in ("auto", "cpu"):
        output = file_format.read_output(f"--backend={backend}", input=TEXT, env=NO_GPU)
        assert file_format.decompress(output) == TEXT
    result = file_format.run("--backend", "cuda", input=TEXT, env=NO_GPU)
    assert (result.returncode, result.stdout) == (1, b"") and b"No GPU" in result.stderr
    if BACKEND == "cuda":
        result = file_format.run("--device=99", input=TEXT)
        assert result.returncode == 1 and b"no GPU with --device 99" in result.stderr


@cpu_only
@pytest.mark.parametrize(
    "option", ["--backend=gpu", "--device=-1", "--device-memory=1G", "--threads=", "--threads=5000"]
)
def test_invalid_value_is_named(file_format, option):
    name, value = option.split("=")
    result = file_format.run(option)
    assert result.returncode == 1 and f'{name} is "{value}"; expected' in result.stderr.decode()


@cpu_only
def test_manual_page_lists_every_option(file_format):
    page = Path(__file__).parents[2] / "tools" / f"gpf-{file_format.name}.1"
    pattern = r"(?<![\w-])--?[a-zA-Z19][a-z-]*"
    options = set(re.findall(pattern, file_format.read_output("--help").decode()))
    assert len(options) > 20
    assert options <= set(re.findall(pattern, re.sub(r"\\(f[A-Z])?", "", page.read_text())))


def read_terminal_until(controller, pattern):
    text = b""
    while not re.search(pattern, text):
        assert select.select([controller], [], [], TIMEOUT)[0], text
        text += os.read(controller, 4096)


@cpu_only
def test_progress_bar_is_drawn_and_erased(file_format):
    """The sparse file makes the first job long, and the open pipe the second."""
    controller, terminal = os.openpty()
    options = {
        "stdout": subprocess.DEVNULL,
        "stderr": terminal,
        "env": os.environ | {"TERM": "vt100"},
    }
    with open("sparse", "wb") as sparse:
        sparse.truncate(1 << 40)
    with subprocess.Popen(
        [file_format.command, "--threads=1", "-c", "sparse"], **options
    ) as process:
        try:
            read_terminal_until(
                controller, rb"0% \[-+\] [\d.]+ .B at [\d.]+ .B/s, [\d:]+ remaining"
            )
        finally:
            process.kill()
    with subprocess.Popen([file_format.command], stdin=subprocess.PIPE, **options) as process:
        read_terminal_until(controller, rb"\[K0.0 kB at 0.0 kB/s")
    read_terminal_until(controller, rb"\r\x1b\[K$")
    os.close(terminal)
    os.close(controller)


@large
def test_input_over_4_gib(file_format):
    size = 5 << 30
    with open("sparse", "wb") as sparse:
        sparse.seek(size - len(TEXT))
        sparse.write(TEXT)
    script = '"$0" -1c sparse | "$0" -d | cmp - sparse'
    subprocess.run(["bash", "-o", "pipefail", "-c", script, file_format.command], check=True)


def test_auto_uses_the_gpu_for_many_small_files(file_format):
    contents = generate_contents(4)
    for name, data in contents.items():
        Path(name).write_bytes(file_format.compress(data))
    result = file_format.run("-dcv", "--backend=auto", *contents, env={"GPF_BREAK_EVEN_SCALE": "0"})
    assert (result.returncode, result.stdout) == (0, b"".join(contents.values()))
    assert BACKEND != "cuda" or b"Using the GPU" in result.stderr


@cpu_only
def test_debug_log_is_not_mixed_with_the_output(file_format):
    result = file_format.run(input=TEXT, env={"G_MESSAGES_DEBUG": "gpf"})
    assert b"batch 0" in result.stderr and file_format.decompress(result.stdout) == TEXT
