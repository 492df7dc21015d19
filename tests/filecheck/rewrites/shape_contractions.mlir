// RUN: anchorfuse-opt %s -p shape-contractions | filecheck %s

// CHECK-LABEL: func.func @transposed
// CHECK-NOT:     core.pad
// CHECK:         core.conv %{{.+}} -> tensor<1x5x6xf32>
// CHECK-NEXT:    core.reshape
func.func @transposed(%x: tensor<1x5x4xf32>, %w: tensor<2x4x3xf32>) -> tensor<1x10x3xf32> {
  %y = core.conv_transpose %x, %w {strides = [2], dilations = [1], low = [0], high = [0]} : tensor<1x5x4xf32>, tensor<2x4x3xf32> -> tensor<1x10x3xf32>
  func.return %y : tensor<1x10x3xf32>
}

// Three taps do not fill two phases, and this one is too small to be worth zeros in its weight.
// CHECK-LABEL: func.func @stuffed
// CHECK:         core.pad
// CHECK:         core.conv %{{.+}} -> tensor<1x11x3xf32>
func.func @stuffed(%x: tensor<1x5x4xf32>, %w: tensor<3x4x3xf32>) -> tensor<1x11x3xf32> {
  %y = core.conv_transpose %x, %w {strides = [2], dilations = [1], low = [0], high = [0]} : tensor<1x5x4xf32>, tensor<3x4x3xf32> -> tensor<1x11x3xf32>
  func.return %y : tensor<1x11x3xf32>
}

// The zero point, 3, times each column's sum.
// CHECK-LABEL: func.func @on_bytes
// CHECK:         core.matmul %{{.+}} : tensor<1x2xui8>, tensor<2x2xi8> -> tensor<1x2xi32>
// CHECK-NEXT:    core.constant {{\[}}-375, 387]
func.func @on_bytes(%x: tensor<1x2xui8>) -> tensor<1x2xi32> {
  %wide = core.cast %x i16 : tensor<1x2xui8> -> tensor<1x2xi16>
  %zero = core.constant [3, 3] : tensor<1x2xi16>
  %a = core.sub %wide, %zero : tensor<1x2xi16>, tensor<1x2xi16> -> tensor<1x2xi16>
  %w = core.constant [-128, 2, 3, 127] : tensor<2x2xi16>
  %y = core.matmul %a, %w : tensor<1x2xi16>, tensor<2x2xi16> -> tensor<1x2xi32>
  func.return %y : tensor<1x2xi32>
}

// CHECK-LABEL: func.func @keeps_wide_weights
// CHECK:         core.matmul %{{.+}} : tensor<1x2xi16>, tensor<2x2xi16>
func.func @keeps_wide_weights(%x: tensor<1x2xui8>) -> tensor<1x2xi32> {
  %a = core.cast %x i16 : tensor<1x2xui8> -> tensor<1x2xi16>
  %w = core.constant [1, 2, 3, 128] : tensor<2x2xi16>
  %y = core.matmul %a, %w : tensor<1x2xi16>, tensor<2x2xi16> -> tensor<1x2xi32>
  func.return %y : tensor<1x2xi32>
}

// CHECK-LABEL: func.func @only_idle_transposes_become_views
// CHECK-NEXT:    core.reshape
// CHECK-NEXT:    core.transpose
func.func @only_idle_transposes_become_views(%x: tensor<2x1x3xf32>) -> (tensor<1x2x3xf32>, tensor<3x1x2xf32>) {
  %a = core.transpose %x [1, 0, 2] : tensor<2x1x3xf32> -> tensor<1x2x3xf32>
  %b = core.transpose %x [2, 1, 0] : tensor<2x1x3xf32> -> tensor<3x1x2xf32>
  func.return %a, %b : tensor<1x2x3xf32>, tensor<3x1x2xf32>
}

// CHECK-LABEL: func.func @flushes_only_negligible_weights
// CHECK-DAG:     core.constant [0.5, 0.0]
// CHECK-DAG:     core.constant [1.0e-37, 1.0e-40]
func.func @flushes_only_negligible_weights(%x: tensor<1x2xf32>) -> (tensor<1x1xf32>, tensor<1x1xf32>) {
  %v = core.constant [0.5, 1.0e-40] : tensor<2x1xf32>
  %w = core.constant [1.0e-37, 1.0e-40] : tensor<2x1xf32>
  %a = core.matmul %x, %v : tensor<1x2xf32>, tensor<2x1xf32> -> tensor<1x1xf32>
  %b = core.matmul %x, %w : tensor<1x2xf32>, tensor<2x1xf32> -> tensor<1x1xf32>
  func.return %a, %b : tensor<1x1xf32>, tensor<1x1xf32>
}

// CHECK-LABEL: func.func @only_the_sliced_row_is_multiplied
// CHECK-NEXT:    %[[ROW:.+]] = core.slice %x {starts = [3, 0]
// CHECK-NEXT:    core.matmul %[[ROW]], %w : tensor<1x2xf32>, tensor<2x2xf32>
// CHECK-NOT:     -> tensor<4x2xf32>
// CHECK:         func.return
func.func @only_the_sliced_row_is_multiplied(%x: tensor<4x2xf32>, %w: tensor<2x2xf32>) -> tensor<1x2xf32> {
  %y = core.matmul %x, %w : tensor<4x2xf32>, tensor<2x2xf32> -> tensor<4x2xf32>
  %z = core.add %y, %x : tensor<4x2xf32>, tensor<4x2xf32> -> tensor<4x2xf32>
  %last = core.slice %z {starts = [3, 0], shape = [1, 2], steps = [1, 1]} : tensor<4x2xf32> -> tensor<1x2xf32>
  func.return %last : tensor<1x2xf32>
}

// CHECK-LABEL: func.func @rows_that_are_needed_elsewhere_stay
// CHECK-NEXT:    core.matmul %x, %w
// CHECK-NOT:     core.matmul
// CHECK:         func.return
func.func @rows_that_are_needed_elsewhere_stay(%x: tensor<4x2xf32>, %w: tensor<2x2xf32>) -> (tensor<1x2xf32>, tensor<1x2xf32>) {
  %y = core.matmul %x, %w : tensor<4x2xf32>, tensor<2x2xf32> -> tensor<4x2xf32>
  %first = core.slice %y {starts = [0, 0], shape = [1, 2], steps = [1, 1]} : tensor<4x2xf32> -> tensor<1x2xf32>
  %last = core.slice %y {starts = [3, 0], shape = [1, 2], steps = [1, 1]} : tensor<4x2xf32> -> tensor<1x2xf32>
  func.return %first, %last : tensor<1x2xf32>, tensor<1x2xf32>
}
