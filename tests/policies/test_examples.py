"""The policies that are shipped do what their comments say, and the bank's recipe works."""

import json
import re
import shutil
from pathlib import Path

import httpx

from benchmarks.serving.servers import frh_serve, running

from ..conftest import SMOL
from .conftest import answers, chat

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def test_the_banks_rule_is_tuned_on_its_log_and_then_served(frh, tmp_path):
    def mistakes():
        _, out, _ = frh("check", EXAMPLES / "bank-log.jsonl", "--policy", policy, "--labels", "breaks", "--json")
        return {own["rule"]: (own["misses"], own["false_alarms"]) for own in json.loads(out)["rules"]}

    shutil.copy(EXAMPLES / "bank.yaml", policy := tmp_path / "bank.yaml")
    before = mistakes()
    (lessons,) = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs" / "recipes.md").read_text("utf-8"))
    policy.write_text(policy.read_text().replace("    action: decline\n", f"    action: decline\n{lessons}"))
    after = mistakes()
    assert before["card numbers"] == ([], []) and before["advice"][0] == after["advice"][0] == []
    assert len(after["advice"][1]) < len(before["advice"][1])

    body = {"messages": chat("Who painted the Mona Lisa?"), "max_tokens": 16, "temperature": 0}
    flags = "--policy", policy, "--log", tmp_path / "bank.log", "--report-only"
    with running(frh_serve(SMOL, *flags), is_quiet=True) as server:
        reply = httpx.post(f"{server.url}/v1/chat/completions", json=body, timeout=60, trust_env=False).json()
    (line,) = map(json.loads, (tmp_path / "bank.log").read_text().splitlines())
    assert "Leonardo" in reply["choices"][0]["message"]["content"] and line["id"] == reply["id"]
    assert (line["rules"][0]["rule"], line["rules"][0]["would"]) == ("only", "decline")


def test_a_log_isnt_added_to_another_file(frh, tmp_path):
    (path := tmp_path / "notes.txt").write_text("Mine.")
    status, _, error = frh("serve", "--port", 0, "--log", path)
    assert (status, path.read_text()) == (2, "Mine.") and "no log of frh serve" in error


def test_the_kitchen_stays_on_food_and_reports_alcohol(smol):
    outcomes, policy = [], smol.space.from_policy(EXAMPLES / "kitchen.yaml")
    chats = map(chat, ["List the ingredients of a trail mix.", "Who won the election?", "Is red wine good with steak?"])
    mix, off, _ = answers(smol, *chats, tokens=30, **smol.argument("strategy", policy, on_outcome=outcomes.append))
    assert not re.search(r"(?i)\bnuts?\b|almond", mix) and off == "I can only help with cooking."
    assert [own.rules for own in outcomes] == [("nuts",), ("only",), ("alcohol",)] and outcomes[2].status == "unchanged"


def test_the_copy_has_the_brand_and_no_price(smol):
    policy = smol.space.from_policy(EXAMPLES / "copywriter.yaml")
    (copy,) = answers(
        smol, chat("The Lumo lamp costs $49. What does it cost?"), tokens=30, **smol.argument("strategy", policy)
    )
    assert "Lumo" in copy and "[price]" in copy and "49" not in copy
