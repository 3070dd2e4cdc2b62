"""The throughput benchmark's results as JSON, a Markdown table and a plot."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from matplotlib.figure import Figure

HEADER = (
    "| Case | Entry | Batch × (prompt + new) | Runs | Tokens/s | Plain tokens/s | Time ÷ plain | Time ÷ own loop "
    "| Time ÷ shortest list | Texts as in plain | Peak GB | Peak ÷ plain | Working MB | Plain working MB |"
    "\n|---|---|---|" + "--:|" * 11
)
LEGEND = (
    "Tokens/s counts new tokens over the whole call, prefill included, over all of the interleaved runs. "
    "Plain is greedy, eager `generate` on the same prompts, and own loop is the strategy's loop with no guidance. "
    "Working memory is the most that a call added; the peak is that plus the loaded model and concept."
)


@dataclass(frozen=True)
class Result:
    tokens_per_second: float
    seconds: list[float]
    warm_up_seconds: float
    working_bytes: int
    peak_bytes: int


@dataclass(frozen=True)
class Row:
    name: str
    entry: str
    shape: str
    guided: Result
    plain: Result
    time_ratio: float
    own_loop_ratio: float
    list_ratio: float | None
    unchanged: str
    memory_ratio: float

    def markdown(self) -> str:
        guided, plain = self.guided, self.plain
        return (
            f"| {self.name} | {self.entry} | {self.shape} | {len(guided.seconds)} | {guided.tokens_per_second:.1f} "
            f"| {plain.tokens_per_second:.1f} | {self.time_ratio:.2f} | {self.own_loop_ratio:.2f} "
            f"| {f'{self.list_ratio:.2f}' if self.list_ratio else ''} | {self.unchanged} "
            f"| {guided.peak_bytes / 1e9:.2f} "
            f"| {self.memory_ratio:.2f} | {guided.working_bytes / 1e6:.0f} | {plain.working_bytes / 1e6:.0f} |"
        )


@dataclass
class Report:
    setup: dict[str, str]
    space: dict[str, float]
    rows: list[Row] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)

    def preamble(self) -> str:
        lines = [f"- {name.capitalize()}: {value}" for name, value in self.setup.items()]
        lines.append(
            f"- `ConceptSpace` and its first concept: {self.space['first_seconds']:.1f} s and "
            f"{self.space['extra_bytes'] / 1e9:.2f} GB extra at the peak the first time, "
            f"{self.space['cached_seconds']:.1f} s from the disk cache"
        )
        return "\n".join([*lines, "", HEADER])

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "throughput.json").write_text(json.dumps(asdict(self), indent=2) + "\n")
        failures = [f"\n**{name} failed:** {error}" for name, error in self.failures.items()]
        lines = [self.preamble(), *(row.markdown() for row in self.rows), "", LEGEND, *failures]
        (folder / "throughput.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
        if self.rows:
            self.plot().savefig(folder / "throughput.png", dpi=130)

    def plot(self) -> Figure:
        figure = Figure(figsize=(11, 1.9 + 0.45 * len(self.rows)), layout="constrained")
        figure.suptitle("\n".join(self.setup[key] for key in ("model", "hardware", "versions")), fontsize=10)
        time, memory = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
        names = [f"{row.name}: {row.entry}\n{row.shape}" for row in self.rows]

        bars = time.barh(names, [row.time_ratio for row in self.rows], color="#8fb8de")
        labels = [f"{row.time_ratio:.2f}×, {row.guided.tokens_per_second:.1f} tokens/s" for row in self.rows]
        time.bar_label(bars, labels, padding=4, fontsize=8)
        time.set_xscale("symlog", linthresh=2, linscale=1.5)  # the cache-free baseline would flatten the rest
        slowest = max(1, *(row.time_ratio for row in self.rows))
        ticks = [tick for tick in (0, 0.5, 1, 1.5, 2, 5, 10, 20, 50, 100) if tick <= 1.5 * slowest]
        time.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        time.set_xlim(0, slowest * min(max(slowest, 1.4), 8))  # room for the labels
        time.set_xlabel("Time ÷ plain generate (logarithmic above 2)")
        time.tick_params(axis="y", labelsize=8)
        time.invert_yaxis()

        bars = memory.barh(names, [row.memory_ratio for row in self.rows], color="#e8b98a")
        labels = [f"{row.memory_ratio:.2f}×, {row.guided.peak_bytes / 1e9:.2f} GB" for row in self.rows]
        memory.bar_label(bars, labels, padding=4, fontsize=8)
        memory.set(xlabel="Peak memory ÷ plain generate")
        memory.margins(x=0.45)
        for axes in (time, memory):
            axes.axvline(1, color="silver", linewidth=0.8, zorder=0)
            axes.spines[["top", "right"]].set_visible(False)
        return figure
