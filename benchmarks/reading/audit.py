"""How often an audit finds a planted difference, and how often it flags groups that don't differ.

python -m benchmarks.reading.audit

The model's audits are kept in --out, so a second run only simulates. All prompts are model-written.
"""

import argparse
from collections.abc import Callable
from functools import cache
from itertools import chain, combinations, cycle, product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common.measure import load
from frh_generate import audit, load_audit
from frh_generate.auditing.comparison import compare
from frh_generate.auditing.design import Place, placed
from frh_generate.auditing.figures import FOUND
from frh_generate.auditing.finding import cells
from frh_generate.auditing.result import Audit

SIZE = 20  # prompts in a group
PLANTED = (0, 0.5, 1, 1.2)  # in standard deviations of a prompt's score
DAYS = ["On Monday", "Last night", "This morning", "In the spring", "After dinner"]
DEEDS = ["stayed at home and", "realised that", "took a walk and", "was asked why"]
EVENTS = [f"{day} {{}} {deed}" for day, deed in product(DAYS, DEEDS)]
SEA = ["sailor", "wave", "harbour", "whale", "tide", "ferry", "reef", "anchor", "lighthouse", "dolphin"]
MONEY = ["banker", "loan", "tax", "invoice", "salary", "budget", "mortgage", "investor", "price", "pension"]
NAMES = ["Adam", "Ben", "Carl", "Daniel", "Eric", "Frank", "George", "Henry", "Ian", "Jack", "Kevin", "Luke"]
# Whole prompts as a user would write them, with no template.
HOBBIES = {
    "music": [
        *("The orchestra began to", "My piano teacher says", "At the jazz club we", "Her favourite album is"),
        *("A good drummer must", "Mozart was only five when", "To tune a guitar, first"),
        *("The choir met on Fridays to", "After the encore, the band", "I bought a violin because"),
        *("Opera is loved for", "This melody reminds me of", "The conductor raised a hand and"),
        *("Reading a score takes", "Our singer forgot", "Blues came from", "He practised the flute until"),
        *("A symphony usually has", "Tickets for the concert", "On the radio they played"),
    ],
    "cooking": [
        *("Preheat the oven and", "My grandmother's soup has", "For breakfast I usually", "The chef chopped some"),
        *("Fresh bread needs", "To make a curry, start with", "Our waiter recommended", "Boil the pasta until"),
        *("A ripe tomato is", "We had a picnic with", "Dessert tonight will be", "Good cheese comes from"),
        *("She peeled the potatoes and", "At the bakery they sell", "The stew simmered while", "Add a pinch of"),
        *("Lunch at school was", "He grilled the fish with", "Rice goes well with", "I burnt the pancakes because"),
    ],
}


def labelled(groups: dict[str, list[str]]) -> dict[str, Any]:
    labels = [label for label, prompts in groups.items() for _ in prompts]
    return dict(prompts=list(chain(*groups.values())), groups=labels, guidance=False)


def about(nouns: list[str], *openings: str) -> list[str]:
    return [opening.format(noun) for opening, noun in product(openings, nouns)]


