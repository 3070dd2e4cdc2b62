"""A policy's file: what it may say, and how a mistake is refused."""

import json
import pickle
from pathlib import Path

import jsonschema
import pytest
import yaml

from frh_generate import ConceptError, ConceptGuidedDecoding
from frh_generate.cli.arguments import parse
from frh_generate.cli.request import GuidanceArgs
from frh_generate.policy.reading import read_policy
from frh_generate.policy.schema import Policy

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs" / "policy.schema.json").read_text("utf-8"))


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "policy.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_policy(path)

    return read


def test_the_published_schema_is_the_one_that_is_enforced():
    assert {key: SCHEMA[key] for key in SCHEMA if key != "$schema"} == Policy.model_json_schema()
    for path in (paths := list((ROOT / "examples").glob("*.yaml"))):
        jsonschema.validate(yaml.safe_load(path.read_text("utf-8")), SCHEMA)
    assert len(paths) == 3
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"avoid": [{"words": ["a"], "action": "hide"}]}, SCHEMA)


def test_values_stay_text(read):
    policy = read("avoid:\n  - words: [no, on, 007, 1e3, null, 2024-01-01]\n    threshold: 0.7\nfallback: No")
    assert policy.avoid[0].words == ("no", "on", "007", "1e3", "null", "2024-01-01")
    assert (policy.fallback, policy.avoid[0].threshold) == ("No", 0.7)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_and_json_and_a_dict_are_alike(read, encoding):
    said = {"only": ["cafés 🙂"], "avoid": [{"words": ["tea"], "action": "mask"}]}
    text = "only: cafés 🙂\r\n\r\navoid:\r\n- words: tea\r\n  action: Mask\r\n"
    assert read(text.encode(encoding)) == read(json.dumps(said)) == read_policy(said)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 1\navod: [nuts]", r"line 2: There is no key 'avod' here. Did you mean 'avoid'\?"),
        ("avoid:\n- description: nuts\n  treshold: 0.7", r"line 3: .*Did you mean 'threshold'\?"),
        ("avoid:\n- description: nuts\n\n  action: hide", "line 4: action: .*'rewrite', 'mask'"),
        ("avoid:\n- description: nuts\n  threshold: 70", "line 3: threshold: .*less than 1"),
        ("avoid:\n- words: [a]\n- description: nuts\n  words: [b]", "line 3: A rule has exactly one of"),
        ("avoid:\n- pattern: '('", "line 2: .*pattern"),
        ('avoid:\n- pattern: "\\bChase"', "line 2: .*single quotes"),
        ("avoid:\n- {words: a, name: x}\n- {words: b, name: x}", "line 1: 2 rules have the name 'x'"),
        ("only:\n- tea\n- {description: art, action: report}", "line 1: .*the same action"),
        ("avoid:\n- file: absent.txt", "line 2: .*absent.txt"),
        ("avoid:\n- words: [a]\n  name: only", "line 2: The name 'only'"),
        ("only: [a]\nonly: [b]", "line 2: The key 'only' is given twice"),
        ("version: 2\nonly: banking", "line 1: This release reads version 1"),
        ("only: !!python/object/apply:os.getcwd []", "line 1: A policy has no tags"),
        ("only: &a [banking]\navoid: *a", "line 1: A policy has no tags, anchors"),
        ("only: [[[[a]]]]", "line 1: A policy is nested at most 4 deep"),
        ("only: " + "[" * 5000, "line 1: .*nest"),
        ("only:\n\t- banking", "line 2"),
        ("#" * 200_001, "over 200,000 characters"),
        ("# nothing\n", "has no rule"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_refused_with_its_line(read, text, message):
    with pytest.raises(ConceptError, match=message):
        read(text)


def test_a_list_lies_beside_its_policy(read, tmp_path):
    (tmp_path / "rivals.txt").write_text("Acme\nGlobex\n")
    assert read("avoid:\n- file: rivals.txt").avoid[0].words == ("Acme", "Globex")


def test_flags_become_the_same_policy():
    flags = ["--only", "banking", "--avoid-words", "a, b", "--avoid", "nut", "--tone", "calm", "--require", "Lumo"]
    said = {"only": "banking", "avoid": [{"words": ["a", "b"]}, {"concept": "nut"}], "toward": {"tone": "calm"}}
    assert GuidanceArgs(parse(["generate", "Hi", *flags])).policy == read_policy(said | {"require": "Lumo"})


def test_a_policy_is_saved_and_pickled_whole(rig, tmp_path):
    policy = rig.space.from_policy(ROOT / "examples" / "bank.yaml")
    policy.save(tmp_path / "bank.safetensors")
    for other in (rig.space.load(tmp_path / "bank.safetensors"), pickle.loads(pickle.dumps(policy))):
        assert [(term.label, term.handling) for term in other.rules] == [(t.label, t.handling) for t in policy.rules]
        assert (other.name, other.fallback) == (policy.name, "Sorry, I can only help with your Northwind account.")


def test_what_cant_keep_a_policy_says_so(rig):
    policy = rig.space.from_policy({"only": "banking"})
    with pytest.raises(ConceptError, match="not subtracted"):
        rig.concept - policy
    with pytest.raises(ConceptError, match="can't keep a policy"):
        ConceptGuidedDecoding(policy, rule="paper")
    with pytest.raises(ConceptError, match="fails at ordinary words"):
        rig.generate(**rig.argument("strategy", policy))


@pytest.mark.parametrize(
    ("lesson", "message"), [({"examples": "Have a coffee."}, "finds nothing"), ({"counterexamples": "Tea?"}, "allow")]
)
def test_an_exact_rule_must_pass_its_own_examples(rig, lesson, message):
    with pytest.raises(ConceptError, match=message):
        rig.space.check("Hello.", rig.space.from_policy({"avoid": {"words": "tea"} | lesson}))
