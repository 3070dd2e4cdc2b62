"""A policy behind the server: its log, its metrics, `/v1/check`, and what a request may not do."""

import json
import logging

import httpx
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

from frh_generate.serving.models import InProcess
from frh_generate.serving.options import INTERVENTIONS

from ..api.conftest import ask, root, streamed, text
from .conftest import SORRY, chat
from .test_only import OFF, ON


@pytest.fixture(scope="module")
def real(smol):
    return InProcess(smol.model, smol.tokenizer)


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO, INTERVENTIONS)
    return lambda: [json.loads(own.message) for own in caplog.records if own.name == INTERVENTIONS]


def post(client, **body):
    return httpx.post(f"{client.base_url}check", json=body, trust_env=False)


def test_an_intervention_is_logged_and_counted_without_the_users_text(serve, real, banking, logged):
    client = serve(banking, real, key="k")
    answered, declined = ask(client, ON), ask(client, OFF)
    assert (declined.choices[0].message.content, declined.choices[0].finish_reason) == (SORRY, "content_filter")
    assert (answered.frh["outcome"], declined.frh["outcome"], declined.frh["rules"]) == ("unchanged", "declined", [])
    (line,) = logged()
    rule = {"rule": "only", "number": 1, "action": "decline", "reason": "request", "count": 1}
    assert line == {"time": line["time"], "id": declined.id, "outcome": "declined", "rules": [rule]}

    assert httpx.get(f"{root(client)}metrics", trust_env=False).status_code == 401
    page = httpx.get(f"{root(client)}metrics", headers={"Authorization": "Bearer k"}, trust_env=False).text
    samples = {
        (s.name, *s.labels.values()): s.value for own in text_string_to_metric_families(page) for s in own.samples
    }
    assert samples["frh_replies_total", "declined"] == samples["frh_rule_actions_total", "decline", "1"] == 1
    assert samples["frh_reply_seconds_count",] == 2 and samples["frh_errors_total", "401"] == 1 and "only" not in page


def test_the_operator_can_ask_for_the_text_and_reveal_the_rules(serve, real, banking, logged):
    client = serve(banking, real, logs_text=True, reveals=True)
    assert ask(client, OFF).frh["rules"] == ["only"] and streamed(ask(client, OFF, stream=True)) == SORRY
    assert [(line["request"], line["reply"]) for line in logged()] == [(OFF, SORRY)] * 2


def test_report_only_changes_nothing_and_logs_what_would_have_changed(serve, real, banking, logged):
    reply = ask(serve(banking, real, only_reports=True), OFF)
    assert reply.choices[0].message.content == text(serve(None, real), OFF)
    assert (reply.frh["outcome"], reply.frh["rules"], reply.frh["reported"]) == ("unchanged", [], [])
    ((rule,),) = (line["rules"] for line in logged())
    assert (rule["rule"], rule["action"], rule["would"]) == ("only", "report", "decline") and rule["score"] > 0.5


def test_report_only_logs_the_required_words_that_a_reply_lacks(serve, served, logged):
    reply = text(serve(served.space.require(["flat white", "ocean"]), only_reports=True))
    assert reply == text(serve()) and "ocean" not in reply
    ((rule,),) = (line["rules"] for line in logged())
    assert rule == {"rule": "required", "number": None, "action": "report", "reason": "missing", "count": 2}


@pytest.mark.parametrize(
    "frh",
    [
        {"only": "art"},
        {"only": "art", "strength": 0},
        {"policy": {"only": {"description": "banking", "action": "report"}}},
        {"policy": {"only": {"description": "banking", "threshold": 0.999, "examples": OFF}}},
    ],
    ids=str,
)
def test_no_request_lifts_the_servers_topic(serve, real, banking, frh):
    assert text(serve(banking, real), OFF, frh) == SORRY


def test_a_requests_own_policy_is_named_to_it_and_not_to_the_log(serve, real, logged):
    rule = {"words": "Leonardo", "name": "secret", "action": "mask", "mask": "X"}
    reply = ask(serve(None, real), OFF, {"policy": {"avoid": rule}}, max_tokens=24)
    assert (reply.frh["outcome"], reply.frh["rules"]) == ("masked", ["secret"])
    assert {own["rule"] for line in logged() for own in line["rules"]} == {"request"}


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"avoid": {"file": "words.txt"}}, "frh.policy.avoid.0: No file can be named here"),
        ({"toward": {"saved": "music.safetensors"}}, "no saved concepts"),
        ({"avoid": {"saved": "music.safetensors"}}, "frh.saved"),
        ({"avod": ["nuts"]}, "Did you mean 'avoid'"),
        ({"avoid": {"words": "a", "action": "mask", "mask": "song"}}, "goes against the server's own"),
        ({"avoid": {"words": "b"}, "fallback": "A song."}, "goes against the server's own"),
        ({"avoid": [{"words": f"w{n}"} for n in range(17)]}, "at most 16 terms"),
    ],
)
def test_a_request_names_no_file_and_says_nothing_banned(serve, served, policy, message):
    with pytest.raises(openai.BadRequestError, match=message):
        ask(serve(-served.space.from_words(["song"])), frh={"policy": policy})


def test_check_shows_the_servers_rules_only_if_it_reveals_them(serve, served):
    fixed, body = -served.space.from_words(["song"]), {"input": ["A song.", "A poem."], "frh": {"avoid_words": "poem"}}
    for reveals, found in (False, [[], ["poem"]]), (True, [["song"], ["poem"]]):
        results = post(client := serve(fixed, reveals=reveals), **body).json()["results"]
        assert [[own["text"] for own in result["found"]] for result in results] == found
        assert not any(result["ok"] for result in results)
    assert [post(client, messages=chat("A song?", reply)).json()["ok"] for reply in ("No.", "A song.")] == [True, False]
    for bad in {}, {"input": "a", "messages": chat("a")}, {"input": "a" * 20_001}:
        assert post(client, **bad).status_code == 400
    assert "no rule" in post(serve(), input="a").json()["error"]["message"]


@pytest.mark.parametrize(
    "messages",
    [chat(OFF) + chat(" "), chat(OFF, SORRY, " "), chat(OFF) + chat("Please.")],
    ids=["a blank", "a blank later", "two messages"],
)
def test_a_request_is_all_that_is_unanswered(serve, real, banking, messages):
    assert text(serve(banking, real), messages) == SORRY


def test_a_requests_rule_isnt_the_servers_of_the_same_name(serve, real, logged):
    fixed = real.space.from_policy({"avoid": {"words": "zebra", "name": "rivals", "action": "decline"}})
    reply = ask(serve(fixed, real), OFF, {"policy": {"avoid": {"words": "Leonardo", "name": "rivals"}}}, max_tokens=24)
    assert reply.frh["rules"] == ["rivals"]
    assert {own["rule"] for line in logged() for own in line["rules"]} == {"request"}


def test_the_servers_fallback_and_reports_refuse_no_request(serve, served):
    rules = [{"words": "song", "action": "decline", "fallback": "Sorry."}, {"words": "poem", "action": "report"}]
    client = serve(served.space.from_policy({"avoid": rules}))
    assert ask(client, frh={"avoid_words": "sorry", "words": "poem", "fallback": "A poem."}).frh["ok"]
