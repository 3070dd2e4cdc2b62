"""How well probes, aspects and audits read."""
