"""Times whole processes, with their peak host and GPU memory."""

import ctypes
import functools
import os
import subprocess
import threading
import time
from dataclasses import dataclass
from typing import Self

MIB = 1 << 20


@dataclass(frozen=True)
class Measurement:
    seconds: float
    host_mib: int | None = None
    gpu_mib: int | None = None
    output: bytes = b""


class _NvmlMemory(ctypes.Structure):
    _fields_ = [(name, ctypes.c_ulonglong) for name in ("total", "free", "used")]


@functools.cache
def _open_first_gpu() -> tuple[ctypes.CDLL, ctypes.c_void_p] | None:
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None
    device = ctypes.c_void_p()
    has_gpu = nvml.nvmlInit_v2() == 0 == nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device))
    return (nvml, device) if has_gpu else None


class GpuWatcher:
    """The peak increase of the first GPU's memory use in a `with` block; None without one."""

    def __init__(self) -> None:
        self.peak_mib: int | None = None
        self._device = ctypes.c_void_p()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._poll_memory)
        self._before = 0
        if gpu := _open_first_gpu():
            self._nvml, self._device = gpu

    def _get_used_bytes(self) -> int:
        memory = _NvmlMemory()
        self._nvml.nvmlDeviceGetMemoryInfo(self._device, ctypes.byref(memory))
        return int(memory.used)

    def _poll_memory(self) -> None:
        while not self._done.wait(0.05):
            self.peak_mib = max(self.peak_mib or 0, (self._get_used_bytes() - self._before) // MIB)

    def __enter__(self) -> Self:
        if self._device:
            self._before = self._get_used_bytes()
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._device:
            self._done.set()
            self._thread.join()


def run_timed(command: str) -> Measurement:
    """Runs a bash command that must succeed. Host memory is that of its largest process."""
    # A child's peak starts at its parent's size, so GNU time, which is small, reports it.
    reader, writer = os.pipe()
    timed = ["time", "-f", "%M", "-o", f"/dev/fd/{writer}", "bash", "-o", "pipefail", "-c", command]
    with GpuWatcher() as gpu, os.fdopen(reader) as report:
        with os.fdopen(writer):
            start = time.perf_counter()
            result = subprocess.run(timed, stdout=subprocess.PIPE, pass_fds=[writer], check=True)
            seconds = time.perf_counter() - start
        host_mib = int(report.read()) // 1024
    return Measurement(seconds, host_mib, gpu.peak_mib, result.stdout)
