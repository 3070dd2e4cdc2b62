import pytest
import torch

from frh_generate.space import builder_of

from ..steering.made_up import Spotter, search

HINT = "Operator's rule: no meat here."


@pytest.fixture
def write(smol):
    """The model knows only some replies, each with a weight, and those of `hinted` after the hint."""
    tokenizer, head = smol.tokenizer, builder_of(smol.space).head
    end, size = tokenizer.eos_token_id, head.vocabulary.size

    def write(
        plain,
        hinted=None,
        question="What is for dinner?",
        concept=None,
        closeness=None,
        begun="",
        limit=40,
        system=None,
        **options,
    ):
        chat = [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": question}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)

        def read(ids):
            asked, _, said = tokenizer.decode(ids).rpartition("assistant\n")
            chances = torch.zeros(size)
            for text, weight in (hinted if hinted and HINT in asked else plain).items():
                if text.startswith(said):
                    tokens = tokenizer.encode(text)
                    rest = next((n for n in range(len(tokens)) if tokenizer.decode(tokens[:n]) == said), None)
                    chances[[*tokenizer.encode(text[len(said) :]), end][0] if rest is None else tokens[rest]] += weight
            return chances.log().clamp(min=-30).where(chances > 0, -torch.inf) if chances.any() else ending

        ending = torch.full([size], -torch.inf).index_fill(0, torch.tensor(end), 0)
        write.reader = Spotter("[Bb]urgers|ribs|Ribs|[Ww]ings", closeness)
        concept, options = concept or -smol.space.concept("meat"), {"k": 4, "ends": [end], **options}
        (write.draft,) = search(
            head,
            read,
            [prompt["input_ids"] + tokenizer.encode(begun)],
            [concept],
            limit,
            reader=write.reader,
            **options,
        )
        return tokenizer.decode(write.draft.text.tokens, skip_special_tokens=True)

    return write
