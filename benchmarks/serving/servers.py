"""A real llama.cpp server and a real `frh serve`, on this machine. `llama-server` must be on the PATH."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

_PATIENCE = 300  # seconds, for a server to start


class Server:
    def __init__(self, command: Sequence[object], is_quiet: bool) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._command = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
        self.url, self._log = f"http://127.0.0.1:{port}", subprocess.DEVNULL if is_quiet else None

    def start(self) -> None:
        self.process = subprocess.Popen(self._command, stdout=self._log, stderr=self._log)
        deadline = time.monotonic() + _PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.HTTPError):
                httpx.get(f"{self.url}/health", trust_env=False).raise_for_status()
                return
            time.sleep(0.2)
        raise RuntimeError(f"This didn't start: {' '.join(self._command)}")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def running(command: Sequence[object], is_quiet: bool = False) -> Iterator[Server]:
    server = Server(command, is_quiet)
    try:
        server.start()
        yield server
    finally:
        server.stop()


def llama_cpp(gguf: Path, slots: int, threads: int) -> list[object]:
    """Each slot has 1,024 tokens."""
    return [
        "llama-server",
        "-m",
        gguf,
        "-np",
        slots,
        "-c",
        1024 * slots,
        "-t",
        threads,
        "--poll",
        0,
        "--cache-ram",
        512,
    ]


def frh_serve(model: str, *flags: object) -> list[object]:
    return [sys.executable, "-m", "frh_generate", "serve", "--model", model, *flags]
