"""The decoding rules, by name. A new rule is a new module, an entry here, and its name in `options`."""

from .authors import AuthorsRule
from .balanced import BalancedRule
from .base import Rule
from .paper import PaperRule

RULES: dict[str, type[Rule]] = {"balanced": BalancedRule, "paper": PaperRule, "authors": AuthorsRule}
