"""Runs each command and its reference on equal directories, and compares the results."""

import functools
import os
import random
import re
import shlex
import subprocess
import tarfile

import pytest
from commands import (
    BZIP2,
    FORMATS,
    GZIP,
    TEXT,
    TIMEOUT,
    describe_data,
    describe_tree,
    flip_bit,
    for_each_format,
    read_files,
)
from launch import cpu_only, find_public_data

pytestmark = cpu_only

FILE_TIME = 1_500_000_000
PLAIN_NAMES = """
    text -dash directory/nested existing hard private read-only owned set-id sticky epoch plainZ
"""
PACKED_NAMES = """
    packedZ ownedZ unsuffixed short.bz short.z dashed-gz custom.x directory/sub/packedZ
    archive.tbz archive.tbz2 archive.tgz archive.taz
"""

# Shell words after the command. Here and above, Z stands for the format's suffix.
COMMON_CASES = """
    text | empty | text other | -k text | --keep text | text -k | -c text | --stdout text other
    -1 text | -5k text | -9 text | --fast text | --best text | -19 text | -91 text | -q text
    -v text | -- -dash | -k -- text -dash | 'a b' | directory/nested | ./directory//nested
    <text | - <text | -c <empty | -d <packedZ | -dc - <packedZ | -t <packedZ | -d <text | -t <text
    -d packedZ | --decompress packedZ | -dk packedZ | -dc packedZ packedZ | -cd twiceZ | -d twiceZ
    -d nothingZ | -t packedZ | --test packedZ twiceZ | -dt packedZ | -tv packedZ | -dv packedZ
    missing | -d missing | -t missing | missing text | text missing other | text text | -k text text
    -kf text ./text | -d packedZ packedZ | packedZ | -q packedZ | packedZ text | -c packedZ
    directory | -c directory | -d directory | -t directory | -f directory | directory text
    existing | -f existing | --force existing | -k existing text | -d existingZ | -df existingZ
    link | -f link | -c link | -kf link | dangling | -f dangling | -d linkZ | -df linkZ | -t linkZ
    hard | -f hard | -k hard | -c hard | private | read-only | owned | -d ownedZ
    -d plainZ | -t plainZ | -df plainZ | -dcf plainZ | -dcf text packedZ other | -df <text
    -d plainZ packedZ | -t plainZ packedZ | -d missing plainZ | -d plainZ missing | -d zeroZ
    -d truncatedZ | -t truncatedZ | -d corruptZ | -t corruptZ | -dq corruptZ | -d packedZ corruptZ
    -t corruptZ packedZ | -dc garbageZ | -dcq garbageZ | -t garbageZ | -dc garbageZ packedZ
    -dcq paddedZ | -d unsuffixed | -dq unsuffixed | -dc unsuffixed
    -t unsuffixed | -d layersZZ layersZ | -dk layersZZ layersZ | -df existingZ existingZZ
    -df existingZZ existingZ | --no-such-option text | -x text | text -x | -c text >/dev/full
    -c text >&- | text 2>&- | -d corruptZ 2>&-
"""
BZIP2_CASES = """
    -z text | -dz text | -zd packedZ | -s text | -9s text | -s1 text | -ds packedZ | -tc packedZ
    -tz text | -f packedZ | --exponential text | --repetitive-best text | --repetitive-fast text
    -d short.bz | -d archive.tbz | -d archive.tbz2 | -d archive.tbz archive.tbz2 | archive.tbz
    -d UPPER.BZ2 | -df zeroZ | set-id
"""
GZIP_CASES = """
    --to-stdout text | --uncompress packedZ | --silent packedZ | --dec packedZ | -tc packedZ
    -td packedZ | -f packedZ | -v packedZ | -n text | --no-name text | -N text | -nN text
    -n <text | -d namedZ | -dN namedZ | -d --name namedZ | -dNn namedZ | -dN packedZ | -dNc namedZ
    -dN namedZ namedZ | -dN escapingZ | -dN absoluteZ | -dN collidingZ | -dNf collidingZ
    -dN directory/namedZ | -dN plainZ | -dN zeroZ | -d packed | -dc packed | -t packed | -d short
    -S .x text | --suffix=_x text | -S .x packedZ | -dS .x custom.x | -dS .x custom | -S .x custom.x
    -dS .x packedZ | -S '' text | -d short.z | -d dashed-gz | -d archive.tgz | -d archive.taz
    -d archive.tgz archive.taz | archive.tgz | -d UPPER.GZ | UPPER.GZ | -dcf zeroZ | -tf plainZ
    -r directory | -r directory/ | -rk directory text | -dr directory | -tr directory | -r text
    -drv directory | --recursive directory missing | -r directory-link | fifo | -f fifo | set-id
    -f set-id | -c set-id | sticky | epoch | -n epoch | --synchronous text
    -l packedZ | -l namedZ | -lN namedZ | -l packedZ namedZ | -lq packedZ namedZ | -l nothingZ
    -lv namedZ | -lvN namedZ packedZ | --list packed | -l plainZ | -l <packedZ | -l unsuffixed
    -d garbageZ | -dq garbageZ | -d packedZ garbageZ twiceZ | -d paddedZ | -d garbageZ plainZ
    -l archive.tgz | -lqr directory | -l missing packedZ
"""


