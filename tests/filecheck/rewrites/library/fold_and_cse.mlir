// RUN: anchorfuse-opt %s -p fold-constants,cse | filecheck %s

// CHECK-LABEL: func.func @a_fill_stays_small
// CHECK-NEXT:    %[[C:.+]] = core.constant [3.0] : tensor<f32>
// CHECK-NEXT:    %[[B:.+]] = core.broadcast %[[C]] {shape = [9000, 9000]
// CHECK-NEXT:    core.pad %[[B]]
func.func @a_fill_stays_small() -> tensor<9001x9000xf32> {
  %c = core.constant [9.0] : tensor<f32>
  %b = core.broadcast %c {shape = [9000, 9000], axes = []} : tensor<f32> -> tensor<9000x9000xf32>
  %r = core.sqrt %b : tensor<9000x9000xf32> -> tensor<9000x9000xf32>
  %p = core.pad %r {low = [1, 0], high = [0, 0]} : tensor<9000x9000xf32> -> tensor<9001x9000xf32>
  func.return %p : tensor<9001x9000xf32>
}

// CHECK-LABEL: func.func @only_equal_ops_merge
// CHECK:         return %a, %a, %c, %d, %plus, %minus
func.func @only_equal_ops_merge(%x: tensor<f32>, %y: tensor<f32>) -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) {
  %a = core.add %x, %y : tensor<f32>, tensor<f32> -> tensor<f32>
  %b = core.add %y, %x : tensor<f32>, tensor<f32> -> tensor<f32>
  %c = core.sub %x, %y : tensor<f32>, tensor<f32> -> tensor<f32>
  %d = core.sub %y, %x : tensor<f32>, tensor<f32> -> tensor<f32>
  %plus = core.constant [0.0] : tensor<f32>
  %minus = core.constant [-0.0] : tensor<f32>
  func.return %a, %b, %c, %d, %plus, %minus : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
}
