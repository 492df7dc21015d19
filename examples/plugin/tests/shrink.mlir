// RUN: anchorfuse-opt %s -p input-rules | filecheck %s
// RUN: anchorfuse-opt %s -p legalise | filecheck %s --check-prefix CORE

// CHECK-LABEL: func.func @main
// CHECK-SAME:    (%[[X:[^:]+]]:
// CHECK-NEXT:    %[[Y:.+]] = shrink.soft %[[X]] 0.75
// CHECK-NEXT:    return %[[Y]]

// CORE-LABEL:  func.func @main
// CORE-NOT:      shrink.soft
// CORE:          core.max
// CORE:          core.min
// CORE:          core.sub
func.func @main(%x: tensor<4x33xf32>) -> tensor<4x33xf32> {
  %a = shrink.soft %x 0.25 : tensor<4x33xf32> -> tensor<4x33xf32>
  %b = shrink.soft %a 0.5 : tensor<4x33xf32> -> tensor<4x33xf32>
  func.return %b : tensor<4x33xf32>
}
