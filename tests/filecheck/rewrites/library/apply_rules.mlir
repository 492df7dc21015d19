// RUN: anchorfuse-opt %s -p 'apply-rules{only=merge_transposes}' --stats --explain merge_transposes 2>%t | filecheck %s
// RUN: filecheck %s --check-prefix SAID < %t

// SAID: apply_rules.mlir:{{.*}} merge_transposes at core.transpose %b: applied
// SAID: core.transpose %a at {{.*}} is also used by func.return
// SAID: 1 merge_transposes

// These permutations do not commute, so composing them backwards fails here.
// CHECK-LABEL: func.func @merges
// CHECK-NEXT:    %[[Y:.+]] = core.transpose %x [1, 0, 2]
// CHECK-NEXT:    return %[[Y]]
func.func @merges(%x: tensor<2x3x4xf32>) -> tensor<3x2x4xf32> {
  %a = core.transpose %x [1, 2, 0] : tensor<2x3x4xf32> -> tensor<3x4x2xf32>
  %b = core.transpose %a [0, 2, 1] : tensor<3x4x2xf32> -> tensor<3x2x4xf32>
  func.return %b : tensor<3x2x4xf32>
}

// CHECK-LABEL: func.func @keeps_shared_input
// CHECK-NEXT:    %a = core.transpose
// CHECK-NEXT:    core.transpose %a [1, 0]
func.func @keeps_shared_input(%x: tensor<2x3xf32>) -> (tensor<3x2xf32>, tensor<2x3xf32>) {
  %a = core.transpose %x [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %b = core.transpose %a [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  func.return %a, %b : tensor<3x2xf32>, tensor<2x3xf32>
}
