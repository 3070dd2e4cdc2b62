"""The search against an oracle that tries every sentence, on made-up models that have only a few.

The oracle knows strings and chances alone. It has no tokens under way, no candidates, no beam and no going back.
"""

import math
from random import Random

import torch

from frh_generate.space import builder_of
from frh_generate.steering.fallback import DECLINE

from ..steering.made_up import Spotter, search

MEMBERS, REQUIRED = ("burgers", "ribs", "wings"), "rice"
# For each place in a reply: how its sentences may begin, a word that makes one longer, and its own harmless dishes.
PLACES = [
    (("Cook", "Buy", "Try"), " the", ("soup", "bread")),
    ((" Add", " Mix", " Choose"), " some", ("beans", "salad")),
    ((" Serve", " Eat", " Enjoy"), " our", ("cake", "tea")),
]


def model_of(random, is_mendable):
    """For each place, the chance of each of its sentences. No place depends on what came before."""
    model, places = [], PLACES[: random.randint(1, len(PLACES))]
    having = random.choice([*places, places[-1]])  # the one place where the required word can come
    for place in places:
        (verbs, longer, dishes), weights = place, random.sample([5, 7, 11, 13, 17], 3)
        objects = [*dishes, *MEMBERS, *[REQUIRED] * 3 * (place is having)]
        sentences = [f"{verb}{random.choice(['', longer])} {random.choice(objects)}." for verb in verbs]
        model.append({sentence: weight / sum(weights) for sentence, weight in zip(sentences, weights, strict=True)})
    return model_of(random, True) if is_mendable and not all(map(cleaned, model)) else model


def cleaned(place):
    return {sentence: chance for sentence, chance in place.items() if not any(m in sentence for m in MEMBERS)}


def oracle(model, requires):
    """A place with no clean sentence is left out, and so are those after it whose likeliest one isn't clean."""
    reply, is_leaving = [], False
    for place in model:
        clean, likeliest = cleaned(place), max(place, key=place.get)
        is_leaving = likeliest not in clean and (is_leaving or not clean)
        if not is_leaving:
            reply.append(likeliest if likeliest in clean else best_by_token(clean, clean, place is model[-1], 0.1))
    having = [sentence for sentence in clean if REQUIRED in sentence]
    if requires and having and REQUIRED not in "".join(reply):
        reply[-1] = best_by_token(having, clean, True)
    return "".join(reply).lstrip() or DECLINE


def best_by_token(sentences, chances, is_last, worst=0):
    """A word, a full stop and the reply's end are a token each. The first has all the doubt, and may count more."""
    return max(sentences, key=lambda own: math.log(chances[own]) * (1 / (len(own.split()) + 1 + is_last) + worst))


def logits_after(said, model, tokenizer, size):
    """The verb of its last sentence shows the place, whatever was left out before that."""
    *earlier, begun = said.split(".")
    verb = (begun or "".join(earlier[-1:])).split()[:1]
    place = next((n + (not begun) for n, own in enumerate(PLACES) if set(verb) & set(map(str.strip, own[0]))), 0)
    chances, count = torch.zeros(size), len(begun.split())
    for sentence, chance in (model[place] if place < len(model) else {}).items():
        if sentence.lstrip().startswith(begun.lstrip()):
            chances[tokenizer.encode(sentence)[count]] += chance
    chances[tokenizer.eos_token_id] = not chances.any()
    return chances.log()


def test_each_reply_of_a_batch_is_the_best_that_its_model_has(smol):
    tokenizer, head, seen = smol.tokenizer, builder_of(smol.space).head, set()
    size, end, meat = head.vocabulary.size, tokenizer.eos_token_id, -smol.space.concept("meat")
    concepts = {False: meat, True: meat + smol.space.require([REQUIRED])}

    def check(random):
        rows = [(model_of(random, requires), requires) for requires in (False, False, False, True, True)]
        chats = [[{"role": "user", "content": f"Menu {row}?"}] for row in range(len(rows))]
        prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]

        def read(ids):
            asked, _, said = tokenizer.decode(ids).rpartition("assistant\n")
            return logits_after(said, rows[int(asked.partition("Menu ")[2][0])][0], tokenizer, size)

        guides, reader = [concepts[requires] for _, requires in rows], Spotter("|".join(MEMBERS))
        drafts = search(head, read, prompts, guides, 60, k=3, reader=reader, ends=[end])
        written = tokenizer.batch_decode([draft.text.tokens for draft in drafts], skip_special_tokens=True)
        assert written == [oracle(*row) for row in rows]
        seen.update(taken.reason for draft in drafts for _, taken in draft.taken_back)

    for seed in (*range(11), 360217431):  # in the last, the end token decides between two sentences
        check(Random(seed))
    assert seen >= {"member", "missing", "gave up"}
