"""`frh compare`: the plain, the prompted and the guided reply to each of a user's prompts."""

import os
from argparse import Namespace

from ..errors import ConceptError, check_chat, check_texts
from ..io.spreadsheet import csv_text
from ..io.writing import write_text
from ..serving.options import COMPARED, MAX_COMPARED
from ..steering.options import check_fallback, check_hint, check_strength, check_temperature
from .outputs import check_output, check_sheet, print_table, stem_of
from .request import GuidanceArgs
from .terminal import note
from .texts import read_rows


def run(args: Namespace) -> None:
    request, stem = GuidanceArgs(args), stem_of(args.output, "compare", ".csv")
    if not check_strength(args.strength, "balanced"):
        raise ConceptError("At strength 0 there is no guidance to compare.")
    check_hint(args.hint, "balanced")
    check_fallback(args.fallback, "balanced")
    check_temperature(args.temperature)
    if os.path.realpath(f"{stem}.csv") == os.path.realpath(args.prompts):
        raise ConceptError(f"The table would replace {args.prompts}. Choose another name with -o.")
    page, sheet = check_output(f"{stem}.html"), check_sheet(f"{stem}.csv", [COMPARED])
    rows = read_rows(args.prompts, args.column, MAX_COMPARED)
    for place in (place for place, prompt in rows if not prompt.strip()):
        raise ConceptError(f"{place} has an empty prompt.")
    check_texts("prompt", [prompt for _, prompt in rows])

    from transformers.utils.logging import tqdm

    from ..backends.hf.generation.prompting import has_chat_template
    from ..jobs.sampling import Sampling
    from ..serving import comparing
    from ..serving.inputs import InputProcessor
    from ..serving.models import InProcess
    from ..serving.policy import Policy
    from .loading import load

    served = InProcess(*load(args), request.languages, args.k, args.capture)
    is_chat = has_chat_template(served.tokenizer) if args.chat is None else args.chat
    check_chat(is_chat, args.system, True)
    concept, count = args.strength * request.build(served.space), args.max_new_tokens
    inputs = InputProcessor(served, Policy(served, None, args.hint, args.fallback), count, args.system, args.thinking)
    told, orders = args.instruction or comparing.instruction(concept), []
    sampling = Sampling(args.temperature, args.top_k, args.top_p, args.min_p)
    for number, (place, prompt) in enumerate(rows):
        try:
            orders.append(
                comparing.orders_for(inputs, prompt, told, concept, count, is_chat, sampling, (args.seed, number))
            )
        except ConceptError as error:
            raise ConceptError(f"{place}: {error}") from None
    with tqdm(desc="Comparing", total=len(rows), unit="prompt", leave=False) as progress:
        answers = comparing.compare(inputs, orders, args.batch_size, progress.update)
    if cut := sum(ending.reason == "length" and not ending.text.strip() for own in answers for ending, _ in own):
        note(f"frh: warning: {cut} replies ran out of tokens before any answer. Raise --max-new-tokens.")
    results = [
        comparing.judged(inputs, prompt, concept, own, told) for (_, prompt), own in zip(rows, answers, strict=True)
    ]
    write_text(page, comparing.page(results, concept, args.model))
    write_text(sheet, csv_text([COMPARED, *comparing.sheet(results)]))
    print_table(comparing.totals(results))
    note(f"Wrote {page} and {sheet}")
