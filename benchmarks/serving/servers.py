"""Real servers on free ports of this machine: llama.cpp, vLLM and `frh serve`. The engines must be on the PATH."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

PROCESSOR = "frh_generate.vllm:ConceptProcessor"
NO_STATISTICS = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1"}
_PATIENCE = 900  # seconds, for a server to start


class Server:
    def __init__(self, command: Sequence[object], is_quiet: bool, environment: dict[str, str]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._command = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
        self.url, self._log = f"http://127.0.0.1:{port}", subprocess.DEVNULL if is_quiet else 2
        self._environment = os.environ | NO_STATISTICS | environment

    def start(self) -> None:
        options = {"env": self._environment, "stdout": self._log, "stderr": self._log}
        self.process = subprocess.Popen(self._command, start_new_session=True, **options)
        deadline = time.monotonic() + _PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.HTTPError):
                self.read("/health")
                return
            time.sleep(0.2)
        raise RuntimeError(f"This didn't start: {' '.join(self._command)}")

    def read(self, path: str) -> str:
        return httpx.get(self.url + path, trust_env=False).raise_for_status().text

    def stop(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)  # with its workers
        self.process.wait()


@contextmanager
def running(command: Sequence[object], is_quiet: bool = False, **environment: str) -> Iterator[Server]:
    server = Server(command, is_quiet, environment)
    try:
        server.start()
        yield server
    finally:
        server.stop()


def llama_cpp(gguf: Path, slots: int, threads: int) -> list[object]:
    """Each slot has 1,024 tokens."""
    sizes = "-np", slots, "-c", 1024 * slots, "--cache-ram", 512
    return ["llama-server", "-m", gguf, *sizes, "-t", threads, "--poll", 0, "--metrics"]


def vllm(model: str, *flags: object) -> list[object]:
    return ["vllm", "serve", model, *flags]


def frh_serve(model: str, *flags: object) -> list[object]:
    return [sys.executable, "-m", "frh_generate", "serve", "--model", model, *flags]
