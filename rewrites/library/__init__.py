"""The built-in rules on `core`, and the passes that run them."""

from .passes import (
    LIBRARY,
    ApplyRulesPass,
    CsePass,
    FoldConstantsPass,
    InputRulesPass,
    SimplifyPass,
    known_rules,
    rule_names,
)

__all__ = [
    "LIBRARY", "ApplyRulesPass", "CsePass", "FoldConstantsPass", "InputRulesPass", "SimplifyPass",
    "known_rules", "rule_names",
]  # fmt: skip
