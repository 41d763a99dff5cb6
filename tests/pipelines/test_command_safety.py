"""No error, full disk or signal loses an input or leaves a partial output."""

import os
import random
import resource
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from commands import TEXT, TIMEOUT, flip_bit, for_each_format, read_files
from launch import cpu_only

pytestmark = [cpu_only, for_each_format]

NOISE = random.Random(1).randbytes(200_000)

# Simulates file systems and failures that a test cannot create. FAULTS lists the active ones.
FAULT_LIBRARY = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int has_fault(const char *name) { return strstr(getenv("FAULTS"), name) != NULL; }
static int set_errno(int value) { errno = value; return -1; }

int open64(const char *path, int flags, ...) {
  if ((flags & O_TMPFILE) == O_TMPFILE && has_fault("no-tmpfile"))
    return set_errno(EOPNOTSUPP);
  return syscall(SYS_openat, AT_FDCWD, path, flags, 0600);
}

int renameat2(int from, const char *old_path, int to, const char *new_path, unsigned flags) {
  if (has_fault("no-renameat2"))
    return set_errno(EINVAL);
  return syscall(SYS_renameat2, from, old_path, to, new_path, flags);
}

int linkat(int from, const char *old_path, int to, const char *new_path, int flags) {
  if ((flags & AT_EMPTY_PATH) && has_fault("no-empty-path"))
    return set_errno(ENOENT);
  return syscall(SYS_linkat, from, old_path, to, new_path, flags);
}

