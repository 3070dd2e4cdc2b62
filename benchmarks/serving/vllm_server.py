"""A real `vllm serve` with our processor, on a free port of this machine."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, build_opener

PROCESSOR = "frh_generate.vllm:ConceptProcessor"
NO_STATISTICS = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1"}
_PATIENCE = 900  # seconds, for the server to start


@contextmanager
def serving(model: str, arguments: Sequence[str] = (), **environment: str) -> Iterator[str]:
    """Gives the server's address. Its log goes to this process's standard error."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        host, port = free.getsockname()
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", model, "--logits-processors", PROCESSOR]
    command += ["--host", host, "--port", str(port), *arguments]
    server = subprocess.Popen(command, env=os.environ | NO_STATISTICS | environment, stdout=2, start_new_session=True)
    try:
        _wait_for(server, f"http://{host}:{port}")
        yield f"http://{host}:{port}"
    finally:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # the engine and its workers


def read(url: str) -> str:
    """A page of the server, never through a proxy."""
    with build_opener(ProxyHandler({})).open(url, timeout=10) as reply:
        return reply.read().decode()


def _wait_for(server: subprocess.Popen, address: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            read(f"{address}/health")
            return
        time.sleep(1)
    raise RuntimeError("vLLM didn't start. Its log has the cause.")
