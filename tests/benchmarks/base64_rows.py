"""base64enc and base64dec compared with a device copy, coreutils, GLib and simdutf.

Rates count unencoded bytes, except on the GPU, where they count bytes read and written."""

import base64
import random
from collections.abc import Iterator
from dataclasses import dataclass

import base64_peers
import inputs
from measure import MIB, Measurement, run_timed
from session import GB, KB, MB, Bench, build_command
from table import format_quantity

LINE_BYTES = 57
WRAPPED = "line-length=76 final-newline=true"


@dataclass(frozen=True)
class Job:
    name: str
    element: str
    coreutils: str
    source: bytes
    expected: bytes

    @property
    def unencoded_size(self) -> int:
        return min(len(self.source), len(self.expected))


def generate_whole_lines(size: int) -> bytes:
    """Data that fills whole lines, as does its text. Repeating it then repeats the output."""
    return random.Random(1).randbytes(round(size / (3 * LINE_BYTES)) * 3 * LINE_BYTES)


def generate_jobs(data: bytes) -> Iterator[Job]:
    line, lines = base64.b64encode(data), base64.encodebytes(data)
    yield Job("encode one line", "base64enc", "base64 -w0", data, line)
    yield Job("encode lines of 76", f"base64enc {WRAPPED}", "base64", data, lines)
    yield Job("decode one line", "base64dec", "base64 -d", line, data)
    yield Job("decode lines of 76", "base64dec", "base64 -d", lines, data)


def measure_kernels(bench: Bench) -> None:
    workload = f"base64 kernels, {format_quantity(bench.clamp_size(GB), 'B')} on the GPU"
    if not (bench.has_gpu and bench.is_selected(workload)):
        return
    report = run_timed(
        f"{bench.get_program_path('base64_rate')} {bench.clamp_size(GB)}"
    ).output.decode()
    for line in report.splitlines():
        implementation, values = line.split(": ")
        size, seconds = map(float, values.split())
        measurement = Measurement(seconds)
        if implementation == "PCIe":
            bench.add_row(
                "base64 host to host, upper bound", "upload and download alone", size, measurement
            )
        else:
            bench.add_row(
                workload,
                implementation,
                size,
                measurement,
                peer=implementation == "copy",
                note="bytes read and written",
            )


def time_app(bench: Bench, job: Job, backend: str, options: str, repeat_count: int) -> Measurement:
    """Pushes the job's input as one buffer: a few times to check it, then to time it."""
    source, output = bench.scratch / "source", bench.scratch / "output"
    source.write_bytes(job.source)
    options += f" --buffer-size {len(job.source)}"
    command = bench.build_app_command(job.element, source, backend, options)
    bench.verify_output(f"{command} --repeat 20 --output {output} >/dev/null")
    assert output.read_bytes() == 20 * job.expected
    return bench.read_reported_time(
        f"{command} --warm-up {repeat_count // 10} --repeat {repeat_count}"
    )


def measure_host_to_host(bench: Bench) -> None:
    repeat_count = max(bench.clamp_size(4 * GB) // (3 * MIB), 1)
    for job in generate_jobs(generate_whole_lines(3 * MIB)):
        workload = f"base64 host to host in buffers of 3 MiB, {job.name}"
        if not bench.is_selected(workload):
            continue
        if peer_measurement := base64_peers.measure_simdutf(job.source, job.expected):
            bench.add_row(
                workload,
                "simdutf",
                job.unencoded_size,
                peer_measurement,
                peer=True,
                note="one thread",
            )
        for backend in [name for name in bench.backends if name != "auto"]:
            measurement = time_app(bench, job, backend, "--proposed-memory", repeat_count)
            note = "input in the element's own buffers"
            bench.add_row(
                workload,
                f"appsrc, {backend}",
                job.unencoded_size * repeat_count,
                measurement,
                note=note,
            )


def measure_single_frame(bench: Bench) -> None:
    repeat_count = 2000
    for job in generate_jobs(generate_whole_lines(100 * KB)):
        workload = f"base64 one frame of 100 kB, {job.name}"
        if job.name.endswith("one line") and bench.is_selected(workload):
            peer, measurement = base64_peers.measure_glib(job.source, job.expected)
            bench.add_row(workload, peer, job.unencoded_size, measurement, peer=True)
            caps = (
                "image/jpeg" if job.element == "base64enc" else "application/x-base64,framed=true"
            )
            measurement = time_app(bench, job, "auto", f"--lock-step --caps {caps}", repeat_count)
            per_frame = Measurement(measurement.seconds / repeat_count, measurement.host_mib)
            bench.add_row(
                workload, "appsrc, auto", job.unencoded_size, per_frame, note="from push to arrival"
            )


def measure_large_file(bench: Bench) -> None:
    """Text serves as the encoder's input too, which saves filling the file once. Each pipeline is
    checked on the file's first 100 MB, which the remainder repeats."""
    size = bench.clamp_size(8 * GB)
    decoders = list(generate_jobs(generate_whole_lines(15 * MB)))[2:]
    encoders = list(generate_jobs(decoders[0].source))[:2]
    path, small_path, file_period = bench.scratch / "large", bench.scratch / "small", b""
    read_rate = 0.0
    for job in encoders + decoders:
        workload = f"base64 file of {format_quantity(size, 'B')}, {job.name}"
        if not bench.is_selected(workload):
            continue
        period_count = max(size // len(job.source), 1)
        if job.source != file_period:
            inputs.fill_file(path, file_period := job.source, period_count * len(job.source))
        inputs.fill_file(small_path, job.source, 5 * len(job.source))
        measurement = bench.time_process(f"{job.coreutils} {small_path} >/dev/null")
        bench.add_row(
            workload,
            job.coreutils,
            5 * job.unencoded_size,
            measurement,
            peer=True,
            note="on 100 MB",
        )
        command = build_command(f"filesrc location={small_path} ! {job.element} ! fdsink")
        bench.verify_output(f"{command} | cmp - <({job.coreutils} {small_path})")

        if not read_rate:
            source_only = bench.time_process(
                build_command(f"filesrc location={path} blocksize={MIB} ! fakesink")
            )
            read_rate = path.stat().st_size / source_only.seconds
        measurement = bench.time_process(
            build_command(f"filesrc location={path} ! {job.element} ! fakesink")
        )
        fraction = path.stat().st_size / measurement.seconds / read_rate
        note = f"{fraction:.0%} of filesrc alone, which reads {format_quantity(read_rate, 'B/s')}"
        bench.add_row(
            workload, "gst-launch, auto", period_count * job.unencoded_size, measurement, note=note
        )
    path.unlink(missing_ok=True)
    small_path.unlink(missing_ok=True)


def run(bench: Bench) -> None:
    measure_kernels(bench)
    measure_host_to_host(bench)
    measure_single_frame(bench)
    measure_large_file(bench)
