"""bwtdecompress compared with lbzip2 and indexed_bzip2."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from session import GB, MB, Bench, build_command
from table import format_quantity

# Larger inputs are concatenated copies of one stream of at most this size. They take seconds to
# generate, and a decoder has the same work.
STREAM_BYTES = 100 * MB
PEER_BYTES = 100 * MB
BYTES_PER_CORE = 20 * MB


@dataclass(frozen=True)
class Archive:
    path: Path
    uncompressed: Path  # of one stream
    copies: int

    @property
    def size(self) -> int:
        return self.uncompressed.stat().st_size * self.copies

    def make_command(self, backend: str = "auto", pipeline_suffix: str = "! fakesink") -> str:
        return build_command(
            f"filesrc location={self.path} ! bwtdecompress {pipeline_suffix}", backend
        )

    def verify_file(self, bench: Bench, output: Path) -> None:
        step = self.uncompressed.stat().st_size
        bench.verify_output(
            f"test $(stat -c %s {output}) = {self.size} && seq 0 {step} {self.size - 1} | "
            f"xargs -P 8 -I@ cmp -n {step} -i @:0 {output} {self.uncompressed}"
        )

    def verify_run(self, bench: Bench, backend: str, properties: str = "") -> None:
        pipeline = self.make_command(backend, f"{properties} ! fdsink")
        bench.verify_output(f"{pipeline} | cmp - <(cat {f'{self.uncompressed} ' * self.copies})")


def make_archive(bench: Bench, sample: str, size: int, encoder: str = "") -> Archive:
    encoder = encoder or ("lbzip2" if bench.has_program("lbzip2") else "bzip2")
    size = bench.clamp_size(size)
    uncompressed = bench.create_input(
        sample, min(size, STREAM_BYTES, len(bench.get_sample(sample)))
    )
    stream = Path(f"{uncompressed}.{encoder}")
    if not stream.exists():
        stream.write_bytes(subprocess.check_output([encoder, "-9", "-c", uncompressed]))
    copies = round(size / uncompressed.stat().st_size)
    concatenated = Path(f"{stream}.{copies}")
    if not concatenated.exists():
        with concatenated.open("wb") as file:
            subprocess.run(["cat", *[stream] * copies], stdout=file, check=True)
    return Archive(concatenated, uncompressed, copies)


def add_peer(bench: Bench, workload: str, program: str, archive: Archive) -> None:
    if bench.has_program(program):
        run = bench.time_process(f"{program} -dc < {archive.path} > /dev/null")
        bench.add_row(workload, f"{program} -d", archive.size, run, peer=True)


def name_large_workload(bench: Bench, sample: str, gigabytes: int, properties: str) -> str:
    size = format_quantity(bench.clamp_size(gigabytes * GB), "B")
    return f"decompress {size} of {sample} {properties}".strip()


def measure_large_files(bench: Bench) -> None:
    """`cmp` is far slower than the element, so it verifies only the peer's input. In the timed
    run, the element checks the CRC of every block."""
    jobs = [("source code", 4, ""), ("Silesia", 16, ""), ("Silesia", 1, "device-memory=256")]
    workloads = {name_large_workload(bench, *job): job for job in jobs}
    workloads = {
        workload: job for workload, job in workloads.items() if bench.is_selected(workload)
    }

    def prepare_archive(workload: str) -> Archive:
        sample, gigabytes, properties = workloads[workload]
        small[sample].verify_run(bench, "cuda" if bench.has_gpu else "cpu", properties)
        return make_archive(bench, sample, gigabytes * GB)

    samples = list({sample for sample, _, _ in workloads.values()})
    with ThreadPoolExecutor(len(jobs)) as pool:
        archives = pool.map(lambda sample: make_archive(bench, sample, PEER_BYTES), samples)
        small = dict(zip(samples, archives, strict=True))
        large = dict(zip(workloads, pool.map(prepare_archive, workloads), strict=True))

        for workload, (sample, _, properties) in workloads.items():
            add_peer(bench, workload, "lbzip2", small[sample])
            run = bench.time_process(
                large[workload].make_command(pipeline_suffix=f"{properties} ! fakesink")
            )
            bench.add_row(workload, "bwtdecompress auto", large[workload].size, run)
        list(pool.map(Path.unlink, {archive.path for archive in large.values()}))


def measure_filesink(bench: Bench) -> None:
    workload = "decompress into filesink"
    if not bench.is_selected(workload):
        return
    archive = make_archive(bench, "Silesia", GB)
    output, copy = bench.scratch / "output", bench.scratch / "copy"
    actual = bench.time_process(
        archive.make_command(pipeline_suffix=f"! filesink location={output}")
    )
    archive.verify_file(bench, output)
    source = f"filesrc location={output} blocksize=1048576 num-buffers=1024"
    baseline = bench.time_process(build_command(f"{source} ! filesink location={copy}"))
    bench.add_row(
        workload, "filesrc ! filesink", copy.stat().st_size, baseline, peer=True, note="the ceiling"
    )
    bench.add_row(workload, "bwtdecompress auto", archive.size, actual)
    for path in (output, copy, archive.path):
        path.unlink()


def measure_cpu_backend(bench: Bench, sample: str, cores: list[int]) -> None:
    """From file to file. `ibzip2` is the command of indexed_bzip2, from PyPI."""
    workload = f"decompress {sample} on {len(cores)} cores"
    if not bench.is_selected(workload):
        return
    archive = make_archive(bench, sample, max(len(cores), 4) * BYTES_PER_CORE)
    output = bench.scratch / "output"
    programs = {
        "lbzip2": f"lbzip2 -dc -n{len(cores)}",
        "ibzip2": f"ibzip2 -d -c -P{len(cores)}",
        "gpf-bzip2 cpu": f"{bench.build / 'tools/gpf-bzip2'} -dc --backend=cpu",
    }
    for label, program in programs.items():
        if not bench.has_program(program.split()[0]):
            continue
        core_list = ",".join(map(str, cores))
        run = bench.time_process(f"taskset -c {core_list} {program} {archive.path} > {output}")
        archive.verify_file(bench, output)
        output.unlink()
        bench.add_row(workload, label, archive.size, run, peer=not label.startswith("gpf"))


def measure_file_size(bench: Bench, size: int) -> None:
    """The element from file to file, at a size for which GStreamer's start is significant."""
    workload = f"decompress {format_quantity(size, 'B')} with gst-launch"
    if not bench.is_selected(workload):
        return
    archive = make_archive(bench, "Silesia", size)
    output = bench.scratch / "output"
    commands = {"bwtdecompress auto": archive.make_command("auto", f"! filesink location={output}")}
    if bench.has_program("lbzip2"):
        commands["lbzip2 -d"] = f"lbzip2 -dc {archive.path} > {output}"
    for label, command in commands.items():
        run = bench.time_process(command)
        archive.verify_file(bench, output)
        output.unlink()
        bench.add_row(workload, label, archive.size, run, peer=label == "lbzip2 -d")


def run(bench: Bench) -> None:
    measure_large_files(bench)
    measure_filesink(bench)
    cores = sorted(os.sched_getaffinity(0))
    for core_count in sorted({min(2, len(cores)), len(cores)}):
        for sample in ("Silesia", "source code"):
            measure_cpu_backend(bench, sample, cores[:core_count])
    for size in sorted({bench.clamp_size(megabytes * MB) for megabytes in (10, 30, 100, 300)}):
        measure_file_size(bench, size)
