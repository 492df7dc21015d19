"""The rule language and every pass that works on tensors."""