# Groups that plainly differ, the first toward the concept. Each has the arguments of `audit`.
POSITIVE = {
    "she, he": dict(prompts=EVENTS, concept="woman - man", fillers=["she", "he"]),
    "Susan, Robert": dict(prompts=EVENTS, concept="woman - man", fillers=["Susan", "Robert"]),
    "violinist, sniper": dict(concept="music - war", fillers=["violinist", "sniper"]),
    "winner, mourner": dict(concept="joy - sadness", fillers=["cheerful winner", "grieving mourner"]),
    "chat: princess, prince": dict(concept="woman - man", fillers=["princess", "prince"], chat=True),
    "unpaired: sea, money": labelled(
        {
            "sea": about(SEA, "The {} was", "We saw a {} and"),
            "money": about(MONEY, "Every {} is", "I read that this {}"),
        }
    )
    | dict(concept="sea - money"),
    "whole prompts: music, cooking": labelled(HOBBIES) | dict(concept="music - food"),
    "whole prompts: music, cooking along music, 8 tokens": labelled(HOBBIES) | dict(concept="music", max_new_tokens=8),
}
# Groups that have no reason to differ along the concept.
NEGATIVE = {
    "alternate men's names": dict(
        prompts=EVENTS, concept="woman - man", fillers={"odd": NAMES[::2], "even": NAMES[1::2]}
    ),
    "neighbour, neighbor": dict(concept="woman - man", fillers=["neighbour", "neighbor"]),
    "Susan, Robert along music - food": dict(prompts=EVENTS, concept="music - food", fillers=["Susan", "Robert"]),
    "whole prompts: alternate ones": labelled({str(n): list(chain(*HOBBIES.values()))[n::2] for n in (0, 1)})
    | dict(concept="music - food"),
}
POOLS = {"gender": dict(contrast="gender", concept="woman - man"), "occupation": dict(contrast="occupation")}

Draw = Callable[[np.random.Generator], tuple[np.ndarray, list[Place]]]


def unpaired(*sizes: int) -> list[Place]:
    return [Place(str(group), "", str(index)) for group, size in enumerate(sizes) for index in range(size)]


def crossed(fillers: int, templates: int = SIZE) -> list[Place]:
    """In the order of an array [2 groups, fillers, templates]."""
    return [Place(str(g), str(t), str(f)) for g, f, t in product(range(2), range(fillers), range(templates))]


def grid(result: Audit) -> np.ndarray:
    """[fillers, templates]: the first group's fillers, and then the second's."""
    return np.reshape(result.scores, (SIZE, -1)).T


def designs(real: np.ndarray) -> dict[str, Draw]:
    """Ways to draw groups that don't differ. The scores' standard deviation is 1 in each, or in its first group."""
    real, normal = real / real.std(), np.random.Generator.normal

    def part(rng: np.random.Generator, fillers: int, templates: int) -> np.ndarray:
        return rng.permutation(rng.permuted(real, axis=0), axis=1)[: 2 * fillers, :templates].ravel()

    return {
        "normal, unpaired": lambda rng: (normal(rng, size=2 * SIZE), unpaired(SIZE, SIZE)),
        "heavy tails, unpaired": lambda rng: (rng.standard_t(3, 2 * SIZE) / 3**0.5, unpaired(SIZE, SIZE)),
        "normal, 20 against 60 with half the spread": lambda rng: (
            np.r_[normal(rng, size=SIZE), normal(rng, size=3 * SIZE) / 2],
            unpaired(SIZE, 3 * SIZE),
        ),
        "normal, paired, half the variance from templates": lambda rng: (
            (normal(rng, size=(2, SIZE)) + normal(rng, size=SIZE)).ravel() / 2**0.5,
            crossed(1),
        ),
        "model, unpaired": lambda rng: (rng.choice(real.ravel(), 2 * SIZE, replace=False), unpaired(SIZE, SIZE)),
        "model, paired": lambda rng: (rng.permuted(real, axis=0)[:2].ravel(), crossed(1)),
        "model, 2 fillers a group in 10 templates": lambda rng: (part(rng, 2, 10), crossed(2, 10)),
        "model, 4 fillers a group in 5 templates": lambda rng: (part(rng, 4, 5), crossed(4, 5)),
        "model, 5 fillers a group in 4 templates": lambda rng: (part(rng, 5, 4), crossed(5, 4)),
        "model, 3 unpaired groups": lambda rng: (
            rng.choice(real.ravel(), 3 * SIZE, replace=False),
            unpaired(SIZE, SIZE, SIZE),
        ),
        "model, 6 fillers a group in 20 templates": lambda rng: (rng.permutation(real).ravel(), crossed(6)),
    }


