// RUN: anchorfuse-opt %s -p channels-last | filecheck %s

// CHECK-LABEL: func.func @between_windows
// CHECK:         %[[P:.+]] = core.pool
// CHECK-NEXT:    %[[S:.+]] = core.broadcast %{{.+}} {shape = [1, 4, 5, 3], axes = [3]}
// CHECK-NEXT:    %[[M:.+]] = core.mul %[[P]], %[[S]]
// CHECK-NEXT:    %[[C:.+]] = core.concat %[[M]], %[[P]] 3
// CHECK-NEXT:    %[[D:.+]] = core.pad %[[C]] {low = [0, 1, 2, 0], high = [0, 0, 0, 0]}
// CHECK-NEXT:    core.pool %[[D]]
func.func @between_windows(%x: tensor<1x4x5x3xf32>, %scale: tensor<3xf32>) -> tensor<1x5x7x6xf32> {
  %p = core.pool %x {kind = "max", window = [1, 1], strides = [1, 1], dilations = [1, 1], low = [0, 0], high = [0, 0]} : tensor<1x4x5x3xf32> -> tensor<1x4x5x3xf32>
  %t = core.transpose %p [0, 3, 1, 2] : tensor<1x4x5x3xf32> -> tensor<1x3x4x5xf32>
  %s = core.broadcast %scale {shape = [1, 3, 4, 5], axes = [1]} : tensor<3xf32> -> tensor<1x3x4x5xf32>
  %m = core.mul %t, %s : tensor<1x3x4x5xf32>, tensor<1x3x4x5xf32> -> tensor<1x3x4x5xf32>
  %c = core.concat %m, %t 1 : tensor<1x3x4x5xf32>, tensor<1x3x4x5xf32> -> tensor<1x6x4x5xf32>
  %d = core.pad %c {low = [0, 0, 1, 2], high = [0, 0, 0, 0]} : tensor<1x6x4x5xf32> -> tensor<1x6x5x7xf32>
  %u = core.transpose %d [0, 2, 3, 1] : tensor<1x6x5x7xf32> -> tensor<1x5x7x6xf32>
  %q = core.pool %u {kind = "max", window = [1, 1], strides = [1, 1], dilations = [1, 1], low = [0, 0], high = [0, 0]} : tensor<1x5x7x6xf32> -> tensor<1x5x7x6xf32>
  func.return %q : tensor<1x5x7x6xf32>
}

// Splitting the channels into groups leaves them last.
// CHECK-LABEL: func.func @through_reshape_and_reduce
// CHECK:         %[[P:.+]] = core.pool
// CHECK-NEXT:    %[[R:.+]] = core.reshape %[[P]] [1, 20, 2, 3]
// CHECK-NEXT:    %[[S:.+]] = core.reduce %[[R]] {kind = "add", axes = [1, 3]}
// CHECK-NEXT:    return %[[S]]
func.func @through_reshape_and_reduce(%x: tensor<1x4x5x6xf32>) -> tensor<1x2xf32> {
  %p = core.pool %x {kind = "max", window = [1, 1], strides = [1, 1], dilations = [1, 1], low = [0, 0], high = [0, 0]} : tensor<1x4x5x6xf32> -> tensor<1x4x5x6xf32>
  %t = core.transpose %p [0, 3, 1, 2] : tensor<1x4x5x6xf32> -> tensor<1x6x4x5xf32>
  %r = core.reshape %t [1, 2, 3, 20] : tensor<1x6x4x5xf32> -> tensor<1x2x3x20xf32>
  %s = core.reduce %r {kind = "add", axes = [2, 3]} : tensor<1x2x3x20xf32> -> tensor<1x2xf32>
  func.return %s : tensor<1x2xf32>
}

// CHECK-LABEL: func.func @keeps_other_transposes
// CHECK-NEXT:    %[[T:.+]] = core.transpose
// CHECK-NEXT:    core.exp %[[T]]
func.func @keeps_other_transposes(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %t = core.transpose %x [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %e = core.exp %t : tensor<3x2xf32> -> tensor<3x2xf32>
  func.return %e : tensor<3x2xf32>
}
