"""The byte filters on each back end and interface, from 1 kB to 8 GB of source code."""

from dataclasses import dataclass
from pathlib import Path

from session import GB, KB, MB, Bench, build_command
from table import format_quantity

INPUT = "source code"
SAMPLE_SIZE = 100 * MB
SMALL_SIZES = [KB, MB, SAMPLE_SIZE]
LARGE_SIZE = 8 * GB
SIZES = [*SMALL_SIZES, LARGE_SIZE]


@dataclass(frozen=True)
class Codec:
    encoder: str
    decoder: str
    peer_encode: str
    peer_decode: str

    def is_selected(self, bench: Bench, size: int) -> bool:
        return any(
            bench.is_selected(format_work(name, size)) for name in (self.encoder, self.decoder)
        )


CODECS = [
    Codec("base64enc", "base64dec", "base64 -w0", "base64 -d"),
    Codec("bwtcompress", "bwtdecompress", "lbzip2 -9 -c", "lbzip2 -dc"),
    Codec("gpugzipenc", "gpugzipdec", "pigz -c", "igzip -dc"),
]


def format_work(element: str, size: int) -> str:
    return f"sizes: {element}, {format_quantity(size, 'B')}"


def encode_file(bench: Bench, codec: Codec, plain: Path) -> Path:
    encoded = Path(f"{plain}.{codec.encoder}")
    if not encoded.exists():
        bench.verify_output(
            build_command(f"filesrc location={plain} ! {codec.encoder} ! fdsink >{encoded}")
        )
    return encoded


def time_small(bench: Bench, codec: Codec, element: str, plain: Path) -> None:
    """The timed runs write a file, and the peer verifies it."""
    size = plain.stat().st_size
    work = format_work(element, size)
    if not bench.is_selected(work):
        return
    output = bench.scratch / "output"
    if element == codec.encoder:
        source, peer, read_command = plain, codec.peer_encode, codec.peer_decode
    else:
        source, peer, read_command = encode_file(bench, codec, plain), codec.peer_decode, "cat"
    bench.add_row(work, peer, size, bench.time_process(f"{peer} {source} >{output}"), peer=True)
    check_command = f"{read_command} {output} | cmp - {plain} && rm {output}"

    for backend in bench.backends if size == bench.clamp_size(SAMPLE_SIZE) else ["auto"]:
        pipeline = f"filesrc location={source} ! {element} ! filesink location={output}"
        run = bench.time_process(build_command(pipeline, backend))
        bench.verify_output(check_command)
        bench.add_row(work, f"gst-launch, {backend}", size, run)
        run = bench.read_reported_time(
            bench.build_app_command(element, source, backend, f"--output {output}")
        )
        bench.verify_output(check_command)
        bench.add_row(work, f"appsrc, {backend}", size, run, note="from the first push")


def time_large(bench: Bench, codec: Codec, size: int) -> None:
    """From appsrc to appsink. It repeats the input whose output time_small() has verified."""
    sample = bench.create_input(INPUT, SAMPLE_SIZE)
    repeat_count = size // SAMPLE_SIZE
    for element, source in [
        (codec.encoder, sample),
        (codec.decoder, encode_file(bench, codec, sample)),
    ]:
        command = bench.build_app_command(element, source, "auto", f"--repeat {repeat_count}")
        bench.add_row(
            format_work(element, size),
            "appsrc, auto",
            repeat_count * SAMPLE_SIZE,
            bench.read_reported_time(command),
            note="from the first push",
        )


def run(bench: Bench) -> None:
    if bench.is_selected(work := "sizes: no element, 1 kB"):
        bare = build_command(f"filesrc location={bench.create_input(INPUT, KB)} ! fakesink")
        bench.add_row(
            work, "gst-launch", KB, bench.time_process(bare), note="what starting GStreamer takes"
        )
    for size in sorted({bench.clamp_size(size) for size in SMALL_SIZES}):
        for codec in CODECS:
            for element in (codec.encoder, codec.decoder) if codec.is_selected(bench, size) else ():
                time_small(bench, codec, element, bench.create_input(INPUT, size))

    large = bench.clamp_size(LARGE_SIZE)
    for codec in CODECS:
        if large > SAMPLE_SIZE and codec.is_selected(bench, large):
            time_large(bench, codec, large)
    for path in bench.scratch.glob(f"{INPUT.replace(' ', '-')}-*"):
        path.unlink()
