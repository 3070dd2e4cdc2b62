"""Results to a Markdown page, a JSON file with every text, and a plot."""

import inspect
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from . import tasks
from .metrics import MAX_NLL
from .results import Result


def markdown(results: Sequence[Result], about: dict[str, str]) -> str:
    lines = ["# Steering quality", "", *(f"- {name}: {value}" for name, value in about.items()), ""]
    lines += [
        "Brackets hold 95% intervals: Wilson's for rates, Student's for means. They treat the texts as independent,",
        "though texts share concepts and openings.",
    ]
    for task in dict.fromkeys(result.task for result in results):
        chosen = [result for result in results if result.task == task]
        rows = [(result.label, result) for result in chosen]
        if task in ("contrast", "words"):
            rows += [(f"{r.method}: {target}", part) for r in chosen for target, part in r.by_target().items()]
        lines += ["", f"## {task}", "", inspect.getdoc(getattr(tasks, task)) or "", "", *_table(rows)]
    return "\n".join(lines) + "\n"


def _table(rows: Sequence[tuple[str, Result]]) -> list[str]:
    header = ["method", "texts", *(name.replace("_", " ") for name in rows[0][1].summary())]
    body = [[label, str(len(result.samples)), *map(str, result.summary().values())] for label, result in rows]
    return ["| " + " | ".join(cells) + " |" for cells in (header, ["---"] * len(header), *body)]


def as_json(results: Sequence[Result], about: dict[str, str]) -> str:
    entries = [{"summary": {n: e._asdict() for n, e in r.summary().items()}, **asdict(r)} for r in results]
    # JSON has no infinity or NaN: they become null.
    finite = json.loads(json.dumps({**about, "results": entries}), parse_constant=lambda _: None)
    return json.dumps(finite, indent=1, ensure_ascii=False)


def _series(results: Sequence[Result]) -> dict[str, list[Result]]:
    """A line for each method whose strength was varied, and a point for each result of the main task."""
    series = {result.label: [result] for result in results if result.task == "toward"}
    layers = {result.method: result.options.get("layer") for result in results if result.task == "toward"}
    for result in results:
        if result.task == "sweep":
            series.setdefault("balanced, by strength", []).append(result)
        elif result.task == "grid" and result.options.get("layer") == layers.get(result.method):
            series.setdefault(f"{result.method}, by strength (tuning half)", []).append(result)
    return series


def plot(results: Sequence[Result], title: str, path: Path) -> None:
    """The on-topic rate against fluency. A loop has a low NLL, so the second panel asks for all the other parts."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    series = _series(results)
    if not series:
        return
    figure = Figure(figsize=(13, 5), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    methods = list(dict.fromkeys(points[0].method for points in series.values()))
    for index, (label, points) in enumerate(series.items()):
        on_topic = [point.summary()["on_topic"].value for point in points]
        nll = [point.summary()["nll"].value for point in points]
        colour = colormaps["tab10"](methods.index(points[0].method) % 10)
        style = ".-" if len(points) > 1 else "osD^v"[index % 5]
        for panel, xs in zip(panels, (nll, [_readable_share(point) for point in points]), strict=True):
            panel.plot(xs, on_topic, style, color=colour, label=label)
            for x, y, point in zip(xs, on_topic, points, strict=True):
                if len(points) > 1:
                    note = f"{point.options['strength']:g}"
                    panel.annotate(note, (x, y), xytext=(3, 3), textcoords="offset points", fontsize=7, color=colour)
    panels[0].axvline(MAX_NLL, color="grey", linestyle=":")
    panels[0].set(xlabel="mean NLL under the judge, nats a token", ylabel="on topic", ylim=(-0.03, 1.05))
    panels[1].set(xlabel="share that is fluent, varied and not stuffed", xlim=(-0.03, 1.05))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", fontsize=8)
    figure.suptitle(title)
    figure.savefig(path, dpi=120)


def _readable_share(result: Result) -> float:
    parts = ("fluent", "varied", "not_stuffed", "long_enough")
    return sum(all(sample.flags[part] for part in parts) for sample in result.samples) / len(result.samples)
