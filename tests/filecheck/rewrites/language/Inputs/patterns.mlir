pdl.pattern @times_two : benefit(2) {
  %i32 = pdl.type : i32
  %x = pdl.operand : %i32
  %two = pdl.attribute = 2 : i32
  %constant = pdl.operation "arith.constant" {"value" = %two} -> (%i32 : !pdl.type)
  %c = pdl.result 0 of %constant
  %mul = pdl.operation "arith.muli" (%x, %c : !pdl.value, !pdl.value) -> (%i32 : !pdl.type)
  pdl.rewrite %mul {
    %add = pdl.operation "arith.addi" (%x, %x : !pdl.value, !pdl.value) -> (%i32 : !pdl.type)
    pdl.replace %mul with %add
  }
}
