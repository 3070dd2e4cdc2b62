"""What the vLLM processor itself adds to a step, on random logits. It needs no vLLM.

python -m benchmarks.serving.vllm_step
"""

import argparse
import statistics
import time
from types import SimpleNamespace as Fields

import numpy as np
import torch

from benchmarks.common.measure import hardware
from frh_generate import ConceptSpace
from frh_generate.backends.vllm.batch import GuidedRows
from frh_generate.backends.vllm.guides import Guides
from frh_generate.space import builder_of

SUBJECTS = ["music", "coffee", "ocean", "football", "money", "winter", "garden", "doctor"]
LOADS = {
    "No guidance": [{}],
    "All toward `music`": [{"frh_concept": "music"}],
    "All away from `dog`": [{"frh_concept": "-dog"}],
    f"Toward {len(SUBJECTS)} different subjects": [{"frh_concept": subject} for subject in SUBJECTS],
}
_STEPS = 48


def step_seconds(guides: Guides, load: list[dict], rows: int, width: int, device: torch.device) -> float:
    """The mean over a text's steps, without the first, which may compile."""
    lengths, tokens = Fields(np=np.ones(rows, int)), torch.randint(width, (rows, 1), device=device)
    states = Fields(max_num_reqs=rows, vocab_size=width, prompt_len=lengths, prefill_len=lengths)
    states.all_token_ids = Fields(gpu=tokens)
    batch, slots, times = GuidedRows(guides, states), torch.arange(rows, device=device), []
    for slot in range(rows):
        batch.admit(slot, Fields(extra_args=load[slot % len(load)], all_stop_token_ids=()))
    context = Fields(idx_mapping_np=np.arange(rows), expanded_idx_mapping=slots, expanded_local_pos=0 * slots)
    context.input_ids = tokens[:, 0]
    for step in range(_STEPS):
        logits, context.pos = 4 * torch.randn(rows, width, device=device), torch.full_like(slots, step)
        start = time.perf_counter()
        batch.guide(logits, context)
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - start)
        context.input_ids = logits.argmax(1)
    return statistics.mean(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--requests", type=int, nargs="+", default=[8, 64])
    args = parser.parse_args()
    torch.manual_seed(0)
    builder = builder_of(ConceptSpace.from_pretrained(args.model))
    width = builder.head.vocabulary.size
    guides = Guides(builder, width, args.device)

    print(f"{args.model}, {hardware(args.device)}\n")
    print("| Requests |", *(f"A step of {rows} |" for rows in args.requests))
    print("|---|" + "--:|" * len(args.requests))
    for name, load in LOADS.items():
        times = (step_seconds(guides, load, rows, width, args.device) for rows in args.requests)
        print(f"| {name} |", *(f"{1000 * seconds:.2f} ms |" for seconds in times))


if __name__ == "__main__":
    main()
