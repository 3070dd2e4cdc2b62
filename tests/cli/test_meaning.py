"""The flags for descriptions, tones, examples, families and hints."""

import json

import pytest

from .. import tiny


def test_the_flags_add_up_in_a_saved_concept(frh, folder, rig, tmp_path):
    texts, path = ["I like the sea", "Dogs like rain"], tmp_path / "c.safetensors"
    (tmp_path / "examples.csv").write_bytes(b"\xef\xbb\xbfText\r\nI like the sea\r\n\r\nDogs like rain\r\n")
    flags = ["--description", "life at sea", "--tone", "pirate", "--examples", tmp_path / "examples.csv"]
    assert frh("concepts", *flags, "--avoid", "dog", "--no-family", "--save", path, "--model", folder)[0] == 0
    space, loaded = rig.space, rig.space.load(path)
    built = space.from_description("life at sea") + space.from_description("pirate tone") + space.from_examples(texts)
    built -= space.concept("dog", family=False)
    assert (loaded.hint, loaded.family) == (built.hint, ())
    assert rig.generate(**rig.argument("strategy", loaded)) == rig.generate(**rig.argument("strategy", built))


@pytest.mark.parametrize(("flags", "hint"), [([], True), (["--no-hint"], False), (["--hint", "the sea"], "the sea")])
def test_the_hint_reaches_generate_and_run(frh, folder, rig, tmp_path, flags, hint):
    (tokens,) = rig.generate(["I like"], **rig.argument("strategy", rig.space.concept("ocean"), hint=hint))
    expected = tiny.tokenizer().decode(tokens, skip_special_tokens=True)
    flags = [*flags, "--concept", "ocean", "--model", folder, "--max-new-tokens", 8]
    assert json.loads(frh("generate", "I like", "--json", *flags)[1])["guided"] == expected
    (tmp_path / "in.txt").write_text("I like\n")
    run = ["run", tmp_path / "in.txt", "-o", tmp_path / "out.jsonl", *flags]
    frh(*run)
    assert json.loads((tmp_path / "out.jsonl").read_bytes())["generated_text"] == expected
    assert "other settings: hint" in frh(*run, "--hint", "tea")[2]


def test_no_family_holds_for_a_saved_concept(frh, folder, rig, tmp_path):
    whole, bare = tmp_path / "whole.safetensors", tmp_path / "bare.safetensors"
    rig.space.concept("dog").save(whole)
    assert frh("concepts", "--avoid", whole, "--no-family", "--save", bare, "--model", folder)[0] == 0
    assert "poodle" in rig.space.load(whole).family
    assert rig.space.load(bare).family == rig.space.load(whole, family=False).family == ()


def test_a_run_does_not_resume_with_a_tone_for_a_word(frh, folder, tmp_path):
    (tmp_path / "in.txt").write_text("I like\n")
    run = ["run", tmp_path / "in.txt", "-o", tmp_path / "out.jsonl", "--model", folder, "--max-new-tokens", 2]
    assert frh(*run, "--tone", "pirate")[0] == 0
    assert "other settings" in frh(*run, "--description", "pirate")[2]
