"""Starting an engine on a loaded model."""

from ....concepts.concept import Concept
from ....steering.captured.engine import CapturedEngine
from ....steering.engine import Engine
from ....steering.guidance import Guidance
from ..generation.call import Call, end_tokens
from ..lookahead.capturing import CapturingLookahead
from ..lookahead.rows import Lookahead
from ..model.heads import head_for
from ..model.unwrapping import Model


def start_engine(
    model: Model,
    guidance: Guidance,
    concepts: list[Concept | None],
    lookahead: Lookahead,
    call: Call | None,
    is_traced: bool = False,
    takes_best: bool = False,
) -> Engine:
    """Without a call, as in a user's own loop, the length is unknown and the end tokens are the model's."""
    assert guidance.first
    ends = call.ends if call else end_tokens(model.generation_config)
    limit = call.max_length - call.start if call else None
    is_default = guidance.rule == "balanced" and not is_traced
    kind = CapturedEngine if is_default and isinstance(lookahead, CapturingLookahead) else Engine
    return kind(guidance, concepts, head_for(guidance.first, model), lookahead, ends, limit, is_traced, takes_best)
