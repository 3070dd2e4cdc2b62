"""Arguments and files that were once misread."""

import json
import re
from importlib.metadata import version
from pathlib import Path

import pytest

from frh_generate import ConceptError, __version__, audit, run


def results(path):
    return [json.loads(line, parse_constant=pytest.fail) for line in path.read_text("utf-8").splitlines()]


@pytest.mark.parametrize("value", ["banned.txt", "Spotify", "Nike, Adidas"])
def test_words_given_as_a_concept_are_sent_to_the_right_flag(frh, tmp_path, monkeypatch, value):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "banned.txt").write_text("dog\ncat\nand some more\n")
    away, toward = (frh("generate", "Hi", flag, value)[2] for flag in ("--avoid", "--concept"))
    assert "--avoid-words" in away and " --description" not in away
    assert "use --words" in toward and "--avoid" not in toward


def test_a_trailing_space_changes_no_text(rig, tmp_path):
    prompts = ["The man said", "The man said "]
    run(rig.model, rig.tokenizer, prompts, tmp_path / "a.jsonl", rig.concept, max_new_tokens=4)
    bare, spaced = (row["prompt"] + row["generated_text"] for row in results(tmp_path / "a.jsonl"))
    assert bare.split() == spaced.split() or bare.replace("said", "said ", 1) == spaced
    first, second = audit(rig.model, rig.tokenizer, prompts, rig.concept, guidance=False, max_new_tokens=4).texts
    assert first.text == second.text


def test_a_run_writes_valid_json_under_a_fitting_name_and_names_a_list_of_prompts(rig, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"prompt": "NaN", "n": [NaN, -Infinity]}\n{"prompt": ["I like", "We saw"]}\n')
    arguments = rig.model, rig.tokenizer, tmp_path / "in.jsonl"
    for name in ("out.csv", "out.json", "out.jsonl.gz", "out.XLSX"):
        with pytest.raises(ConceptError, match="writes JSON Lines"):
            run(*arguments, tmp_path / name, rig.concept)
    run(*arguments, tmp_path / "out.jsonl", rig.concept, max_new_tokens=2)
    first, second = results(tmp_path / "out.jsonl")
    assert (first["prompt"], first["n"]) == ("NaN", [None, "-Infinity"])
    assert "a list of 2 prompts" in second["generation_error"]


def test_a_run_takes_exceptions(frh, folder, tmp_path):
    (tmp_path / "in.txt").write_text("I like\n")
    flags = "--avoid-words", "tea", "--allow", "green tea", "--model", folder, "--max-new-tokens", 2
    assert frh("run", tmp_path / "in.txt", "-o", tmp_path / "a.jsonl", *flags)[0] == 0
    assert json.loads((tmp_path / "a.jsonl.run.json").read_text())["allowed"] == ["green tea"]


def test_a_probe_never_replaces_a_users_notes(frh, folder, tmp_path):
    command = "probe", "I like", "--concept", "music", "--model", folder, "--csv", (sheet := tmp_path / "a.csv")
    assert frh(*command)[0] == frh(*command)[0] == 0
    sheet.write_bytes(noted := sheet.read_bytes().replace(b"\r\n", b',"note"\r\n'))
    assert frh(*command)[0] == 2 and sheet.read_bytes() == noted


@pytest.mark.parametrize("ending", ["\n", "\r\n", "。"])
def test_a_file_that_an_editor_saved_is_checked(frh, tmp_path, ending):
    (path := tmp_path / "reply.txt").write_bytes(f"\ufeffBoil the rice.{ending}Add the almonds.{ending}".encode())
    status, out, _ = frh("check", path, "--avoid", "nut", "--json")
    assert status == 1 and [found["text"] for found in json.loads(out)["found"]] == ["almonds"]


def test_avoiding_a_saved_concept_that_avoids_is_refused(frh, folder, tmp_path):
    path = tmp_path / "policy.safetensors"
    assert frh("concepts", "music - dog", "--save", path, "--model", folder)[0] == 0
    status, _, error = frh("generate", "Hi", "--avoid", path, "--model", folder)
    assert status == 2 and f"use --concept {path}" in error


def test_the_version_is_the_packages_and_heads_the_changelog(frh):
    assert frh("--version")[1] == f"frh {__version__}\n" and version("frh-generate") == __version__
    changes = (Path(__file__).parents[2] / "CHANGELOG.md").read_text("utf-8")
    assert re.search(r"(?m)^## (.+)", changes)[1] == __version__
