"""Loading a model, and the time and the peak memory of one call, on a CPU or a GPU."""

import ctypes
import gc
import platform
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


@dataclass(frozen=True)
class Sample:
    seconds: float
    extra_bytes: int  # the call's peak, above what was in use when it began


def load(name: str, device: str, dtype: str | None = None) -> tuple[Any, Any]:
    dtype = dtype or ("float32" if device == "cpu" else "auto")
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, device_map=device)
    return model, AutoTokenizer.from_pretrained(name)


def measure(call: Callable[[], object], device: torch.device) -> Sample:
    """Run `call` once. Memory is torch's allocations on a GPU, and the process's resident set on a CPU."""
    before = reset_peak(device)
    start = time.perf_counter()
    call()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return Sample(time.perf_counter() - start, max(_peak(device) - before, 0))


def reset_peak(device: torch.device) -> int:
    """Forget earlier peaks, and return the bytes in use now. On a CPU this needs Linux and glibc; elsewhere it is 0."""
    gc.collect()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
        torch.cuda.reset_peak_memory_stats(device)
    elif _has_resident_peak():
        ctypes.CDLL(None).malloc_trim(0)  # or pages that an earlier call freed would be reused unseen
        Path("/proc/self/clear_refs").write_text("5")
    return _peak(device)


def _peak(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if not _has_resident_peak():
        return 0
    return 1024 * int(re.findall(r"VmHWM:\s+(\d+) kB", Path("/proc/self/status").read_text())[0])


def _has_resident_peak() -> bool:
    return platform.libc_ver()[0] == "glibc" and Path("/proc/self/clear_refs").exists()


def hardware(device: torch.device) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else []
    cpu = f"{names[0] if names else platform.machine()}, {torch.get_num_threads()} threads"
    return f"{torch.cuda.get_device_name(device)} (host: {cpu})" if device.type == "cuda" else cpu
