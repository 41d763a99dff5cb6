"""gpf-bzip2 and gpf-gzip beside their peers: whole processes, from file to file."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from measure import run_timed
from session import GB, KB, MB, Bench
from table import format_quantity

SIZES = [KB, 100 * KB, MB, 10 * MB, 30 * MB, 100 * MB, 300 * MB, GB]
UNTUNED_SIZE = 30 * MB
MAX_PEER_SIZE = 300 * MB
FILE_SIZE = 100 * KB
FILE_COUNT = 10_000
PEER_FILES_PER_CORE = 50


@dataclass(frozen=True)
class Command:
    name: str
    suffix: str
    serial_peer: str
    compressing_peer: str
    decompressing_peer: str
    min_size: int

    def get_path(self, bench: Bench) -> Path:
        return bench.build / "tools" / self.name


BZIP2 = Command("gpf-bzip2", ".bz2", "bzip2", "lbzip2", "lbzip2", KB)
GZIP = Command("gpf-gzip", ".gz", "gzip", "pigz", "igzip", 10 * MB)


def list_programs(bench: Bench, command: Command, peer: str, size: int) -> dict[str, str]:
    """Shell commands by label. One size also shows the CPU back end beside the GPU."""
    programs = {peer: peer} if size <= MAX_PEER_SIZE and bench.has_program(peer) else {}
    for backend in ["cpu", "auto"] if bench.has_gpu and size == MAX_PEER_SIZE else ["auto"]:
        programs[f"{command.name}, {backend}"] = f"{command.get_path(bench)} --backend={backend}"
    return programs


def time_file(bench: Bench, command: Command, sample: str, size: int) -> None:
    """Both directions. The decompressors read the command's own output, which verifies it."""
    compression, decompression = (
        f"commands: {command.name}{flag}, {format_quantity(size, 'B')} of {sample}"
        for flag in ("", " -d")
    )
    if not bench.is_selected(compression) and not bench.is_selected(decompression):
        return
    source, copy = bench.create_input(sample, size), bench.scratch / "copy"
    output, packed = Path(f"{source}{command.suffix}"), Path(f"{copy}{command.suffix}")
    peer = command.compressing_peer
    for label, program in list_programs(bench, command, peer, size).items():
        run = bench.time_process(f"{program} -kf {source}")
        note = f"{output.stat().st_size / size:.2%} of the input"
        bench.add_row(compression, label, size, run, peer=label == peer, note=note)
        output.replace(packed)
    peer = command.decompressing_peer
    for label, program in list_programs(bench, command, peer, size).items():
        run = bench.time_process(f"{program} -dkfq {packed}")
        bench.verify_output(f"cmp {copy} {source} && rm {copy}")
        bench.add_row(decompression, label, size, run, peer=label == peer)
    packed.unlink()


def time_pipe(bench: Bench, command: Command) -> None:
    size = bench.clamp_size(GB)
    work = f"commands: {command.name}, {format_quantity(size, 'B')} from a pipe"
    if not bench.is_selected(work):
        return
    source, copy = bench.create_input("Silesia", size), bench.scratch / "copy"
    run = bench.time_process(f"cat {source} | cat >/dev/null")
    bench.add_row(work, "the bare pipe", size, run, peer=True, note="from cat to cat")
    program, packed = command.get_path(bench), f"{copy}{command.suffix}"
    run = bench.time_process(f"cat {source} | {program} >{packed}")
    bench.verify_output(f"{program} -d {packed} && cmp {copy} {source} && rm {copy}")
    bench.add_row(work, command.name, size, run)


def time_many_files(bench: Bench, command: Command) -> None:
    """Each run consumes its input, so none is repeated."""
    file_count = max(bench.clamp_size(FILE_COUNT * FILE_SIZE) // FILE_SIZE, 1)
    works = {
        flag: f"commands: {command.name}{flag}, {file_count:,} files of 100 kB"
        for flag in ("", " -d")
    }
    if not any(map(bench.is_selected, works.values())):
        return
    source, directory = bench.create_input("Silesia", file_count * FILE_SIZE), bench.scratch / "set"
    directory.mkdir()
    bench.verify_output(f"split -a4 -b{FILE_SIZE} {source} {directory}/")
    names = sorted(os.listdir(directory))

    # The peer gets an even sample. Without -n, xargs would pass all names to one process.
    core_count = len(os.sched_getaffinity(0))
    peer_names = names[:: max(file_count // (PEER_FILES_PER_CORE * core_count), 1)]
    xargs = f"xargs -P{core_count} -n10 {command.serial_peer}"
    for flag, work in works.items() if bench.has_program(command.serial_peer) else ():
        operands = " ".join(name + command.suffix if flag else name for name in peer_names)
        run = run_timed(f"cd {directory} && echo {operands} | {xargs}{flag}")
        note = f"on {len(peer_names):,} files"
        bench.add_row(work, xargs, len(peer_names) * FILE_SIZE, run, peer=True, note=note)
    for flag, work in works.items():
        run = run_timed(f"cd {directory} && {command.get_path(bench)}{flag} *")
        bench.add_row(work, command.name, file_count * FILE_SIZE, run)

    with source.open("rb") as expected:
        assert all((directory / name).read_bytes() == expected.read(FILE_SIZE) for name in names)
    shutil.rmtree(directory)


def run(bench: Bench) -> None:
    for command in (BZIP2, GZIP):
        time_file(bench, command, "source code", bench.clamp_size(UNTUNED_SIZE))
        for size in sorted({bench.clamp_size(size) for size in SIZES if size >= command.min_size}):
            time_file(bench, command, "Silesia", size)
    time_many_files(bench, BZIP2)
    time_pipe(bench, BZIP2)
    for path in [*bench.scratch.glob("Silesia-*"), *bench.scratch.glob("source-code-*")]:
        path.unlink()
