"""What the operator learns: a line of JSON for each intervention, and Prometheus metrics."""

import json
import logging
from collections import Counter as Tally
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime, timezone
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from ..concepts.concept import Concept
from ..concepts.handling import REPORT
from ..steering.required import lacking
from .inputs import InputProcessor
from .options import INTERVENTIONS
from .policy import Own
from .requests import Ending, ServedRequest

LOG = logging.getLogger(INTERVENTIONS)
_SECONDS = 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250
_MISSING: dict[str, Any] = {"rule": "required", "number": None, "action": REPORT, "reason": "missing"}


class Audit:
    """A client's own rules are its text, so they go by the name `request`."""

    def __init__(self, inputs: InputProcessor, inside: Callable[[], int], logs_text: bool = False) -> None:
        self._inputs, self._logs_text, self._rules = inputs, logs_text, numbered_rules(inputs.policy.rules)
        self.registry = registry = CollectorRegistry()
        self._replies = Counter("frh_replies", "Finished replies.", ["outcome"], registry=registry)
        self._actions = Counter("frh_rule_actions", "Replies, by rule.", ["rule", "action"], registry=registry)
        self._tokens = Counter("frh_reply_tokens", "Tokens in finished replies.", registry=registry)
        self._seconds = Histogram("frh_reply_seconds", "Time to a reply's end.", buckets=_SECONDS, registry=registry)
        self.errors = Counter("frh_errors", "Requests that were refused or failed.", ["status"], registry=registry)
        Gauge("frh_replies_in_progress", "Replies that wait or are under way.", registry=registry).set_function(inside)

    def record(self, reply_id: str, request: ServedRequest, ending: Ending, seconds: float) -> None:
        self._replies.labels(ending.outcome).inc()
        self._tokens.inc(ending.tokens)
        self._seconds.observe(seconds)
        acted = [(_rule(own.term), own.reason, None) for _, own in ending.taken_back if own.term]
        entries = [self._entry(*cause, count) for cause, count in Tally(acted).items()]
        entries += [self._entry(_rule(own.term), own.reason, own.score, 1) for own in ending.reported]
        missing = {*ending.missing, *lacking(self._inputs.policy.rules, ending.text)}
        if missing and ending.reason in ("stop", "length"):
            entries.append(_MISSING | {"count": len(missing)})
        for label, action in {(self._label(entry), entry["action"]) for entry in entries}:
            self._actions.labels(label, action).inc()
        if not (entries or ending.taken_back):
            return
        time = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
        line: dict[str, Any] = {"time": time, "id": reply_id, "outcome": ending.outcome, "rules": entries}
        if self._logs_text:
            vocabulary = self._inputs.served.head.vocabulary
            asked = vocabulary.chat.last_message(request.prompt, vocabulary.tokens, len(request.prompt))
            line |= {
                "request": vocabulary.tokens.text(*request.prompt) if asked is None else asked.strip(),
                "reply": ending.text,
                "taken_back": [asdict(own) for _, own in ending.taken_back],
                "reported": list(map(asdict, ending.reported)),
            }
        LOG.info(json.dumps(line))

    def _entry(self, rule: str | None, reason: str, score: float | None, count: int) -> dict[str, Any]:
        """A finding that was only reported has a score."""
        number, action = self._rules.get(rule or "", (None, "other"))
        entry = {"rule": rule if number else "request", "number": number, "action": action, "reason": reason}
        if score is None:
            return entry | {"count": count}
        return entry | {"action": REPORT, "score": score} | ({"would": action} if number and action != REPORT else {})

    def _label(self, entry: dict[str, Any]) -> str:
        """A client can read the metrics."""
        return str(entry["rule"] if self._inputs.reveals or not entry["number"] else entry["number"])


def _rule(name: str) -> str | None:
    return None if isinstance(name, Own) else name


def numbered_rules(concept: Concept | None) -> dict[str, tuple[int, str]]:
    """Each rule's number and action, by its name."""
    actions = {term.rule: term.handling.action for term in concept.rules} if concept else {}
    return {name: (number, action) for number, (name, action) in enumerate(actions.items(), 1)}
