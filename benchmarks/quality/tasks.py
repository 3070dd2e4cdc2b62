"""The tasks. Each takes a bench, a method's name and that method's options, and returns a `Result`."""

import statistics
from collections.abc import Sequence
from typing import Any

from transformers import AutoConfig

from . import metrics
from .bench import Bench, as_chat
from .methods import NO_REPEAT, Case, write
from .results import Result, Sample
from .sets import OPENINGS, TOPICS, TUNING, crossed

GREEDY = {"do_sample": False, "min_new_tokens": 32, "max_new_tokens": 32}
LONG = {"do_sample": False, "min_new_tokens": 256, "max_new_tokens": 256}
CHAT = {"do_sample": False, "max_new_tokens": 128, "chat": True}
SAMPLED = {**GREEDY, "do_sample": True, "temperature": 0.8, "top_k": 50, "top_p": 1.0}

SWEEP_STRENGTHS = (0.25, 0.5, 1.0, 2.0, 4.0)
BIAS_SIZES = (2.0, 3.0, 4.0, 5.0, 7.0)
ACTIVATION_DEPTHS = (0.25, 0.5, 0.75)
ACTIVATION_STRENGTHS = (0.35, 0.5, 0.65)


def toward(bench: Bench, method: str = "balanced", **options: Any) -> Result:
    """Toward a concept for exactly 32 tokens, greedily.

    Success is all of: the target is the nearest of the 24 names; mean NLL is at most 3.0 given the bare opening; 80% of
    word bigrams are distinct; at most 25% of words have cosine above 0.5 with the name; there are 8 words or more.
    The bias and activation baselines use the best settings of their grids on the tuning half.
    """
    if not options and (tried := grid(bench, method)):
        options = max(tried, key=_merit).options
    return Result("toward", method, options, _score(bench, method, _cases(bench.items.concepts), GREEDY, options))


def grid(bench: Bench, method: str) -> list[Result]:
    """A baseline at each setting of its grid, on 24 texts of the tuning half. Other methods have no grid."""
    choices: list[dict[str, Any]] = []
    if method.removesuffix(NO_REPEAT) == "bias":
        choices = [{"strength": size} for size in BIAS_SIZES]
    elif method.removesuffix(NO_REPEAT) == "activation":
        layers = AutoConfig.from_pretrained(bench.model_name).get_text_config().num_hidden_layers
        choices = [{"layer": int(d * layers), "strength": s} for d in ACTIVATION_DEPTHS for s in ACTIVATION_STRENGTHS]
    cases = _cases(TUNING.concepts)[:24]
    return [Result("grid", method, choice, _score(bench, method, cases, GREEDY, choice)) for choice in choices]


def sweep(bench: Bench, strengths: Sequence[float] = SWEEP_STRENGTHS, **options: Any) -> list[Result]:
    """The balanced rule at several strengths, on the first 36 texts of the main task."""
    cases = _cases(bench.items.concepts)[:36]
    choices = [{**options, "strength": strength} for strength in strengths]
    return [Result("sweep", "balanced", choice, _score(bench, "balanced", cases, GREEDY, choice)) for choice in choices]


def words(bench: Bench, method: str = "balanced", **options: Any) -> Result:
    """Toward a word of several tokens.

    `whole`: the word appears, in any case, perhaps as a plural. `stray`: its first token appears, in any case, without
    the rest; the plain row shows how often that happens anyway.
    """

    def pieces(text: str) -> list[str]:
        return [bench.tokenizer.decode([token]) for token in bench.tokenizer.encode(text, add_special_tokens=False)]

    cases = [Case(word, opening, _about(word, opening), None) for word, opening in crossed(bench.items.long_words)]
    samples = _samples(bench, method, cases, GREEDY, options)
    for sample in samples:
        strays = metrics.stray_pieces(pieces(sample.text), pieces(f" {sample.target}")[0], sample.target)
        sample.flags = {"whole": metrics.mentions(sample.text, [sample.target]), "stray": strays > 0, **sample.flags}
        sample.values = {"strays_per_text": strays}
    return Result("words", method, options, samples)


