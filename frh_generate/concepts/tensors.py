"""A user's own tensors as frames, and the words that such a frame lies near."""

import math
from typing import Any

import torch
from torch import Tensor

from ..errors import ConceptError
from ..geometry.frames import unit_rows
from ..head.head import Head
from ..head.vocabulary import Spelling
from ..lexicon.descriptions import is_content_word

MAX_ROWS = 64
_NEAR = 7.0  # deviations: by chance, no token of any vocabulary is this near to a direction
_SAME = 0.9  # the cosine from which a row is taken for a token's own vector
_NEIGHBOURS = 5


def as_frames(given: Any, width: int) -> Tensor:
    """[..., r, d] in float32 on the CPU. A vector is a frame of one row."""
    try:
        frames = torch.as_tensor(given).detach().cpu()
    except (TypeError, ValueError, RuntimeError) as error:
        raise ConceptError(f"Expected a frame as a tensor of numbers, got {type(given).__name__}.") from error
    if frames.is_complex() or frames.layout != torch.strided:
        raise ConceptError("A frame must be a dense tensor of real numbers.")
    if frames.shape[-1:] != (width,) or not frames.numel():
        raise ConceptError(f"A frame of this model has the shape [rows, {width}], got {list(frames.shape)}.")
    frames = torch.atleast_2d(frames).float()
    if not frames.isfinite().all():
        raise ConceptError("The frame holds NaN or infinite values.")
    return frames


def one_frame(given: Any, width: int) -> Tensor:
    """[r, d], for a concept."""
    frame, most = as_frames(given, width), min(MAX_ROWS, width)
    if frame.dim() > 2 or len(frame) > most:
        raise ConceptError(f"A concept is one frame of at most {most} rows, got the shape {list(frame.shape)}.")
    if not frame.any():
        raise ConceptError("The frame is all zeros, and has no direction.")
    return frame


def words_near(head: Head, frame: Tensor) -> dict[str, Spelling]:
    """The word that a frame spells if it is a word's frame, or else the whole words nearest to its first row."""
    tokens = head.vocabulary.tokens
    cosines = head.dots(unit_rows(frame.double()).float()) / head.whitening.lengths.cpu().clamp(min=1e-12)[:, None]
    cosines[list(tokens.added)] = 0
    best, spelt = cosines.max(0)
    word = b"".join(map(tokens.read, spelt.tolist())).decode(errors="ignore").strip()
    if best.min() >= _SAME and any(map(str.isalnum, word)):
        return {word: tuple(spelt.tolist())}
    least = max(min(_NEAR / math.sqrt(frame.shape[1]), _SAME), float(best[0]) / 2)
    words: dict[str, tuple[str, Spelling]] = {}
    for token in cosines[:, 0].argsort(descending=True)[: int((cosines[:, 0] >= least).sum())].tolist():
        text = tokens.read(token).decode(errors="replace")
        if text[:1] == " " and len(word := text[1:]) > 2 and word.isalpha() and is_content_word(word):
            words.setdefault(word.lower(), (word, (token,)))
    return dict(list(words.values())[:_NEIGHBOURS])
