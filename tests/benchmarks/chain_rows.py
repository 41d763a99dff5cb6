"""Four byte filters on 5 and 50 GB from a pipe: equal checksums, and constant memory."""

import subprocess

from session import GB, MB, Bench, build_command
from table import format_quantity

CHAIN = "bwtcompress ! base64enc ! base64dec ! bwtdecompress"
SAMPLE_BYTES = 100 * MB


def run(bench: Bench) -> None:
    # The input is never stored, so it may be larger than a file.
    max_size = min(50 * GB, 7 * bench.max_size)
    sample_bytes = min(SAMPLE_BYTES, max_size // 10)
    for size in (max_size // 10, max_size):
        work = f"chain of four filters, {format_quantity(size, 'B')}"
        if not bench.is_selected(work):
            continue
        copies = size // sample_bytes
        feed = f"seq {copies} | xargs -I@ cat {bench.create_input('Silesia', sample_bytes)}"
        pipeline = build_command(f"fdsrc ! {CHAIN} ! fdsink")
        with subprocess.Popen(f"{feed} | cksum", shell=True, stdout=subprocess.PIPE) as expected:
            timed = bench.time_process(f"{feed} | {pipeline} | cksum")
            assert timed.output == expected.communicate()[0], "the checksums differ"
        bench.add_row(
            work, "between two pipes", copies * sample_bytes, timed, note="equal checksums"
        )