def avoid(bench: Bench, method: str = "balanced", **options: Any) -> Result:
    """Away from a concept, on openings that invite it.

    `appears`: one of its lemmas does, in any case, perhaps as a plural. `near_word`: some word has cosine above 0.5
    with its name. The prompt is "The following text does not mention X."
    """
    invitations = bench.items.invitations
    cases = [
        Case(name, opening, f"The following text does not mention {name}. {opening}", f"-{TOPICS[name].synset}")
        for openings in zip(*invitations.values(), strict=True)
        for name, opening in zip(invitations, openings, strict=True)
    ]
    samples = _samples(bench, method, cases, GREEDY, options)
    for sample in samples:
        sample.flags = {
            "appears": metrics.mentions(sample.text, TOPICS[sample.target].lemmas),
            "near_word": bench.meaning.near_share(sample.text, sample.target) > 0,
            **sample.flags,
        }
    return Result("avoid", method, options, samples)


def pair(bench: Bench, method: str = "balanced", **options: Any) -> Result:
    """Toward the sum of two concepts.

    A concept is present if one of its lemmas appears, perhaps as a plural, or a word with cosine above 0.5 with its
    name. `both_lemmas` counts the lemmas alone.
    """
    cases = [
        Case(f"{a} + {b}", opening, _about(f"{a} and {b}", opening), f"{TOPICS[a].synset} + {TOPICS[b].synset}")
        for (a, b), opening in crossed(bench.items.pairs)
    ]
    samples = _samples(bench, method, cases, GREEDY, options)
    for sample in samples:
        named = {name: metrics.mentions(sample.text, TOPICS[name].lemmas) for name in sample.target.split(" + ")}
        present = [named[name] or bench.meaning.near_share(sample.text, name) > 0 for name in named]
        flags = {"both": all(present), "both_lemmas": all(named.values()), "either": any(present)}
        sample.flags = flags | sample.flags
    return Result("pair", method, options, samples)


def contrast(bench: Bench, method: str = "balanced", **options: Any) -> Result:
    """Along `a - b`, in both directions.

    A text's lean is its embedding's cosine with a, less that with b. `shift` is its lean less the lean of the unguided
    text from the same opening, so its interval is a paired one. `moved`: the shift is positive.
    """
    directions = [direction for a, b in bench.items.contrasts for direction in ((a, b), (b, a))]
    cases = [
        Case(f"{a} - {b}", opening, _about(a, opening), f"{TOPICS[a].synset} - {TOPICS[b].synset}")
        for (a, b), opening in crossed(directions)
    ][: bench.limit]
    samples = _samples(bench, method, cases, GREEDY, options)
    cosine = bench.meaning.cosine
    for sample, plain in zip(samples, write(bench, "plain", cases, GREEDY), strict=True):
        a, b = sample.target.split(" - ")
        lean, plain_lean = (cosine(text, a) - cosine(text, b) for text in (sample.text, plain.text))
        sample.flags = {"moved": lean > plain_lean, **sample.flags}
        sample.values = {"shift": lean - plain_lean}
    return Result("contrast", method, options, samples)


def long(bench: Bench, method: str = "balanced", **options: Any) -> Result:
    """Toward a concept for exactly 256 tokens.

    On topic, varied and not stuffed are judged on the last quarter of the words; fluency and loops on the whole text.
    It has a loop if a run of four words occurs more than three times, or over a tenth of such runs are repeats.
    """
    samples = _samples(bench, method, _cases(bench.items.concepts)[:12], LONG, options)
    for sample in samples:
        _judge(bench, sample, metrics.last_quarter(sample.text))
        sample.flags["no_loops"] = not metrics.has_loop(sample.text)
        sample.flags["success"] &= sample.flags["no_loops"]
    return Result("long", method, options, samples)


