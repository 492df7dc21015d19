// RUN: anchorfuse-opt %s --split-input-file --cpu haswell --threads 1 -p fuse,bufferise,tile | filecheck %s

// Contiguous axes become one loop, and the tail is a shorter vector.
// CHECK: scf.for
// CHECK-NOT: scf.for
// CHECK: arith.negf {{.*}} : vector<32xf32>
// CHECK-NOT: scf.for
// CHECK: arith.negf {{.*}} : vector<9xf32>
// CHECK: @main
func.func @main(%x: tensor<3x5x7xf32>) -> tensor<3x5x7xf32> {
  %0 = core.neg %x : tensor<3x5x7xf32> -> tensor<3x5x7xf32>
  func.return %0 : tensor<3x5x7xf32>
}

// -----

// The loop is cut where the pieces of a concat meet, so nothing branches.
// CHECK-NOT: scf.if
// CHECK: arith.negf {{.*}} : vector<8xf32>
// CHECK-NOT: scf.if
// CHECK: @main
func.func @main(%x: tensor<4x16xf32>, %y: tensor<4x16xf32>) -> tensor<4x16xf32> {
  %0 = core.slice %x {starts = [0, 0], shape = [4, 8], steps = [1, 1]} : tensor<4x16xf32> -> tensor<4x8xf32>
  %1 = core.slice %x {starts = [0, 8], shape = [4, 8], steps = [1, 1]} : tensor<4x16xf32> -> tensor<4x8xf32>
  %2 = core.neg %1 : tensor<4x8xf32> -> tensor<4x8xf32>
  %3 = core.concat %2, %0 1 : tensor<4x8xf32>, tensor<4x8xf32> -> tensor<4x16xf32>
  %4 = core.mul %3, %y : tensor<4x16xf32>, tensor<4x16xf32> -> tensor<4x16xf32>
  func.return %4 : tensor<4x16xf32>
}

// -----

// A row is divided once, outside its second sweep.
// CHECK: scf.for
// CHECK: scf.for
// CHECK: scf.yield
// CHECK: arith.divf {{.*}} : vector<1xf32>
// CHECK: scf.for
// CHECK-NOT: arith.divf
// CHECK: @main
func.func @main(%x: tensor<4x128xf32>) -> tensor<4x128xf32> {
  %0 = core.reduce %x {kind = "add", axes = [1]} : tensor<4x128xf32> -> tensor<4xf32>
  %1 = core.broadcast %0 {shape = [4, 128], axes = [0]} : tensor<4xf32> -> tensor<4x128xf32>
  %2 = core.div %x, %1 : tensor<4x128xf32>, tensor<4x128xf32> -> tensor<4x128xf32>
  func.return %2 : tensor<4x128xf32>
}

// -----

// A quotient that is then rounded stays a true division.
// CHECK: arith.divf {{.*}} : vector<32xf32>
// CHECK: @main
func.func @main(%x: tensor<4x128xf32>) -> tensor<4x128xf32> {
  %0 = core.reduce %x {kind = "add", axes = [1]} : tensor<4x128xf32> -> tensor<4xf32>
  %1 = core.broadcast %0 {shape = [4, 128], axes = [0]} : tensor<4xf32> -> tensor<4x128xf32>
  %2 = core.div %x, %1 : tensor<4x128xf32>, tensor<4x128xf32> -> tensor<4x128xf32>
  %3 = core.floor %2 : tensor<4x128xf32> -> tensor<4x128xf32>
  func.return %3 : tensor<4x128xf32>
}
