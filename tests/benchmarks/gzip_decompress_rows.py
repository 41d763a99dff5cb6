"""gpugzipdec and `gpf-gzip -d` compared with rapidgzip, igzip and zlib.

Every decoder here checks the CRC-32 of its output, so a timed run that succeeds is verified.
"""

import ctypes
import os
import struct
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gzip_compress_rows import generate_fastq
from session import GB, MB, Bench, build_command

HEADER = bytes.fromhex("1f8b 08 00 00000000 00 03")
EMPTY_FINAL_BLOCK = b"\x03\x00"
WINDOW_BYTES = 32 * 1024
PIGZ_CHUNK_BYTES = 128 * 1024
SERIAL_PEER_BYTES = 100 * MB
PEER_COMMANDS = {
    "rapidgzip": "rapidgzip -P 0 --verify -dc",
    "igzip": "igzip -dc",
    "pigz": "pigz -dc",
    "bgzip": f"bgzip -@{os.cpu_count()} -dc",
}


@dataclass(frozen=True)
class Archive:
    path: Path
    size: int  # uncompressed


@dataclass(frozen=True)
class Blocks:
    """Non-final blocks that end at a byte boundary and need no window, so they can be repeated."""

    data: bytes
    size: int
    crc: int


def compress_blocks(sample: bytes, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> Blocks:
    """Writes what `pigz -6` does."""

    def compress_chunk(offset: int) -> bytes:
        window = sample[max(0, offset - WINDOW_BYTES) : offset]
        compressor = zlib.compressobj(6, wbits=-zlib.MAX_WBITS, strategy=strategy, zdict=window)
        chunk = sample[offset : offset + PIGZ_CHUNK_BYTES]
        return compressor.compress(chunk) + compressor.flush(zlib.Z_SYNC_FLUSH)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        data = b"".join(pool.map(compress_chunk, range(0, len(sample), PIGZ_CHUNK_BYTES)))
    return Blocks(data, len(sample), zlib.crc32(sample))


def read_once(archive: Archive) -> Archive:
    """The first read of a page is slower than later ones, so it is not left to a row."""
    subprocess.run(["cat", archive.path], stdout=subprocess.DEVNULL, check=True)
    return archive


def write_member(bench: Bench, name: str, blocks: Blocks, size: int) -> Archive:
    """One member of about `size` bytes, in a fraction of the time that compressing them takes."""
    combine_crcs = ctypes.CDLL("libz.so.1").crc32_combine
    combine_crcs.argtypes, combine_crcs.restype = [ctypes.c_ulong] * 3, ctypes.c_ulong
    copies = max(1, round(bench.clamp_size(size) / blocks.size))
    archive = Archive(bench.scratch / f"{name}.gz", copies * blocks.size)
    crc = 0
    with archive.path.open("wb") as file:
        file.write(HEADER)
        for _ in range(copies):
            file.write(blocks.data)
            crc = combine_crcs(crc, blocks.crc, blocks.size)
        file.write(EMPTY_FINAL_BLOCK + struct.pack("<II", crc, archive.size % 2**32))
    return read_once(archive)


def add_peer(bench: Bench, workload: str, program: str, archive: Archive) -> None:
    if bench.has_program(program):
        run = bench.time_process(f"{PEER_COMMANDS[program]} {archive.path} > /dev/null")
        bench.add_row(workload, f"{program} -d", archive.size, run, peer=True)


def add_command(bench: Bench, workload: str, archive: Archive, backend: str) -> None:
    command = f"{bench.build}/tools/gpf-gzip --backend={backend} -dc {archive.path} > /dev/null"
    bench.add_row(workload, f"gpf-gzip -d {backend}", archive.size, bench.time_process(command))


def add_element(bench: Bench, workload: str, archive: Archive, properties: str = "") -> None:
    pipeline = f"filesrc location={archive.path} ! gpugzipdec {properties} ! fakesink"
    run = bench.time_process(build_command(pipeline))
    bench.add_row(workload, f"gpugzipdec {properties or 'auto'}", archive.size, run)


def measure_large_member(bench: Bench, sample: str) -> None:
    workload = f"gunzip 8 GB of {sample}"
    if not bench.is_selected(workload):
        return
    blocks = compress_blocks(generate_fastq() if sample == "FASTQ" else bench.get_sample(sample))
    archive = write_member(bench, "large", blocks, 8 * GB)
    if sample == "Silesia":
        add_peer(bench, workload, "rapidgzip", archive)
        add_element(bench, workload, archive)
    add_command(bench, workload, archive, "auto")
    if sample == "Silesia" and bench.has_gpu:
        add_command(bench, workload, archive, "cpu")
        add_element(bench, workload, archive, "backend=cuda device-memory=256")


def measure_bgzf(bench: Bench) -> None:
    workload = "gunzip 4 GB of BGZF"
    if not bench.is_selected(workload) or not bench.has_program("bgzip"):
        return
    sample = bench.get_sample("Silesia")
    members = subprocess.check_output(["bgzip", f"-@{os.cpu_count()}"], input=sample)
    copies = max(1, round(bench.clamp_size(4 * GB) / len(sample)))
    archive = Archive(bench.scratch / "large.gz", copies * len(sample))
    with archive.path.open("wb") as file:
        file.writelines([members] * copies)
    add_peer(bench, workload, "bgzip", read_once(archive))
    add_command(bench, workload, archive, "auto")


def measure_size(bench: Bench, size: int) -> None:
    workload = f"gunzip {size // MB} MB of Silesia"
    if not bench.is_selected(workload) or size > bench.max_size:
        return
    archive = write_member(
        bench, "small", compress_blocks(bench.get_sample("Silesia")[:size]), size
    )
    add_peer(bench, workload, "igzip", archive)
    add_command(bench, workload, archive, "cpu")


def measure_hard_stream(bench: Bench, label: str, sample: str, strategy: int, size: int) -> None:
    """`pigz -d` is zlib on one core."""
    workload = f"gunzip {label}"
    if not bench.is_selected(workload):
        return
    data = bytes(16 * MB) if sample == "zeros" else bench.get_sample(sample)
    blocks = compress_blocks(data, strategy)
    add_peer(bench, workload, "pigz", write_member(bench, "peer", blocks, SERIAL_PEER_BYTES))
    archive = write_member(bench, "large", blocks, size)
    add_command(bench, workload, archive, "auto")
    if strategy == zlib.Z_FIXED and bench.has_gpu:
        add_command(bench, workload, archive, "cuda")


def run(bench: Bench) -> None:
    for sample in ("Silesia", "shared libraries", "logs", "FASTQ"):
        measure_large_member(bench, sample)
    measure_bgzf(bench)
    for size in (10 * MB, 30 * MB, 300 * MB):
        measure_size(bench, size)
    measure_hard_stream(bench, "only fixed blocks", "Silesia", zlib.Z_FIXED, 300 * MB)
    measure_hard_stream(bench, "only stored blocks", "random bytes", zlib.Z_DEFAULT_STRATEGY, GB)
    measure_hard_stream(bench, "zeros", "zeros", zlib.Z_DEFAULT_STRATEGY, 2 * GB)
    for name in ("peer", "small", "large"):
        (bench.scratch / f"{name}.gz").unlink(missing_ok=True)
