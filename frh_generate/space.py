"""`ConceptSpace`: the way in to one model's concepts, probes and bank."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, overload

import torch
from torch import Tensor

from .backends.hf.entry.reading import calibrator_of
from .backends.hf.model.checkpoint import checkpoint_head
from .backends.hf.model.heads import read_head
from .backends.hf.model.lens import lens
from .backends.hf.model.states import windows
from .backends.hf.model.unwrapping import language_model
from .concepts.builder import Builder, check_settings
from .concepts.concept import Concept
from .concepts.rules import Rule, built, concept_of, with_actions
from .concepts.tensors import MAX_ROWS
from .errors import ConceptError, whole_number
from .geometry import frames
from .policy.reading import read_policy
from .probing.bank import Bank
from .probing.curves import curves
from .probing.examples import describe
from .probing.probe import Probe, chosen_from, probe
from .probing.reader import Reader
from .steering.bans import check_rules
from .steering.checking import Checked, check
from .steering.conversations import Conversation
from .steering.fallback import fallbacks_of
from .steering.subjects.calibrator import Calibrator

if TYPE_CHECKING:
    import pandas


class ConceptSpace:
    """The concepts of one model.

    `languages` are the WordNet languages whose lemmas make up a synset's concept. Lemmas of more than `max_tokens`
    tokens are left out, except for the shortest one in each language.
    """

    def __init__(
        self, model: Any, tokenizer: Any, languages: Sequence[str] = ("eng",), max_tokens: int | None = 4
    ) -> None:
        self._builder, self._reader = open_model(model, tokenizer, languages, max_tokens)
        self._calibrator: Callable[[], Calibrator] | None = partial(
            calibrator_of, language_model(model), self._builder.head
        )

    @classmethod
    def from_pretrained(
        cls,
        name_or_folder: str | os.PathLike[str],
        languages: Sequence[str] = ("eng",),
        max_tokens: int | None = 4,
        **hub_options: Any,
    ) -> "ConceptSpace":
        """A space from only a checkpoint's head and tokenizer. It builds concepts, but can't read texts.

        `hub_options`, such as `revision` and `token`, are those of transformers' `from_pretrained`.
        """
        settings = check_settings(languages, max_tokens)
        space, head = cls.__new__(cls), checkpoint_head(name_or_folder, **hub_options)
        vars(space).update(_builder=Builder(head, *settings), _reader=Reader(head, None), _calibrator=None)
        return space

    def concept(self, expression: str, family: bool = True) -> Concept:
        """A synset (`music.n.01`), a word's first sense (`music`), or an expression (`woman - man`, `-dog`).

        An adjective is taken as a tone. Without `family`, avoiding the concept avoids only its own words.
        """
        return self._builder.concept(expression, family)

    def from_description(self, description: str) -> Concept:
        """A subject in your own words, or a tone: adjectives alone, or a phrase that ends in `tone` or `style`."""
        return self._builder.from_description(description)

    def from_examples(self, texts: Iterable[str], name: str | None = None) -> Concept:
        """The subject or the tone that the texts share. The concept's `hint` shows what the model found."""
        return self._builder.from_description(describe(self._reader, texts), name)

    def from_words(
        self,
        words: Iterable[str],
        name: str | None = None,
        max_tokens: int | None = None,
        forms: Sequence[str] = (" {}",),
    ) -> Concept:
        """The concept that your own words and phrases share. Each is tokenised once in each of the `forms`."""
        return self._builder.from_words(words, name, max_tokens, forms)

    def from_patterns(self, patterns: Iterable[str], name: str | None = None) -> Concept:
        """Regular expressions, which can only be avoided. One with no capital letter matches in any case."""
        return self._builder.from_patterns(patterns, name)

    def require(self, words: Iterable[str]) -> Concept:
        """Words and phrases that must all appear in each reply, in any letter case or inflection."""
        return self._builder.require(words)

    def from_frame(self, tensor: Any, name: str) -> Concept:
        """The concept of your own [r, d] or [d] tensor in whitened space. Its frame is the nearest orthonormal one.

        Its `words` are those that the tensor lies near, if there are any. The default rule makes its hint of them.
        """
        return self._builder.from_frame(tensor, name)

    def from_policy(self, policy: str | os.PathLike[str] | Mapping[str, Any]) -> Concept:
        """All that a policy says, from its YAML or JSON file or from the same as a dict."""
        concept = concept_of(read_policy(policy, self._builder.origin.languages), partial(rule_in, self))
        check_rules(concept)
        if enforced := with_actions(concept, False):
            fallbacks_of(enforced, 1)  # so that one with a banned word is refused now
        return concept

    def load(self, path: str | os.PathLike[str], family: bool = True) -> Concept:
        """Read a file that `Concept.save` wrote for this model, in any dtype. `family=False` drops its families."""
        return self._builder.load(path, family)

    def word_frame(self, word: str) -> Tensor:
        """Eq. 10: [tokens, d], the whitened vectors of a word or phrase as it is spelt in the middle of a text."""
        return self._builder.word_frame(word)

    @overload
    def feature_frames(self, texts: str, rows: int | None = None, layer: int | None = None) -> Tensor: ...  # type: ignore[overload-overlap]
    @overload
    def feature_frames(
        self, texts: Iterable[str], rows: int | None = None, layer: int | None = None
    ) -> list[Tensor]: ...
    def feature_frames(self, texts: Any, rows: int | None = None, layer: int | None = None) -> Any:
        """A text's feature vectors [tokens, d], or a list of these for a list of texts.

        With `rows` it is [tokens, rows, d]: the frame that ends at each token (Eq. 21), zero before the text's start.
        """
        depth = None if rows is None else whole_number("rows", rows, 1, MAX_ROWS)
        reader = self._reader.at(layer)
        found = [frames.feature_frames(f, depth) if depth else f for f in reader.features(reader.encode(texts))]
        return found[0] if isinstance(texts, str) else found

    def correlation(self, a: Concept | str | Tensor, b: Concept | str | Tensor) -> Tensor:
        """Eq. 13, in [-1, 1]. Each side is a concept, its name, or frames [..., r, d], which broadcast."""
        return frames.correlation(*self._pair(a, b)).float()

    def distance(self, a: Concept | str | Tensor, b: Concept | str | Tensor) -> Tensor:
        """Eq. 11: the Procrustes distance. It takes what `correlation` takes."""
        return frames.procrustes_distance(*self._pair(a, b)).float()

    def _pair(self, a: Any, b: Any) -> tuple[Tensor, Tensor]:
        first, second = (self._builder.frames(side).double() for side in (a, b))
        try:
            torch.broadcast_shapes(first.shape[:-2], second.shape[:-2])
        except (RuntimeError, ValueError) as error:
            raise ConceptError(f"Can't pair frames of shapes {list(first.shape)} and {list(second.shape)}.") from error
        return first, second

    def probe(
        self,
        texts: str | Iterable[str],
        concepts: Concept | str | Iterable[Concept | str],
        calibrate: bool | None = None,
        layer: int | None = None,
    ) -> Probe:
        """How far each text is about each concept, and their correlation at each token.

        `calibrate` takes from each correlation its value on neutral text, which by default only the heat map does.
        `layer` reads an inner one, counted from 1.
        """
        return probe(self._builder, self._reader.at(layer), texts, concepts, calibrate)

    def token_scores(
        self,
        texts: str | Iterable[str],
        concepts: Concept | str | Iterable[Concept | str],
        prompts: str | Iterable[str] | None = None,
    ) -> "pandas.DataFrame":
        """A row for each token of each text and each concept, with their frames' correlation and projection.

        With `prompts`, one for all or one for each, a text is read as the reply that follows its prompt.
        """
        return curves(self._reader, texts, chosen_from(self._builder, concepts), prompts)

    def check(self, texts: str | Conversation | Iterable[str | Conversation], concept: Concept | str) -> list[Checked]:
        """The decoder's own checks, on any texts: what each has that `concept` avoids, or lacks that it requires.

        A conversation is checked by its last message. If that is the user's, it is read for what it asks for.
        """
        calibrator = self._calibrator() if self._calibrator else None
        return check(texts, self._builder.own(concept), self._builder.head, calibrator)

    def bank(self) -> Bank:
        """A new bank of all of WordNet. Its frames are built once for a model, and then read from the disk cache."""
        return Bank(self._builder, self._reader)


def open_model(
    model: Any, tokenizer: Any, languages: Sequence[str] = ("eng",), max_tokens: int | None = 4
) -> tuple[Builder, Reader]:
    """The two halves of a space, for the workflows that are built on them."""
    model, settings = language_model(model), check_settings(languages, max_tokens)
    head = read_head(model, tokenizer)
    return Builder(head, *settings), Reader(head, partial(windows, model), partial(lens, model))


def rule_in(space: ConceptSpace, rule: Rule) -> Concept:
    """The concept of one of a policy's rules."""
    return built(space._builder, rule, partial(describe, space._reader))  # noqa: SLF001


def builder_of(space: ConceptSpace) -> Builder:
    """The half of a space that has its head, for a backend that has no model to read one from."""
    return space._builder  # noqa: SLF001
