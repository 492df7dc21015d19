pdl.pattern @variadic : benefit(1) {
  %xs = pdl.operands
  %op = pdl.operation "core.concat" (%xs : !pdl.range<value>)
  pdl.rewrite %op {
    pdl.erase %op
  }
}
