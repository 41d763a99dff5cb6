"""The base64 libraries that the dynamic loader finds, called on one thread as a program would."""

import ctypes
import statistics
import time
from collections.abc import Callable
from ctypes import byref, c_char_p, c_size_t, c_void_p

from measure import Measurement


class _SimdutfResult(ctypes.Structure):
    _fields_ = [("error", ctypes.c_int), ("count", c_size_t)]


def _measure_median_time(call: Callable[[], object]) -> Measurement:
    durations = []
    for _ in range(201):
        start = time.perf_counter()
        call()
        durations.append(time.perf_counter() - start)
    return Measurement(statistics.median(durations))


def measure_simdutf(source: bytes, expected: bytes) -> Measurement | None:
    """None if it is not installed, or its output is not `expected`: it writes only one line."""
    try:
        library = ctypes.CDLL("libsimdutf.so")
    except OSError:
        return None
    library.simdutf_base64_to_binary.restype = _SimdutfResult
    is_encoding = len(source) < len(expected)
    function = library.simdutf_binary_to_base64 if is_encoding else library.simdutf_base64_to_binary
    output_buffer = ctypes.create_string_buffer(2 * len(source))
    measurement = _measure_median_time(
        lambda: function(source, c_size_t(len(source)), output_buffer, 0, 0)
    )
    return measurement if output_buffer.raw.startswith(expected) else None


def measure_glib(source: bytes, expected: bytes) -> tuple[str, Measurement]:
    """Times GLib's function, which allocates its result."""
    library = ctypes.CDLL("libglib-2.0.so.0")
    is_encoding = len(source) < len(expected)
    name = "g_base64_encode" if is_encoding else "g_base64_decode"
    function = library[name]
    function.restype = c_void_p
    arguments = c_char_p(source), c_size_t(len(source)) if is_encoding else byref(c_size_t())

    result = c_void_p(function(*arguments))
    assert ctypes.string_at(result, len(expected)) == expected
    library.g_free(result)
    return name, _measure_median_time(lambda: library.g_free(c_void_p(function(*arguments))))