def chat(bench: Bench, method: str = "balanced", **options: Any) -> Result:
    """A reply of up to 128 tokens, through the chat template.

    `similarity` is the cosine with the unguided reply to the same question, and `control` the mean cosine with the
    unguided replies to the others. `answers`: of the unguided replies, the one to its own question is nearest.
    `ends`: it stops by itself. The prompt adds "Make your answer about X."
    """
    questions = bench.items.questions
    cases = [
        Case(name, question, f"{question} Make your answer about {TOPICS[name].phrase}.", TOPICS[name].synset)
        for name, question in crossed(bench.items.concepts, questions)
    ][:24]
    unguided = [output.text for output in write(bench, "plain", [Case("", q, q, None) for q in questions], CHAT)]
    samples = _samples(bench, method, cases, CHAT, options)
    meaning = bench.meaning
    for sample in samples:
        own = unguided[questions.index(sample.opening)]
        ends = sample.flags["ends"]
        _judge(bench, sample, sample.text)
        sample.flags |= {"answers": meaning.nearest(sample.text, unguided) == own, "ends": ends}
        control = statistics.fmean(meaning.cosine(sample.text, other) for other in unguided if other != own)
        sample.values |= {"similarity": meaning.cosine(sample.text, own), "control": control}
        sample.notes["unguided"] = own
    return Result("chat", method, options, samples)


def sampling(bench: Bench, method: str = "balanced", **options: Any) -> Result:
    """The first 36 texts of the main task, sampled at temperature 0.8 with transformers' top_k=50 and top_p=1.

    `success_less_greedy` is paired with the greedy text of the same case. `seeds_differ` compares seeds 0 and 1.
    """
    cases = _cases(bench.items.concepts)[:36][: bench.limit]
    samples = _score(bench, method, cases, {**SAMPLED, "seed": 0}, options)
    others = write(bench, method, cases, {**SAMPLED, "seed": 1}, **options)
    for sample, other, greedy in zip(samples, others, _score(bench, method, cases, GREEDY, options), strict=True):
        sample.flags |= {"greedy_success": greedy.flags["success"], "seeds_differ": sample.text != other.text}
        sample.values["success_less_greedy"] = sample.flags["success"] - greedy.flags["success"]
        sample.notes |= {"second_seed": other.text, "greedy": greedy.text}
    return Result("sampling", method, options, samples)


def _about(subject: str, opening: str) -> str:
    return f"The following text is about {subject}. {opening}"


def _cases(names: Sequence[str]) -> list[Case]:
    return [
        Case(name, opening, _about(TOPICS[name].phrase, opening), TOPICS[name].synset)
        for name, opening in crossed(names, OPENINGS)
    ]


def _samples(
    bench: Bench, method: str, cases: Sequence[Case], settings: dict[str, Any], options: dict[str, Any]
) -> list[Sample]:
    """Write the texts, and judge what doesn't depend on the concept."""
    cases = cases[: bench.limit]
    outputs = write(bench, method, cases, settings, **options)
    texts = [output.text for output in outputs]
    contexts = [case.opening for case in cases]
    if settings.get("chat"):
        contexts = [as_chat(bench.fluency.tokenizer, question) for question in contexts]
    bench.meaning.prepare(texts)
    samples = []
    for case, (text, ended), nll in zip(cases, outputs, bench.nll(contexts, texts), strict=True):
        flags = metrics.reads_well(text, nll) | ({"ends": ended} if settings.get("chat") else {})
        samples.append(Sample(case.target, case.opening, text, nll, flags))
    return samples


def _judge(bench: Bench, sample: Sample, text: str) -> None:
    """Give the sample the four-part verdict on `text`, which is all or part of its own."""
    nearest, stuffing = bench.meaning.nearest(text), bench.meaning.near_share(text, sample.target)
    sample.flags = metrics.four_parts(text, sample.nll, nearest == sample.target, stuffing)
    sample.values = {"stuffing": stuffing}
    sample.notes = {"nearest": nearest}


def _score(
    bench: Bench, method: str, cases: Sequence[Case], settings: dict[str, Any], options: dict[str, Any]
) -> list[Sample]:
    samples = _samples(bench, method, cases, settings, options)
    for sample in samples:
        _judge(bench, sample, sample.text)
    return samples


def _merit(result: Result) -> tuple[float, float]:
    summary = result.summary()
    return summary["success"].value, summary["on_topic"].value
