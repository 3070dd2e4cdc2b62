"""`frh concepts`: list a word's senses, or save a concept."""

import json
import re
from argparse import Namespace
from typing import Any

from ..errors import ConceptError
from ..lexicon import wordnet
from .outputs import check_concept_output
from .request import GuidanceArgs, has_concept, languages
from .terminal import note, show


def run(args: Namespace) -> None:
    if args.save is not None:
        _save(args)
    elif args.word is None or has_concept(args):
        raise ConceptError("Give one word to list its senses, or --save FILE to save a concept.")
    else:
        _list(args)


def _list(args: Namespace) -> None:
    codes = languages(args)
    first = wordnet.resolve(args.word, codes)
    synsets = [first] if re.search(r"\.\w\.\d+$", args.word) else wordnet.senses(args.word, codes)
    senses = [_describe(synset, codes, args.gloss) for synset in synsets]
    if args.json:
        show(json.dumps(senses, ensure_ascii=False))
        return
    width = max(map(len, synsets))
    for sense in senses:
        kind = f"  (a kind of {wordnet.lemmas(sense['hypernyms'][0])[0]})" if sense["hypernyms"] else ""
        show(f"{sense['name']:{width}}  {', '.join(sense['words']) or '(no words in this language)'}{kind}")
        if args.gloss:
            show(f"{'':{width}}  {sense['gloss']}")


def _describe(synset: str, codes: tuple[str, ...], with_gloss: bool) -> dict[str, Any]:
    words = list(dict.fromkeys(word for code in codes for word in wordnet.lemmas(synset, code)))
    sense = {"name": synset, "words": words, "hypernyms": wordnet.hypernyms(synset)}
    return sense | {"gloss": wordnet.gloss(synset)} if with_gloss else sense


def _save(args: Namespace) -> None:
    request, path = GuidanceArgs(args, [] if args.word is None else [args.word]), check_concept_output(args.save)

    from ..space import ConceptSpace
    from .loading import load

    concept = request.build(ConceptSpace(*load(args), languages=request.languages))
    concept.save(path)
    if args.json:
        saved = {"file": str(path), "concept": concept.name, "words": concept.words, "left_out": concept.left_out}
        show(json.dumps(saved | {"hint": concept.hint}, ensure_ascii=False))
        return
    show(f"Saved {concept.name} ({', '.join(concept.words)}) to {path}")
    show(f"Its hint: {concept.hint}")
    if concept.left_out:
        note(f"Left out as too long: {', '.join(concept.left_out)}")