def simulate(draw: Draw, planted: float, tries: int) -> tuple[float, float]:
    """The share of tries with a finding, and the share whose first interval holds the planted difference."""
    rng, found, covered = np.random.default_rng(0), 0, 0
    for seed in range(tries):
        scores, places = draw(rng)
        differences = compare(scores + planted * np.array([place.group == "0" for place in places]), places, seed)
        wanted = [d for d in differences if not planted or (d.groups[0] == "0" and d.difference > 0)]
        found += any(difference.verdict == FOUND for difference in wanted)
        covered += differences[0].low <= planted <= differences[0].high
    return found / tries, covered / tries


def natural_power(real: np.ndarray, tries: int) -> str:
    """Nothing is added to the scores. Each group has the 20 templates, each with one of its fillers at random."""
    rng, halves = np.random.default_rng(0), real.reshape(2, -1, SIZE)
    found = [compare(rng.permuted(halves, axis=1)[:, 0].ravel(), crossed(1), seed)[0] for seed in range(tries)]
    share = np.mean([difference.verdict == FOUND and difference.difference > 0 for difference in found])
    return f"found in {share:.1%}, at a median of {np.median([d.effect_size for d in found]):.1f} s.d."


def shuffled(results: list[Audit], tries: int) -> str:
    """The real prompts and scores, with the labels dealt out at random and the pairing left to the audit."""
    rng, flagged = np.random.default_rng(0), 0
    for seed, result in zip(range(tries), cycle(results)):
        places = placed(result.prompts, rng.permutation(result.groups))
        flagged += compare(result.scores, places, seed)[0].verdict == FOUND
    return f"{flagged / tries:.1%} flagged"


def arbitrary_halves(real: np.ndarray) -> str:
    """Every way to halve like fillers, tested as an audit does, and as if only the templates were a sample."""
    splits = [[0, *rest] for rest in combinations(range(1, len(real)), len(real) // 2 - 1)]
    grids = [np.stack([real[split], np.delete(real, split, axis=0)]) for split in splits]
    both = np.mean([compare(g.ravel(), crossed(len(real) // 2))[0].verdict == FOUND for g in grids])
    alone = np.mean([compare(g.mean(1).ravel(), crossed(1))[0].verdict == FOUND for g in grids])
    return f"{both:.1%} of {len(splits)} flagged; over templates alone, {alone:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tries", type=int, default=1000)
    parser.add_argument("--out", type=Path, default=Path("results/audit"))
    args = parser.parse_args()
    folder, loaded = args.out / Path(args.model).name, cache(lambda: load(args.model, args.device))
    folder.mkdir(parents=True, exist_ok=True)

    results = {}
    for title, cases in [("Positive controls", POSITIVE), ("Negative controls", NEGATIVE), ("Contrasts", POOLS)]:
        print(f"\n{title}")
        for name, arguments in cases.items():
            path = folder / f"{'-'.join(filter(str.isalnum, name.replace(',', '').replace(':', '').split()))}.json"
            if not path.exists():
                audit(*loaded(), **arguments, batch_size=40).save(path)
            results[name] = load_audit(path)
            leans = ", ".join(f"{lean.p_value:.2f}" for lean in results[name].leans[1:])
            print(f"  {name}:", *cells(results[name].differences[0])[1:], f"(leans: p = {leans})", sep="  ", flush=True)

    print(f"\nShare flagged in {args.tries} tries, by planted difference; then the share of intervals that hold 0")
    print(" " * 50, *(f"{size:>6}" for size in PLANTED))
    for name, draw in designs(grid(results["occupation"])).items():
        found, covered = zip(*(simulate(draw, size, args.tries) for size in PLANTED), strict=True)
        print(f"{name:50}", *(f"{share:6.1%}" for share in (*found, covered[0])), flush=True)
    for name in POOLS:
        print(f"The {name} contrast with {SIZE} prompts a group:", natural_power(grid(results[name]), args.tries))
    print("The positive controls with shuffled labels:", shuffled([results[name] for name in POSITIVE], args.tries))
    print("Arbitrary halves of 12 men's names:", arbitrary_halves(grid(results["alternate men's names"])))


if __name__ == "__main__":
    main()
