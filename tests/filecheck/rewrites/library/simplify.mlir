// RUN: anchorfuse-opt %s -p simplify | filecheck %s
// RUN: anchorfuse-opt %s -p simplify --strict-floats | filecheck %s --check-prefix STRICT

// CHECK-LABEL: func.func @scale_goes_into_the_weight
// CHECK-NEXT:    %[[W:.+]] = core.constant [10.0, 200.0, 30.0, 400.0] : tensor<2x2xf32>
// CHECK-NEXT:    %[[Y:.+]] = core.matmul %x, %[[W]]
// CHECK-NEXT:    return %[[Y]]
// STRICT-LABEL: func.func @scale_goes_into_the_weight
// STRICT:         core.mul
// STRICT-NEXT:    return
func.func @scale_goes_into_the_weight(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = core.constant [1.0, 2.0, 3.0, 4.0] : tensor<2x2xf32>
  %c = core.constant [10.0, 100.0] : tensor<2xf32>
  %s = core.broadcast %c {shape = [2, 2], axes = [1]} : tensor<2xf32> -> tensor<2x2xf32>
  %y = core.matmul %x, %w : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
  %z = core.mul %s, %y : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
  func.return %z : tensor<2x2xf32>
}

// CHECK-LABEL: func.func @scale_of_rows_stays
// CHECK:         core.matmul
// CHECK-NEXT:    core.mul
func.func @scale_of_rows_stays(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = core.constant [1.0, 2.0, 3.0, 4.0] : tensor<2x2xf32>
  %c = core.constant [10.0, 100.0] : tensor<2xf32>
  %s = core.broadcast %c {shape = [2, 2], axes = [0]} : tensor<2xf32> -> tensor<2x2xf32>
  %y = core.matmul %x, %w : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
  %z = core.mul %s, %y : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
  func.return %z : tensor<2x2xf32>
}

// CHECK-LABEL: func.func @pad_goes_into_conv
// CHECK-NEXT:    core.conv %x, %w {strides = [1], dilations = [1], low = [1], high = [3]}
func.func @pad_goes_into_conv(%x: tensor<1x4x1xf32>, %w: tensor<3x1x1xf32>) -> tensor<1x6x1xf32> {
  %p = core.pad %x {low = [0, 1, 0], high = [0, 2, 0]} : tensor<1x4x1xf32> -> tensor<1x7x1xf32>
  %y = core.conv %p, %w {strides = [1], dilations = [1], low = [0], high = [1]} : tensor<1x7x1xf32>, tensor<3x1x1xf32> -> tensor<1x6x1xf32>
  func.return %y : tensor<1x6x1xf32>
}

// CHECK-LABEL: func.func @broadcast_sinks
// CHECK-NEXT:    %[[E:.+]] = core.exp %x : tensor<2xf32>
// CHECK-NEXT:    core.broadcast %[[E]]
func.func @broadcast_sinks(%x: tensor<2xf32>) -> tensor<2x9xf32> {
  %b = core.broadcast %x {shape = [2, 9], axes = [0]} : tensor<2xf32> -> tensor<2x9xf32>
  %e = core.exp %b : tensor<2x9xf32> -> tensor<2x9xf32>
  func.return %e : tensor<2x9xf32>
}

// CHECK-LABEL: func.func @only_regular_gathers_become_slices
// CHECK:         core.slice %x {starts = [5], shape = [3], steps = [-2]}
// CHECK:         core.gather %x
func.func @only_regular_gathers_become_slices(%x: tensor<6xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %i = core.constant [5, 3, 1] : tensor<3xi64>
  %j = core.constant [5, 3, 2] : tensor<3xi64>
  %a = core.gather %x, %i 0 : tensor<6xf32>, tensor<3xi64> -> tensor<3xf32>
  %b = core.gather %x, %j 0 : tensor<6xf32>, tensor<3xi64> -> tensor<3xf32>
  func.return %a, %b : tensor<3xf32>, tensor<3xf32>
}

// CHECK-LABEL: func.func @times_zero_keeps_nan
// CHECK:         core.mul %x
func.func @times_zero_keeps_nan(%x: tensor<f32>) -> tensor<f32> {
  %zero = core.constant [0.0] : tensor<f32>
  %y = core.mul %x, %zero : tensor<f32>, tensor<f32> -> tensor<f32>
  func.return %y : tensor<f32>
}
