"""Errors as OpenAI's clients expect them."""

import logging
from typing import Any

from pydantic import ValidationError
from starlette.exceptions import HTTPException

from ..errors import ConceptError, EngineError
from .calls import UnreadableCall
from .protocol import GuidanceParams
from .requests import Cancelled, TooLong

_log = logging.getLogger("frh_generate.serving")


def refusal(error: Exception) -> tuple[int, dict[str, Any]]:
    """The status and the body. What only the operator should know goes to the log."""
    status, message, parameter = 500, "The server failed. Its log has the cause.", None
    if isinstance(error, ValidationError):
        first = error.errors(include_url=False, include_input=False)[0]
        status, parameter = 400, ".".join(map(str, first["loc"]))[:100] or None
        cause = "This server can't honour it" if first["type"] == "extra_forbidden" else first["msg"]
        if first["type"] == "extra_forbidden" and first["loc"][0] == "frh":
            cause = f"There is no such key. The keys are {', '.join(GuidanceParams.model_fields)}"
        if first["loc"] in (("previous_response_id",), ("conversation",), ("store",)):
            cause = "This server stores nothing. Send the whole conversation each time"
        message = f"{parameter or 'The request'}: {cause}."
    elif isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, ConceptError):
        status, message = 400, str(error)
    elif isinstance(error, Cancelled):
        status, message = 499, "The client has gone."
    elif isinstance(error, UnreadableCall):
        status, message = 502, str(error)
    elif isinstance(error, EngineError):
        status, message = 502, "The engine failed, so the reply can't be guided. The server's log has the cause."
        _log.error("%s", error)
    else:
        _log.error("A request failed.", exc_info=error)
    code = "context_length_exceeded" if isinstance(error, TooLong) else status
    kind = "invalid_request_error" if status < 500 else "server_error"
    return status, {"error": {"message": message, "type": kind, "param": parameter, "code": code}}