def list_cases():
    for file_format in FORMATS:
        text = COMMON_CASES + (BZIP2_CASES if file_format is BZIP2 else GZIP_CASES)
        for case in filter(None, map(str.strip, text.replace("\n", "|").split("|"))):
            words = (
                case if ".BZ2" in case or ".GZ" in case else case.replace("Z", file_format.suffix)
            )
            yield pytest.param(file_format, words, id=f"{file_format.name} {words}")


def add_gzip_name(member, name, mtime=1_000_000_000):
    return (
        member[:3]
        + b"\x08"
        + mtime.to_bytes(4, "little")
        + member[8:10]
        + name
        + b"\0"
        + member[10:]
    )


@functools.cache
def list_contents(file_format):
    text = TEXT[:2000]
    packed = file_format.compress(text)
    contents = dict.fromkeys(PLAIN_NAMES.split(), text) | dict.fromkeys(
        PACKED_NAMES.split(), packed
    )
    contents |= {
        "a b": b"space",
        "other": b"other",
        "empty": b"",
        "zeroZ": b"",
        "existingZ": file_format.compress(b"previous"),
        "existingZZ": file_format.compress(packed),
        "layersZZ": file_format.compress(packed),
        "nothingZ": file_format.compress(b""),
        "twiceZ": packed + file_format.compress(b"second"),
        "truncatedZ": packed[:-20],
        "corruptZ": flip_bit(packed, len(packed) // 2),
        "garbageZ": packed + b"garbage",
        "paddedZ": packed + bytes(100),
    }
    if file_format is GZIP:
        contents |= {
            "namedZ": add_gzip_name(packed, b"original"),
            "directory/namedZ": add_gzip_name(packed, b"original"),
            "escapingZ": add_gzip_name(packed, b"../escaped"),
            "absoluteZ": add_gzip_name(packed, b"/no-such-directory/escaped"),
            "collidingZ": add_gzip_name(packed, b"other"),
        }
    contents = {name.replace("Z", file_format.suffix): data for name, data in contents.items()}
    return contents | {f"UPPER{file_format.suffix.upper()}": packed}


def create_tree(file_format, root):
    (root / "directory/sub").mkdir(parents=True)
    for name, data in list_contents(file_format).items():
        (root / name).write_bytes(data)
        os.utime(root / name, (FILE_TIME, 0 if name == "epoch" else FILE_TIME))
    modes = {"private": 0o600, "read-only": 0o444, "set-id": 0o4755, "sticky": 0o1644}
    for name, mode in modes.items():
        (root / name).chmod(mode)
    if os.geteuid() == 0:
        os.chown(root / "owned", 12, 34)
        os.chown(root / f"owned{file_format.suffix}", 56, 78)
    (root / "link").symlink_to("text")
    (root / "dangling").symlink_to("missing")
    (root / "directory-link").symlink_to("directory")
    (root / f"link{file_format.suffix}").symlink_to(f"packed{file_format.suffix}")
    os.link(root / "hard", root / "hard-copy")
    os.mkfifo(root / "fifo")


def observe_command(file_format, command, words, root, env=None):
    create_tree(file_format, root / "tree")
    result = subprocess.run(
        ["sh", "-c", f"exec {shlex.quote(str(command))} {words}"],
        cwd=root / "tree",
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIMEOUT,
    )
    # gzip's total ratio excludes the header of the last file only, and ours that of each file.
    stdout = re.sub(rb".{6} \(totals\)", b"", result.stdout)
    return {
        "status": result.returncode,
        "stdout": describe_data(file_format, stdout),
        "has_message": bool(result.stderr),
        "files": describe_tree(file_format, root, FILE_TIME + 1),
    }


def check_against_reference(file_format, words, directory, env=None):
    actual = observe_command(file_format, file_format.command, words, directory / "actual", env)
    expected = observe_command(
        file_format, file_format.reference_command, words, directory / "expected", env
    )
    if actual["status"] != 0 or "repetitive" in words:
        # A failure always has a message here, and an obsolete option has none.
        del actual["has_message"], expected["has_message"]
    assert actual.pop("files") == expected.pop("files")
    assert actual == expected


@pytest.mark.parametrize(("file_format", "words"), list(list_cases()))
def test_result_equals_the_reference(file_format, words, tmp_path):
    check_against_reference(file_format, words, tmp_path)


@for_each_format
def test_random_operand_lists_equal_the_reference(file_format, tmp_path):
    """Operands that are each other's input and output must behave as if processed in order."""
    generator = random.Random(1)
    names = ["text", "./text", "existing", "existingZ", "existingZZ", "layersZZ", "layersZ"]
    for index in range(25):
        flags = generator.choice(["-q", "-k", "-f", "-kf", "-d", "-dk", "-df"])
        candidates = [name for name in names if "Z" in name or "d" not in flags]
        words = " ".join([flags, *generator.choices(candidates, k=6)])
        check_against_reference(
            file_format, words.replace("Z", file_format.suffix), tmp_path / str(index)
        )


@for_each_format
def test_environment_options_precede_the_arguments(file_format, tmp_path):
    env = {file_format.name.upper(): " -1  -q"}
    check_against_reference(file_format, "text", tmp_path / "alone", env)
    check_against_reference(file_format, "-9 text", tmp_path / "overridden", env)


@for_each_format
@pytest.mark.parametrize("prefix", ["", "gpf-"])
def test_program_name_selects_the_mode(file_format, prefix, tmp_path):
    unzip, cat = ("bunzip2", "bzcat") if file_format is BZIP2 else ("gunzip", "zcat")
    for name in (unzip, cat):
        (tmp_path / (prefix + name)).symlink_to(file_format.command)
    path = tmp_path / f"text{file_format.suffix}"
    path.write_bytes(file_format.compress(TEXT))
    assert subprocess.check_output([tmp_path / (prefix + cat), path]) == TEXT
    assert subprocess.check_output([tmp_path / (prefix + unzip), path]) == b""
    assert (tmp_path / "text").read_bytes() == TEXT and not path.exists()


@for_each_format
def test_tar_uses_the_command(file_format, tmp_path):
    for name in ("source", "copy"):
        (tmp_path / name).mkdir()
    (tmp_path / "source/text").write_bytes(TEXT)
    tar = ["tar", "-I", shlex.quote(str(file_format.command)), "-f", tmp_path / "archive"]
    subprocess.run([*tar, "-cC", tmp_path / "source", "text"], check=True)
    assert (tmp_path / "archive").read_bytes().startswith(file_format.magic)
    with tarfile.open(tmp_path / "archive") as archive:
        assert archive.extractfile("text").read() == TEXT
    subprocess.run([*tar, "-xC", tmp_path / "copy"], check=True)
    assert read_files(tmp_path / "copy") == {"text": TEXT}


@for_each_format
def test_public_files_decode_like_the_reference(file_format):
    """All files share one command. `lbzip2-trash` is a documented difference."""
    directory = find_public_data(file_format.name)
    paths = sorted(path for path in directory.iterdir() if "trash" not in path.name)
    expected = {
        path: subprocess.run([file_format.reference_command, "-dc", path], capture_output=True)
        for path in paths
    }
    valid_paths = [path for path in paths if expected[path].returncode == 0]
    assert valid_paths
    output = file_format.read_output("-dcq", *valid_paths)
    assert output == b"".join(expected[path].stdout for path in valid_paths)
    for path in set(paths) - set(valid_paths):
        assert file_format.run("-t", path).returncode == expected[path].returncode, path
