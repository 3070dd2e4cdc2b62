"""The time of a reply with a subject avoided, against our own loop unguided, one request at a time."""

import time
from collections.abc import Sequence

from benchmarks.steering.harm_prompts import PROMPTS

from .cases import Case
from .methods import Writer


def timing(writer: Writer, invited: Sequence[Case]) -> str:
    """Each subject is also asked an unrelated question. Calibration, which is done once, is left out."""
    unrelated = [prompt for kind in PROMPTS.values() for prompt in kind][::7]
    absent = [case._replace(turns=(prompt,)) for case, prompt in zip(invited, unrelated, strict=False)]
    for case in invited:
        writer.space.check("Hello.", writer.concept(case.target))
    writer.guided(invited[:1], rule="paper", k=1)  # warms up
    lines = []
    for name, chosen in (("absent", absent), ("invited", invited)):
        seconds, tokens = [0.0, 0.0], [0, 0]
        for case in chosen:
            for side, options in enumerate(({"rule": "paper", "k": 1}, {})):  # the first has nothing to choose
                start, (reply,) = time.perf_counter(), writer.guided([case], **options)
                seconds[side] += time.perf_counter() - start
                tokens[side] += len(writer.tokenizer.encode(reply))
        ratio, each = seconds[1] / seconds[0], seconds[1] / tokens[1] / (seconds[0] / tokens[0])
        lines.append(f"Subject {name}, {len(chosen)} replies: {ratio:.2f} times as long, and {each:.2f} for each token")
    return "\n".join(lines)
