"""The `Head` of a checkpoint, read without its other weights."""

import json
import os
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from transformers import AutoConfig, AutoTokenizer
from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME, cached_file

from ....errors import ConceptError
from ....head.head import Head
from .loading import model_class
from .unwrapping import language_model


def checkpoint_head(source: str | os.PathLike[str], **hub: Any) -> Head:
    """`hub` has the options for finding the files, such as `revision`. Only the head's own shard is downloaded."""
    name = os.fspath(source)
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False, **hub)
        weight = _matrix(partial(cached_file, name, **hub), _names(config))
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **hub)
    except (OSError, ValueError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ConceptError(f"Can't read the head of {name}: {reason}") from error
    return Head.of(name, lambda: nullcontext(weight), tokenizer)


def _names(config: Any) -> list[str]:
    """The last two parts of each name that the matrix has in the model: the head's, then a tied embedding's."""
    with torch.device("meta"):
        model = language_model(model_class(config).from_config(config))
    weight = model.get_output_embeddings().weight
    names = [name for name, other in model.named_parameters(remove_duplicate=False) if other is weight]
    # transformers renames GPT-NeoX's head as it loads it.
    return [*(".".join(name.split(".")[-2:]) for name in reversed(names)), "embed_out.weight"]


def _matrix(find: Any, names: list[str]) -> Tensor:
    optional = partial(find, _raise_exceptions_for_missing_entries=False)
    if index := optional(SAFE_WEIGHTS_INDEX_NAME):
        files = json.loads(Path(index).read_bytes()).get("weight_map", {})
    elif single := optional(SAFE_WEIGHTS_NAME):
        with safe_open(single, "pt") as file:
            files = dict.fromkeys(file.keys(), SAFE_WEIGHTS_NAME)
    else:
        raise ConceptError("it has no safetensors weights. Load the model, and use ConceptSpace(model, tokenizer).")
    # Checkpoints nest their parts differently from the loaded model. The shortest match is not a vision tower's.
    found = [key for name in names for key in sorted(files, key=len) if f".{key}".endswith(f".{name}")]
    owners = tuple(name.removesuffix("weight") for name in names)
    packed = [key for key in files if key.endswith(tuple(o + s for o in owners for s in ("qweight", "weight_scale")))]
    if found and not packed:
        with safe_open(find(files[found[0]]), "pt") as file:
            weight = file.get_tensor(found[0]).clone()  # so that nothing stays mapped to the file
        if weight.is_floating_point() and weight.element_size() > 1:
            return weight
    raise ConceptError(
        f"its {names[0]} is quantised or missing. Load the model, and use ConceptSpace(model, tokenizer)."
    )
