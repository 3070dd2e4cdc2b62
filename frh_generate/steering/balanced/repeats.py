"""How far each token would repeat what guidance wrote. A pushed text circles its subject, and then loops."""

from collections import defaultdict

MEMORY = 96  # tokens that are compared: a loop of several sentences fits
LONGEST = 8  # tokens of a repeated run that count: by then the penalty outweighs any model's confidence
RECENT = 48  # tokens within which every repeat counts, however short: about three sentences
GRACE = 2  # tokens of a run that are free for older text, since `of the` comes again in any prose


def repeats(tokens: tuple[int, ...], counted: tuple[bool, ...]) -> dict[int, float]:
    """For each of the `counted` tokens, the length of the runs of earlier text that saying it again would extend."""
    recent: dict[int, float] = defaultdict(float)
    older: dict[int, float] = {}
    for place in range(1, len(tokens)):
        if counted[place] and tokens[place - 1] == tokens[-1]:
            run, token = 1, tokens[place]
            while run < min(LONGEST, place) and tokens[place - 1 - run] == tokens[-1 - run]:
                run += 1
            recent[token] += run if place >= len(tokens) - RECENT else 0
            older[token] = max(older.get(token, 0), run - GRACE)
    return {token: max(recent[token], older[token]) for token in older}
