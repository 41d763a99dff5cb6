"""Runs gpf-bzip2 and gpf-gzip, and describes the files that they leave."""

import bz2
import functools
import gzip
import os
import random
import shutil
import stat
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import pytest
from launch import BUILD

TEXT = bytes(random.Random(1).choices(b"Hello, world\n", k=20_000))
TIMEOUT = 60


@dataclass(frozen=True)
class Format:
    name: str
    suffix: str
    magic: bytes
    corrupt_status: int
    compress: Callable[[bytes], bytes]
    decompress: Callable[[bytes], bytes]

    @property
    def command(self):
        return BUILD.resolve() / "tools" / f"gpf-{self.name}"

    @property
    def reference_command(self):
        return shutil.which(self.name) or pytest.skip(f"{self.name} is not installed")

    def run(self, *arguments, env=None, **options):
        """The finished process. `env` adds to the environment."""
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        return subprocess.run(
            [self.command, *map(str, arguments)],
            env=os.environ | (env or {}),
            timeout=TIMEOUT,
            **(defaults | options),
        )

    def read_output(self, *arguments, **options):
        """The standard output of a run that must succeed without a message."""
        result = self.run(*arguments, **options)
        assert (result.returncode, result.stderr) == (0, b"")
        return result.stdout


BZIP2 = Format("bzip2", ".bz2", b"BZh", 2, bz2.compress, bz2.decompress)
GZIP = Format(
    "gzip", ".gz", b"\x1f\x8b", 1, lambda data: gzip.compress(data, mtime=0), gzip.decompress
)
FORMATS = [BZIP2, GZIP]

for_each_format = pytest.mark.parametrize("file_format", FORMATS, ids=lambda f: f.name)


def flip_bit(data, offset):
    return data[:offset] + bytes([data[offset] ^ 0x10]) + data[offset + 1 :]


def read_files(directory):
    """The contents of the regular files below `directory`, by relative path."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


@functools.cache
def describe_data(file_format, data):
    """Valid compressed data is described by its level or header, and by what it encodes."""
    if not data.startswith(file_format.magic):
        return data
    if file_format is BZIP2:
        header = data[:4]
    else:
        has_name = len(data) > 10 and data[3] & 8
        header = data[: data.index(0, 10) if has_name else 10]
    try:
        return header, describe_data(file_format, file_format.decompress(data))
    except Exception:
        return data


def describe_tree(file_format, directory, max_time):
    """Types, metadata and contents. Modification times after `max_time` are not compared."""
    entries = {}
    for path in directory.rglob("*"):
        status = path.lstat()
        entry = [stat.filemode(status.st_mode), status.st_uid, status.st_gid]
        if stat.S_ISREG(status.st_mode):
            entry += [status.st_nlink, min(int(status.st_mtime), max_time)]
            entry.append(describe_data(file_format, path.read_bytes()))
        elif stat.S_ISLNK(status.st_mode):
            entry.append(os.readlink(path))
        entries[str(path.relative_to(directory))] = entry
    return entries
