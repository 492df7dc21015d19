// RUN: anchorfuse-opt %s --plugin %S/../../../../examples/toy_dialect.py --rules %S/../../../../examples/toy_dialect.py -p input-rules | filecheck %s
// RUN: anchorfuse-opt --plugin %S/../../../../examples/toy_dialect.py --rules %S/../../../../examples/toy_dialect.py --check-rules | filecheck %s --check-prefix CHECKED

// CHECKED: 2 ok, 0 wrong, 0 unchecked

// CHECK-LABEL: func.func @a_plugins_dialect
// CHECK-NEXT:    %[[Y:.+]] = toy.roll %x 3 :
// CHECK-NEXT:    return %[[Y]]
func.func @a_plugins_dialect(%x: tensor<5xf32>) -> tensor<5xf32> {
  %a = toy.roll %x 1 : tensor<5xf32> -> tensor<5xf32>
  %b = toy.roll %a 2 : tensor<5xf32> -> tensor<5xf32>
  func.return %b : tensor<5xf32>
}

// CHECK-LABEL: func.func @arith_commutes
// CHECK-NEXT:    return %x
func.func @arith_commutes(%x: i32, %y: i32) -> i32 {
  %a = arith.addi %y, %x : i32
  %b = arith.subi %a, %y : i32
  func.return %b : i32
}

// CHECK-LABEL: func.func @a_flag_that_the_rule_does_not_name
// CHECK-NEXT:    arith.addi
// CHECK-NEXT:    arith.subi
func.func @a_flag_that_the_rule_does_not_name(%x: i32, %y: i32) -> i32 {
  %a = arith.addi %y, %x overflow<nsw> : i32
  %b = arith.subi %a, %y : i32
  func.return %b : i32
}
