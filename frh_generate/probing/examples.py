"""What example texts share, as the model would put it: a subject, or else a tone."""

from collections.abc import Iterable

from torch import Tensor

from ..lexicon import wordnet
from ..lexicon.descriptions import check_examples, is_content_word
from .reader import ABOUT, Reader, neutral_texts

_READ = 1000  # characters of each example
_CONSIDERED = 100  # the tokens that the model likes best as a subject
_TONE_LIFT = 3  # times that a tone's rise counts beside its log-probability
_TONE = "\n\nThe tone of this text is very"
_TONES = (
    *("academic", "aggressive", "angry", "anxious", "apologetic", "casual", "cheerful", "childish"),
    *("confident", "dramatic", "encouraging", "enthusiastic", "formal", "friendly", "funny", "gloomy"),
    *("grateful", "mysterious", "nostalgic", "optimistic", "playful", "poetic", "polite", "romantic"),
    *("rude", "sad", "sarcastic", "soothing", "sympathetic", "technical", "urgent"),
)


def describe(reader: Reader, texts: Iterable[str]) -> str:
    """A description of the texts. It is their subject if one stands out, and otherwise their tone."""
    examples = check_examples(texts)
    vocabulary = reader.head.vocabulary
    subject, subject_lift = _read_out(reader, ABOUT, examples)
    tone, tone_lift = _read_out(reader, _TONE, examples)
    best = subject.topk(min(_CONSIDERED, len(subject))).indices.tolist()
    spelt = {vocabulary.tokens.read(token).decode(errors="replace"): token for token in best}
    nouns = {text.strip(): token for text, token in spelt.items() if text[:1] == " " and _is_noun(text.strip())}
    tones = {word: ids[0] for word, ids in zip(_TONES, vocabulary.spell_all(_TONES), strict=True) if ids}
    # The likeliest word is vague, and the most raised one is odd, so both count. A few tones are likely for any text.
    noun = max(nouns, key=lambda word: float(subject[nouns[word]] + subject_lift[nouns[word]]), default=None)
    if noun and subject[nouns[noun]] + subject_lift[nouns[noun]] > 0:
        return noun
    return max(tones, key=lambda word: float(tone[tones[word]] + _TONE_LIFT * tone_lift[tones[word]])) + " tone"


def _is_noun(word: str) -> bool:
    return len(word) > 2 and is_content_word(word) and any(".n." in sense for sense in wordnet.senses(word)[:1])


def _read_out(reader: Reader, cue: str, texts: list[str]) -> tuple[Tensor, Tensor]:
    """[V] each: the texts' mean log-probability of each token as the answer, and its rise over neutral texts'."""
    ids = reader.encode([f'"{text[:_READ]}"' for text in (*texts, *neutral_texts())])
    logprobs = reader.head.dots(reader.answers(ids, cue, unit=False)).log_softmax(0)
    own = logprobs[:, : len(texts)].mean(1)
    return own, own - logprobs[:, len(texts) :].mean(1)
