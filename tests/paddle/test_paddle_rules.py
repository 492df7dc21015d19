"""The rules of `fuse-conv-bn` on `pd_op`, each tried on generated programs."""

import pytest

from anchorfuse.driver.settings import Settings
from anchorfuse.rewrites.checking import check_rule
from anchorfuse.rewrites.paddle.conv_bn import FuseConvBnPass


@pytest.mark.parametrize("rule", FuseConvBnPass.RULES.rules, ids=lambda rule: rule.name)
def test_rule_is_right(rule):
    outcome = check_rule(Settings().context({}), rule, quota=3)
    assert outcome.verdict == "ok", outcome
