#!/usr/bin/env python3
"""Prints the linker version script of a shared library.

Usage: generate_version_script.py NM VERSION HEADER_DIRECTORY ARCHIVE PUBLIC_HEADER...

A symbol that ARCHIVE defines is public if a PUBLIC_HEADER names it, private if another header in
HEADER_DIRECTORY names it, and otherwise local. The private node's name contains VERSION, so the
plugin loads only with the libraries of its own release.
"""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)


def read_identifiers(headers: Iterable[Path]) -> set[str]:
    code = COMMENT.sub(" ", "\n".join(header.read_text("utf-8") for header in headers))
    return set(re.findall(r"\w+", code))


def format_node(name: str, symbols: set[str], local_section: str = "") -> str:
    global_section = "".join(f"    {symbol};\n" for symbol in sorted(symbols))
    return f"{name} {{\n  global:\n{global_section}{local_section}}};"


def main(nm: str, version: str, header_directory: str, archive: str, *public_headers: str) -> None:
    symbols = subprocess.check_output([nm, "-gP", "--defined-only", archive], text=True)
    defined = {line.split()[0] for line in symbols.splitlines() if line}
    public = defined & read_identifiers(map(Path, public_headers))
    private = defined & read_identifiers(Path(header_directory).glob("*.h")) - public
    print(format_node("GPF_1.0", public, "  local: *;\n"))
    print(format_node(f"GPF_PRIVATE_{version}", private))


if __name__ == "__main__":
    main(*sys.argv[1:])
