"""Test rules on generated programs. This is testing, not proof, and it trusts `evaluate`."""

from .checker import Outcome, Report, check_rule, check_rules

__all__ = ["Outcome", "Report", "check_rule", "check_rules"]
