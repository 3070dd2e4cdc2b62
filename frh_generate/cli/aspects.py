"""`frh aspects`: the ways in which a corpus uses a word."""

from argparse import Namespace

from ..aspects.corpus import Word, sample, uses_in
from ..aspects.options import RELIABLE, check_count, check_enough
from ..io.writing import write_text
from .outputs import check_concept_output, page_and_json, print_table
from .terminal import note, show


def run(args: Namespace) -> None:
    word = Word(args.word)
    check_count(args.n_aspects, args.preset)
    page, record = page_and_json(args.output, "aspects")
    uses = sample(uses_in(args.corpus, word, args.column), args.max_sentences, args.seed)
    check_enough(word.forms, uses, args.preset, args.n_aspects)

    from ..aspects.discovery import find_aspects
    from .loading import load

    model, tokenizer = load(args)
    describe = load(Namespace(**vars(args) | {"model": args.namer})) if args.namer else not args.no_describe
    options = {name: getattr(args, name) for name in ("preset", "layer", "max_sentences", "seed", "n_aspects")}
    aspects = find_aspects(model, tokenizer, word.text, [use.text for use in uses], describe, **options)
    aspects.save(record)
    write_text(page, aspects.to_html())

    show(f"{len(uses):,} sentences with {word.text!r}, {int((aspects.labels < 0).sum()):,} of them in no aspect")
    heading = "name (model-labelled)" if any(aspect.model_labelled for aspect in aspects) else "name"
    rows = [
        [number, a.size, "" if a.stability is None else f"{a.stability:.2f}", a.name, ", ".join(a.keywords)]
        for number, a in enumerate(aspects, 1)
    ]
    print_table([["", "sentences", "stability", heading, "keywords"], *rows])
    if len(aspects) == 1 and args.preset == "default" and not args.n_aspects:
        note("No split stood out. If you expect several senses, give more sentences, or set --n-aspects.")
    if any(aspect.stability is not None and aspect.stability < RELIABLE for aspect in aspects):
        note(f"Don't rely on an aspect whose stability is under {RELIABLE}. More sentences would help.")
    note(f"Wrote {page} and {record}")
    for number, aspect in enumerate(aspects if args.save_concepts else [], 1):
        path = check_concept_output(record.with_name(f"{record.stem}-{number}.safetensors"))
        aspect.concept.save(path)
        note(f"Wrote {path}")
