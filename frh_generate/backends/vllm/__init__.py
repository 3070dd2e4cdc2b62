"""The default rule's logits-only stage, for vLLM's Model Runner V2."""
