"""What the model's own scores say of a text: whether an avoided subject is coming up, and where to hold off."""

import re
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ...head.tokens import Tokens
from ...lexicon.descriptions import is_content_word
from ...lexicon.wordnet import is_english
from .dose import GAP
from .repeats import MEMORY
from .state import State, is_alarming
from .tables import Tables

IN_PLAY = 0.02  # the probability that the model gives to a family's sure words, where a doubtful one is of the family


def is_foreign(chat: Sequence[int], tokens: Tokens) -> bool:
    """Whether under half of the words that end the user's message are English. `chat` ends with that message.

    An unknown word with a capital may be a name, and doesn't count.
    """
    start = next((place + 1 for place in reversed(range(len(chat))) if chat[place] in tokens.special), 0)
    text = b"".join(map(tokens.read, chat[start:][-GAP:])).decode(errors="ignore")
    words = re.findall(r"[^\W\d_]{3,}", text)[1:]  # the first may be the speaker's role, or be cut
    known = [is_english(word) or not is_content_word(word) for word in words]
    names = sum(word[0].isupper() and not is_known for word, is_known in zip(words[1:], known[1:], strict=True))
    return 2 * sum(known) < len(words) - names


def watched(states: list[Any], scores: Tensor, firsts: list[int], tables: Tables) -> tuple[list[Any], list[bool]]:
    """The states, and whether each row's next word may be an avoided term's. `firsts` are the best by `scores`."""
    states, at_risk = list(states), [False] * len(states)
    rows = [row for row, state in enumerate(states) if state and any(state.guide.away)]
    chances = (scores.softmax(1) * tables.suspects).sum(1).tolist() if rows else []
    for row in rows:
        state = states[row].playing() if chances[row] >= IN_PLAY else states[row]
        is_seen = not is_on_trial(state, firsts[row]) and is_alarming(state.guide, [firsts[row]])
        states[row] = state._replace(alert=MEMORY) if is_seen else state
        at_risk[row] = chances[row] >= IN_PLAY or (is_seen and not state.avoided)
    return states, at_risk


def is_on_trial(state: State, token: int) -> bool:
    """The lookahead judges a token that is a banned word so far: `carp` may be the start of `carpenter`."""
    return bool(state.avoided and state.avoided.matcher.feed(state.spot, token).spot.whole)


def is_exact(state: State | None, first: int) -> bool:
    """Whether the model is writing code, a number or its `opening`, in which a wanted term has no place."""
    if state is None:
        return False
    text = state.guide.tokens.read(first)
    return bool(state.opening) or state.code.is_open or state.code.after(text).is_open or text.strip()[:1].isdigit()
