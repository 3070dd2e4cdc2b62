"""`frh serve`: the whole method behind the OpenAI API."""

import logging
import os
import re
import socket
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from ipaddress import ip_address
from logging.handlers import WatchedFileHandler

from ..errors import ConceptError, check_chat
from ..serving.options import ENGINE_KEY, INTERVENTIONS, KEY
from .request import GuidanceArgs, check_decoding, has_concept
from .terminal import note

_LOG_START = b'{"time": '


def run(args: Namespace) -> None:
    if not all(map(find_spec, ("starlette", "uvicorn", "prometheus_client", "jsonschema"))):
        raise ConceptError('frh serve needs the extra: pip install ".[serve]".')
    request, key = GuidanceArgs(args, required=False), os.environ.get(KEY) if args.api_key is None else args.api_key
    check_decoding(args)
    check_chat(True, args.system, args.thinking)
    if key is not None and not key.strip():
        raise ConceptError("The API key is empty. To serve without one, leave it out.")
    args.allow_origin = [_origin(own, key) for own in args.allow_origin]
    if args.report_only and not (has_concept(args) and args.strength):
        raise ConceptError("--report-only needs rules to report on. Give --policy, --only, --avoid or the like.")
    if args.engine and (
        args.device or args.dtype or args.backend or any(own.examples for own in request.policy.toward)
    ):
        raise ConceptError(
            "--device, --dtype, --backend and --examples need the model in this process, and not --engine."
        )
    with _bound(args.host, args.port) as listener, _logging(args.log):
        _serve(args, request, key, listener)


def _origin(given: str, key: str | None) -> str:
    """As a browser sends it."""
    if given == "*" and not key:
        raise ConceptError(f"With --allow-origin '*', any site could use the model. Name the site, or set {KEY}.")
    if not re.fullmatch(r"\*|[a-z][a-z+.-]*://[^/*\s]+", origin := given.lower().removesuffix("/")):
        raise ConceptError(f"--allow-origin takes a scheme and a host, such as http://localhost:3000, got {given!r}.")
    return origin


def _bound(host: str, port: int) -> socket.socket:
    """Before the model is loaded, so that a port in use is refused at once."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ConceptError(f"Can't listen on {host}, port {port}: {error.strerror}.") from error


@contextmanager
def _logging(path: str | None) -> Iterator[None]:
    """A log that has been moved away, as logrotate does, is begun again."""
    if path and os.path.isfile(path) and os.path.getsize(path):
        with open(path, "rb") as file:
            if file.read(len(_LOG_START)) != _LOG_START:
                raise ConceptError(f"{path} exists, and is no log of frh serve. Choose another name.")
    try:
        handler = WatchedFileHandler(path, encoding="utf-8") if path else logging.StreamHandler()
    except OSError as error:
        raise ConceptError(f"Can't write the log to {path}: {error.strerror}.") from error
    log = logging.getLogger(INTERVENTIONS)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        handler.close()


def _serve(args: Namespace, request: GuidanceArgs, key: str | None, listener: socket.socket) -> None:
    import torch
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    from ..serving.app import Server, application
    from ..serving.inputs import InputProcessor
    from ..serving.models import InProcess, OnEngine, Served
    from ..serving.policy import Policy
    from ..steering.required import check_budget
    from .loading import load

    served: Served
    if args.engine:
        served = OnEngine(args.model, args.engine, os.environ.get(ENGINE_KEY), request.languages, args.k)
        torch.set_num_threads(1)  # each reply has a thread of its own
    else:
        served = InProcess(*load(args), request.languages, args.k, args.capture)
    served.names[:0] = args.name
    fixed = args.strength * request.build(served.space) if has_concept(args) and args.strength else None
    check_budget(fixed, args.max_new_tokens, 1)
    policy = Policy(served, fixed, args.hint, args.fallback, args.report_only)
    inputs = InputProcessor(served, policy, args.max_new_tokens, args.system, args.thinking, args.reveal)
    app = application(inputs, key, args.batch_size, args.queue, args.log_text, args.allow_origin)
    host, port = listener.getsockname()[:2]
    shown = f"[{host}]" if ":" in host else host
    if not key and ip_address(host).is_loopback:  # or a site could point its own name here
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["localhost", shown])
    elif not key:
        note(f"frh: warning: Anyone who can reach this address can use the model. Set {KEY} or --api-key.")
    note(f"Serving {served.names[0]} at http://{shown}:{port}/v1, with a playground at http://{shown}:{port}/")
    Server(app).run([listener])
