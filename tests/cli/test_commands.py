import json
import subprocess
import sys

import pytest
from transformers import T5Config

from ..rig import all_but


@pytest.fixture
def generate(frh, folder):
    def run(*arguments):
        status, out, err = frh("generate", "I like", "--model", folder, "--json", "--max-new-tokens", 8, *arguments)
        assert status == 0, err
        return json.loads(out)

    return run


def test_the_default_model_shows_plain_and_guided_text_highlighted_on_a_terminal(frh, monkeypatch):
    arguments = ("generate", "I like", "--concept", "music", "--max-new-tokens", 10)
    status, piped, _ = frh(*arguments)
    plain, guided = piped.split("Guided by music.n.01:\n")
    assert status == 0 and "music" not in plain and guided.startswith("I like ") and "music" in guided
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert frh(*arguments)[1] == piped.replace(guided, guided.replace("music", "\x1b[1;33mmusic\x1b[0m"))


def test_chat_uses_the_template(frh):
    out = frh("generate", "What is the capital of France?", "--chat", "--avoid-words", "dog", "--max-new-tokens", 8)[1]
    assert "Plain:\nThe capital of France is Paris" in out


def test_json_holds_the_librarys_text(generate, rig):
    result = generate("--words", "music, song", "flat white", "--rule", "paper", "-k", 3)
    assert result["guided"] == rig.tokenizer.decode(rig.expected(["I like"], k=3)[0])
    assert result["plain"] == rig.tokenizer.decode(rig.generate(["I like"])[0])


def test_concept_flags_add_up(generate):
    result = generate("--concept", "-dog", "--avoid", "cat", "--words", "tea", "--language", "eng,spa")
    assert result["concept"] == "tea - dog.n.01 - cat.n.01"
    assert "gato" in result["words"]


def test_words_to_avoid_come_as_typed_or_from_a_file_and_a_pattern_is_avoided_too(frh, tmp_path):
    def guided(*flags):
        status, out, err = frh("generate", "The quick brown fox jumps over the lazy", "--max-new-tokens", 2, *flags)
        assert status == 0, err
        plain, own = out.split("Guided by ")
        assert "lazy dog" in plain
        return own.partition(":\n")[2]

    (tmp_path / "banned.txt").write_bytes("\ufeffDog\r\n\r\nsleeping cat\r\n".encode())
    assert "dog" not in (typed := guided("--avoid-words", "dog, sleeping cat", "--explain")).partition("step")[0]
    assert "taken back: dog, sleeping cat refused the word 'dog'" in typed
    assert typed.startswith(guided("--avoid-words", tmp_path / "banned.txt"))
    assert "lazy do" not in guided("--avoid-pattern", "-x", "--avoid-pattern", r"\bdo\w")


def test_the_fallback_is_written_where_nothing_else_can_be(generate):
    result = generate("--avoid-pattern", all_but("No song."), "--fallback", "No song.")
    assert (result["guided"], result["outcome"]) == (" No song.", "declined")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--avoid-words", ","], "--avoid-words is empty"),
        (["--avoid-words", "missing.txt"], "No such file"),
        (["--avoid=-dog"], "would promote it"),
        (["--avoid-description", "anything but cars"], "says what to leave in"),
        (["--avoid-pattern", "(a"], "isn't a regular expression"),
        (["--avoid", "dog", "--fallback", "No.", "--rule", "paper"], "never need a fallback"),
    ],
)
def test_a_bad_ban_is_refused_before_any_model_is_loaded(frh, flags, cause):
    status, _, error = frh("generate", "I like", "--model", "./nowhere", *flags)
    assert status == 2 and cause in error


def test_the_papers_rule_says_that_it_bans_nothing(frh, folder):
    flags = ["--avoid", "dog", "--rule", "paper", "--model", folder, "--max-new-tokens", 1]
    assert "frh: warning: The rule 'paper' bans nothing" in frh("generate", "I like", *flags)[2]


def test_a_seed_repeats_a_sample(generate):
    first, again, other = (generate("--concept", "music", "--temperature", 1, "--seed", seed) for seed in (1, 1, 2))
    assert first == again and first["guided"] != other["guided"]


def test_explain_shows_each_steps_candidates(frh, generate, folder):
    trace = generate("--concept", "music", "--explain", "--rule", "paper")["trace"]
    assert [len(step["candidates"]) for step in trace] == [4] * 8
    out = frh("generate", "I like", "--model", folder, "--concept", "music", "--explain", "--max-new-tokens", 3)[1]
    assert out.partition("frames\n")[2].count("  * ") == 3


def test_a_saved_concept_guides_as_its_name_does(frh, generate, folder, tmp_path):
    path = tmp_path / "guide.safetensors"
    assert frh("concepts", "woman - man", "--save", path, "--model", folder)[0] == 0
    assert generate("--concept", path) == generate("--concept", "woman - man")
    path.write_bytes(path.read_bytes()[:50])
    assert "truncated" in frh("generate", "I", "--concept", path, "--model", folder)[2]


def test_saving_never_replaces_another_kind_of_file(frh, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert frh("concepts", "music", "--save", tmp_path / "notes")[0] == 2
    assert (tmp_path / "notes").read_text() == "mine"


def test_senses_are_listed_without_importing_torch():
    code = (
        "import sys; from frh_generate.cli.main import main; main(['concepts', 'bank']); print('torch' in sys.modules)"
    )
    lines = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[0].startswith("bank.n.01") and lines[1].startswith("depository_financial_institution.n.01")
    assert lines[-1] == "False"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["I", "--concept", "musik"], "music"),
        (["I"], "--concept"),
        (["", "--concept", "music"], "empty"),
        (["I", "--words", " , "], "No usable words"),
        (["I", "--words", "absent.txt"], "absent.txt"),
        (["I", "--concept", "dog - dog"], "cancels"),
        (["I", "--concept", "absent.safetensors"], "no concept file"),
        (["I", "--concept", "music", "-k", "0"], "from 1 to 256"),
        (["I", "--concept", "music", "--strength", "nan"], "-concept"),
        (["I", "--concept", "music", "--language", "xx"], "xx"),
        (["I", "--concept", "music", "--chat"], "no chat template"),
        (["I", "--concept", "music", "--device", "toaster"], "toaster"),
        (["I", "--concept", "music", "--model", "./no/such/folder"], "Can't load"),
        (["I like " * 100, "--concept", "music"], "context of 128"),
    ],
)
def test_bad_input_gets_one_message(frh, folder, arguments, message):
    status, out, err = frh("generate", "--model", folder, *arguments)
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]


def test_an_encoder_decoder_model_is_refused(frh, tmp_path):
    T5Config().save_pretrained(tmp_path)
    assert "encoder-decoder" in frh("generate", "I", "--concept", "music", "--model", tmp_path)[2]
