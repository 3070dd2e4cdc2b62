"""What a chat's options send to the model."""

import json

import pytest

from frh_generate import audit, run
from frh_generate.backends.hf.generation.prompting import encode_prompts
from frh_generate.head.vocabulary import Vocabulary

from .. import tiny
from ..rig import WORDS, Rig

TURNS = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
SWITCH = TURNS + "{% if enable_thinking is false %} Well{% endif %}"
SENT = "system: Be brief.\nuser: I like\nassistant: Well"


@pytest.fixture(scope="module")
def chatter():
    rig = Rig(tiny.build())
    rig.tokenizer.chat_template = SWITCH
    return rig


def test_the_system_message_and_thinking_reach_the_model_from_each_command(chatter, frh, tmp_path):
    model, tokenizer = chatter.model, chatter.tokenizer
    expected = tokenizer.decode(chatter.expected([SENT])[0], skip_special_tokens=True)
    options = dict(chat=True, system="Be brief.", thinking=False, rule="paper", k=4, max_new_tokens=8)
    run(model, tokenizer, ["I like"], tmp_path / "out.jsonl", chatter.concept, **options)
    assert json.loads((tmp_path / "out.jsonl").read_bytes())["generated_text"] == expected

    audited = audit(model, tokenizer, ["I like"], chatter.concept, **options)
    assert audited.texts[0].text == tokenizer.decode(chatter.generate([SENT])[0], skip_special_tokens=True)

    model.save_pretrained(tmp_path / "model")
    tokenizer.save_pretrained(tmp_path / "model")
    flags = ["--chat", "--system", "Be brief.", "--no-thinking", "--rule", "paper", "--max-new-tokens", 8, "--json"]
    _, output, _ = frh("generate", "I like", "--words", ",".join(WORDS), "--model", tmp_path / "model", *flags)
    assert json.loads(output)["guided"] == expected


@pytest.mark.parametrize(
    ("ending", "added"),
    [
        ("<think>", "<think>\n</think>\n\n"),
        ("{# </think> #}", "<think>\n</think>\n\n"),
        ("{# <|channel|> #}", "<|channel|>final<|message|>"),
        ("{% if enable_thinking %}<think>{% endif %}", ""),
        ("", ""),
    ],
)
def test_a_template_with_no_switch_for_thinking_is_taken_past_it(ending, added):
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = TURNS + ending
    (ids,) = encode_prompts(tokenizer, ["Hi"], chat=True, thinking=False)
    assert tokenizer.decode(ids) == f"user: Hi\nassistant:{added}"


@pytest.mark.parametrize("flags", [["--system", "Be brief."], ["--no-thinking"]])
def test_they_are_refused_outside_a_chat(frh, folder, flags):
    status, _, error = frh("generate", "I like", "--concept", "music", "--model", folder, *flags)
    assert status == 2 and "Add --chat" in error


@pytest.mark.parametrize("style", ["tekken", "sentencepiece"])
def test_mistrals_own_tokenizer_chats(style, tmp_path):
    tokenizer = tiny.mistral_tokenizer(style)
    model = tiny.build("mistral", vocab_size=len(tokenizer))
    texts, options = [], dict(chat=True, system="Be brief.", max_new_tokens=6)
    for hint in (False, True):
        run(model, tokenizer, ["Hello"], tmp_path / f"{hint}.jsonl", "music", hint=hint, **options)
        texts.append(json.loads((tmp_path / f"{hint}.jsonl").read_bytes())["generated_text"])
    assert "music" in texts[0].lower() and texts[0] != texts[1]
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    sent = encode_prompts(tokenizer, ["Hello"], chat=True, system="Be brief.")
    assert sent == [tokenizer.apply_chat_template(messages)["input_ids"]]
    vocabulary = Vocabulary(tokenizer, len(tokenizer))
    end = vocabulary.chat.end_of_message(sent[0], vocabulary.tokens)
    assert tokenizer.decode(sent[0][:end], skip_special_tokens=True).endswith("Hello") and end < len(sent[0])


def test_a_text_with_its_own_first_token_gets_no_second():
    tokenizer = tiny.tokenizer()
    tokenizer.bos_token, tokenizer.add_bos_token = "<eos>", True
    assert tokenizer.encode("<eos>I like")[:2] == [1, 1]
    assert Vocabulary(tokenizer, tiny.VOCABULARY).encode(["<eos>I like", "I like"]) == [tokenizer.encode("I like")] * 2
