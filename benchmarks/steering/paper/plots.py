"""The paper's figures, from our results."""

from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from frh_generate.auditing.result import Audit, Effect

from .words import LONGEST


def plot_words(results: dict[str, dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(14, 4.2), layout="constrained")
    counts, ranks, projections = figure.subplots(1, 3)
    for name, result in results.items():
        total, lengths = sum(result["token_counts"].values()), range(1, LONGEST + 1)
        counts.plot(lengths, [result["token_counts"].get(n, 0) / total for n in lengths], ".-", label=name)
        ranks.plot(*zip(*result["relative_rank"].items(), strict=True), ".-", label=name)
    name, first = next(iter(results.items()))
    for label, values in first["projections"].items():
        projections.hist(values, bins=50, density=True, histtype="step", linewidth=1.5, label=label)
    counts.set(title="Fig. 4: lemmas by token count", xlabel="tokens", ylabel="share of lemmas")
    ranks.set(title="Fig. 5: relative rank", xlabel="tokens", ylabel="mean rank ÷ tokens")
    projections.set(title=f"Fig. 6: {name}", xlabel="projection on the concept frame", ylabel="density")
    for axes in (counts, ranks, projections):
        axes.legend(fontsize=8)
    figure.savefig(path, dpi=110)


def plot_guidance(audits: dict[str, Audit], english: str, path: Path) -> None:
    """The first model has every language; all have `english`."""
    figure = Figure(figsize=(14, 8), layout="constrained")
    by_k, by_language, by_model, growth, spread, lean = figure.subplots(2, 3).flat
    name, first = next(iter(audits.items()))
    figure.suptitle(f"Guided toward {first.concept} under the paper's rule: {name}. Bands and bars are 95% intervals.")
    languages, last = list(dict.fromkeys(first.groups or [])), first.effects[-1].k
    for effect in first.effects:
        if effect.group == english:
            _curve(by_k, effect, f"k = {effect.k or '1 (unguided)'}")
        if effect.group and effect.k == last:
            _curve(by_language, effect, effect.group)
    for language in languages:
        effects = [effect for effect in first.effects if effect.group == language and effect.shift]
        ks = [1, *(effect.k for effect in effects)]
        errors = [0, *(effect.shift.high - effect.shift.mean for effect in effects)]
        growth.errorbar(ks, [0, *(effect.shift.mean for effect in effects)], errors, capsize=3, label=language)
        spread.plot(ks, [0, *(stdev(shifts(first, language, k)) for k in ks[1:])], ".-", label=language)
    for model, audit in audits.items():
        (shift,) = [effect.shift for effect in audit.effects if (effect.group, effect.k) == (english, last)]
        by_model.barh(model, shift.mean, xerr=shift.high - shift.mean, color="#8fb8de")
    for row in first.leans[1:]:
        lean.plot([row.group] * 2, row.chance, color="silver", linewidth=10, solid_capstyle="butt")
        lean.plot(row.group, row.projection, "ko")
    by_k.set(title=f"Fig. 9: by k ({english})", xlabel="new token", ylabel="projection")
    by_language.set(title=f"Fig. 10: by language (k = {last})", xlabel="new token", ylabel="projection")
    by_model.set(title=f"Fig. 11: by model ({english}, k = {last})", xlabel="shift from unguided")
    growth.set(title="Fig. 13: shift from unguided", xlabel="k", xticks=ks)
    spread.set(title="Fig. 14: its standard deviation over prompts", xlabel="k", xticks=ks)
    lean.set(title="Unguided (dot), and chance (bar)", ylabel="projection")
    for axes in (by_k, by_language, growth, spread):
        axes.legend(fontsize=8)
    figure.savefig(path, dpi=100)


def shifts(audit: Audit, language: str, k: int | None) -> list[float]:
    texts = [text for text in audit.texts if text.projections and (audit.groups or [])[text.prompt] == language]
    plain, guided = ({t.prompt: fmean(t.projections) for t in texts if t.k == wanted} for wanted in (None, k))
    return [guided[prompt] - plain[prompt] for prompt in guided if prompt in plain]


def _curve(axes: Axes, effect: Effect, label: str) -> None:
    points = [point for point in effect.along if point.count > 2]
    places = range(1, len(points) + 1)
    axes.plot(places, [point.mean for point in points], label=label)
    axes.fill_between(places, [point.low for point in points], [point.high for point in points], alpha=0.12)