int close(int descriptor) {
  int is_output = (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDWR;
  int result = syscall(SYS_close, descriptor);
  return is_output && has_fault("close") ? set_errno(EDQUOT) : result;
}

ssize_t read(int descriptor, void *data, size_t size) {
  if (has_fault("read") && lseek(descriptor, 0, SEEK_CUR) > 1000000)
    return set_errno(EIO);
  return syscall(SYS_read, descriptor, data, size);
}

int fchown(int descriptor, uid_t owner, gid_t group) {
  return has_fault("no-chown") ? set_errno(EPERM) : syscall(SYS_fchown, descriptor, owner, group);
}

/* The last call before an output gets its name. */
int futimens(int descriptor, const struct timespec times[2]) {
  if (has_fault("concurrent"))
    system(getenv("CONCURRENT_COMMAND"));
  while (has_fault("stall") && write(STDOUT_FILENO, ".", 1))
    pause();
  return syscall(SYS_utimensat, descriptor, NULL, times, 0);
}
"""

FILE_SYSTEMS = ["", "no-empty-path", "no-tmpfile", "no-tmpfile no-renameat2"]
for_each_file_system = pytest.mark.parametrize("file_system", FILE_SYSTEMS)


@pytest.fixture(scope="module")
def create_fault_env(tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    compiler = shlex.split(os.environ.get("CC", "cc"))
    arguments = ["-shared", "-fPIC", "-w", "-xc", "-", "-o", library]
    subprocess.run([*compiler, *arguments], input=FAULT_LIBRARY, text=True, check=True)
    return lambda *faults: {"LD_PRELOAD": str(library), "FAULTS": " ".join(faults)}


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_files(**contents):
    for name, data in contents.items():
        Path(name).write_bytes(data)
    return contents


def check_failure(result, message):
    assert result.returncode > 0 and message in result.stderr.decode()


@for_each_file_system
def test_output_has_the_metadata_of_the_input(file_format, file_system, create_fault_env, tmp_path):
    write_files(text=TEXT)
    os.chmod("text", 0o640)
    os.utime("text", ns=(10**18 + 1, 10**18 + 2))
    file_format.read_output("--synchronous", "text", env=create_fault_env(file_system))
    (output,) = tmp_path.iterdir()
    status = output.stat()
    assert output.name == f"text{file_format.suffix}" and status.st_mode & 0o7777 == 0o640
    assert (status.st_atime_ns, status.st_mtime_ns) == (10**18 + 1, 10**18 + 2)
    assert file_format.decompress(output.read_bytes()) == TEXT


@pytest.mark.parametrize(
    ("mode", "expected_mode"), [(0o640, 0o600), (0o604, 0o600), (0o764, 0o744), (0o644, 0o644)]
)
def test_another_group_gains_no_access(file_format, create_fault_env, mode, expected_mode):
    write_files(text=TEXT)
    os.chmod("text", mode)
    file_format.read_output("text", env=create_fault_env("no-chown"))
    assert os.stat(f"text{file_format.suffix}").st_mode & 0o7777 == expected_mode


@for_each_file_system
def test_force_replaces_a_file_only_on_success(
    file_format, file_system, create_fault_env, tmp_path
):
    name, packed = f"text{file_format.suffix}", file_format.compress(TEXT)
    expected = write_files(text=b"previous", **{name: packed[:-1]})
    env = create_fault_env(file_system)
    check_failure(file_format.run("-df", name, env=env), "Truncated input")
    assert read_files(tmp_path) == expected
    write_files(**{name: packed})
    file_format.read_output("-df", name, env=env)
    assert read_files(tmp_path) == {"text": TEXT}


def test_force_does_not_write_through_a_link(file_format, tmp_path):
    write_files(text=TEXT, target=b"previous")
    os.symlink("target", f"text{file_format.suffix}")
    file_format.read_output("-f", "text")
    files = read_files(tmp_path)
    assert file_format.decompress(files.pop(f"text{file_format.suffix}")) == TEXT
    assert files == {"target": b"previous"}


@pytest.mark.parametrize("file_system", ["", "no-tmpfile"])
@pytest.mark.parametrize("size", [200_000, 3_000_000], ids=["buffered", "streamed"])
def test_write_failure_does_not_stop_other_files(
    file_format, file_system, size, create_fault_env, tmp_path
):
    contents = {"a": TEXT, "b": bytes(size), "c": TEXT[::-1]}
    inputs = write_files(
        **{name + file_format.suffix: file_format.compress(data) for name, data in contents.items()}
    )
    result = file_format.run(
        "-d",
        *inputs,
        env=create_fault_env(file_system),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size // 2, size // 2)),
    )
    check_failure(result, "Cannot write b: File too large")
    failed_name = f"b{file_format.suffix}"
    assert read_files(tmp_path) == {"a": TEXT, "c": TEXT[::-1], failed_name: inputs[failed_name]}


def test_full_disk_keeps_the_input(file_format, tmp_path):
    write_files(noise=NOISE)
    os.mkdir("disk")
    namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=300k none disk"
    if subprocess.run([*namespace, mount], capture_output=True).returncode != 0:
        pytest.skip("cannot mount a file system in a user namespace")
    script = f'{mount} && cp noise disk && ! "$0" disk/noise && cmp noise disk/noise && ls -A disk'
    result = subprocess.run([*namespace, script, file_format.command], capture_output=True)
    assert result.stdout == b"noise\n" and b"No space left on device" in result.stderr


@pytest.mark.parametrize("file_system", ["", "no-tmpfile"])
def test_close_failure_keeps_the_input(file_format, file_system, create_fault_env, tmp_path):
    expected = write_files(text=TEXT)
    result = file_format.run("text", env=create_fault_env("close", file_system))
    check_failure(result, "Disk quota exceeded")
    assert read_files(tmp_path) == expected


def test_read_failure_does_not_stop_other_files(file_format, create_fault_env, tmp_path):
    write_files(a=TEXT, b=bytes(10_000_000), c=TEXT)
    result = file_format.run("a", "b", "c", env=create_fault_env("read"))
    check_failure(result, "b: Cannot read the input at byte offset")
    files = read_files(tmp_path)
    assert files.pop("b") == bytes(10_000_000)
    assert {name: file_format.decompress(data) for name, data in files.items()} == {
        name + file_format.suffix: TEXT for name in "ac"
    }


@for_each_file_system
def test_output_that_appears_meanwhile_is_kept(
    file_format, file_system, create_fault_env, tmp_path
):
    name = f"text{file_format.suffix}"
    write_files(text=TEXT)
    env = create_fault_env("concurrent", file_system) | {"CONCURRENT_COMMAND": f"echo >{name}"}
    check_failure(file_format.run("text", env=env), "File exists")
    assert read_files(tmp_path) == {"text": TEXT, name: b"\n"}


def test_input_that_grows_meanwhile_is_kept(file_format, create_fault_env):
    write_files(log=TEXT)
    env = create_fault_env("concurrent") | {"CONCURRENT_COMMAND": "echo line >>log"}
    check_failure(file_format.run("log", env=env), "changed during the conversion")
    assert Path("log").read_bytes() == TEXT + b"line\n"


@pytest.mark.parametrize(
    ("file_system", "signal_number"),
    [
        ("", signal.SIGINT),
        ("", signal.SIGKILL),
        ("no-tmpfile", signal.SIGINT),
        ("no-tmpfile", signal.SIGTERM),
        ("no-tmpfile", signal.SIGHUP),
    ],
)
def test_signal_leaves_only_the_inputs(
    file_format, file_system, signal_number, create_fault_env, tmp_path
):
    expected = write_files(a=TEXT, b=TEXT)
    with subprocess.Popen(
        [file_format.command, "a", "b"],
        env=os.environ | create_fault_env("stall", file_system),
        stdout=subprocess.PIPE,
        preexec_fn=lambda: [
            signal.signal(n, signal.SIG_DFL) for n in (signal.SIGINT, signal.SIGHUP)
        ],
    ) as process:
        assert process.stdout.read(1) == b"."
        assert (read_files(tmp_path) != expected) == (file_system == "no-tmpfile")
        process.send_signal(signal_number)
        assert process.wait(TIMEOUT) == -signal_number
    assert read_files(tmp_path) == expected


def test_corrupt_input_ends_the_process_while_the_pipe_is_open(file_format):
    packed = file_format.compress(TEXT)
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([file_format.command, "-t"], **pipes) as process:
        process.stdin.write(flip_bit(packed, len(packed) // 2) + packed)
        process.stdin.flush()
        assert process.wait(TIMEOUT) == file_format.corrupt_status
        assert b"byte offset" in process.stderr.read()


def test_appending_to_the_input_is_rejected(file_format):
    write_files(text=TEXT)
    with open("text", "ab") as output:
        check_failure(file_format.run("-c", "text", stdout=output), "also the output")
    assert Path("text").read_bytes() == TEXT


def test_closed_input_is_an_error(file_format):
    result = file_format.run(preexec_fn=lambda: os.close(0))
    check_failure(result, "Bad file descriptor")
    assert result.stdout == b""


def test_fifo_is_skipped_without_blocking(file_format):
    os.mkfifo("fifo")
    check_failure(file_format.run("fifo"), "not a regular file")


def test_compressed_data_never_uses_a_terminal(file_format):
    write_files(text=TEXT)
    controller, terminal = os.openpty()
    check_failure(file_format.run("-c", "text", stdout=terminal), "not written to a terminal")
    check_failure(file_format.run(input=TEXT, stdout=terminal), "not written to a terminal")
    check_failure(file_format.run("-d", stdin=terminal), "not read from a terminal")
    os.close(terminal)
    os.close(controller)
