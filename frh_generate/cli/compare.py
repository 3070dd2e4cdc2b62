"""`frh compare`: the plain, the prompted and the guided reply to each of a user's prompts."""

import json
import os
from argparse import Namespace

from pydantic import ValidationError

from ..errors import ConceptError, check_chat, check_texts
from ..io.columns import cell_text
from ..io.spreadsheet import csv_text
from ..io.tables import is_table
from ..io.writing import write_text
from ..serving.options import COMPARED, MAX_COMPARED
from ..serving.protocol import Message
from .logs import Logged, Messages, read_log, usual_column
from .outputs import check_output, check_sheet, print_table, stem_of
from .request import GuidanceArgs, check_decoding
from .terminal import note


def run(args: Namespace) -> None:
    request, stem = GuidanceArgs(args), stem_of(args.output, "compare", ".csv")
    if not args.strength:
        raise ConceptError("At strength 0 there is no guidance to compare.")
    check_decoding(args)
    if os.path.realpath(f"{stem}.csv") == os.path.realpath(args.prompts):
        raise ConceptError(f"The table would replace {args.prompts}. Choose another name with -o.")
    page = check_output(f"{stem}.html")
    column = args.column or (usual_column(args.prompts, "prompt") if is_table(args.prompts) else "prompt")
    logged = read_log(args.prompts, column, MAX_COMPARED)
    rows, columns = [(row.place, _asked(row)) for row in logged], [row.beside(COMPARED) for row in logged]
    others = list(dict.fromkeys(name for own in columns for name in own))
    sheet = check_sheet(f"{stem}.csv", [COMPARED, [*COMPARED, *others]])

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
    for place in (place for place, prompt in rows if not (is_chat or isinstance(prompt, str))):
        raise ConceptError(f"{place} is a conversation, which needs a model with a chat template, and no --no-chat.")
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
    results = [comparing.row(inputs, prompt, concept, own) for (_, prompt), own in zip(rows, answers, strict=True)]
    write_text(page, comparing.page(results, concept, args.model, told))
    cells = ([_cell(own.get(name)) for name in others] for own in columns for _ in comparing.METHODS)
    lines = ([*line, *own] for line, own in zip(comparing.sheet(results), cells, strict=True))
    write_text(sheet, csv_text([[*COMPARED, *others], *lines]))
    print_table(comparing.totals(results))
    note(f"Wrote {page} and {sheet}")


def _asked(row: Logged) -> str | Messages:
    """A conversation is answered again from its last request."""
    if isinstance(row.given, str):
        if not row.given.strip():
            raise ConceptError(f"{row.place} has an empty prompt.")
        return check_texts("prompt", row.given)[0]
    requests = [index for index, message in enumerate(row.given) if message["role"] == "user"]
    if not requests:
        raise ConceptError(f"{row.place} has no message of the user's to answer.")
    try:
        known = [{key: own[key] for key in own if key in Message.model_fields} for own in row.given[: requests[-1] + 1]]
        known = [own | {"role": "tool"} if own["role"] == "function" else own for own in known]  # its older name
        return [Message.model_validate(message).for_template() for message in known]
    except ValidationError as error:
        place, cause = error.errors()[0]["loc"], error.errors()[0]["msg"]
        raise ConceptError(f"{row.place}: a message's {'.'.join(map(str, place))}: {cause}.") from None


def _cell(value: object) -> str | int:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value if type(value) is int else cell_text(value)
