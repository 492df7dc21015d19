// RUN: anchorfuse-opt %s --split-input-file --state past=out0 -p keep-state | filecheck %s
// RUN: anchorfuse-opt %s --split-input-file --state past=out0 --until bufferise | filecheck %s --check-prefix MEMORY

// The axis that grows is laid outermost, and only the new rows are written, behind the old.
// CHECK-LABEL:  builtin.module
// CHECK-SAME:     major = 1
// CHECK:          %[[OLD:.+]] = core.reshape %past [4, 2, 3]
// CHECK:          core.append %[[OLD]], {{.*}} -> tensor<5x2x3xf32>
// CHECK-NOT:      core.concat
// MEMORY-LABEL: builtin.module
// MEMORY-SAME:    in_place = true
// MEMORY-NEXT:    func.func @main
// MEMORY-NEXT:    %[[NEW:.+]] = buffer.view %new
// MEMORY-NEXT:    %[[END:.+]] = buffer.view %0 {offset = 96}
// MEMORY-NEXT:    "memref.copy"(%[[NEW]], %[[END]])
// MEMORY-NEXT:    func.return
func.func @main(%new: tensor<2x1x3xf32>, %past: tensor<2x4x3xf32>) -> tensor<2x5x3xf32> {
  %all = core.concat %past, %new 1 : tensor<2x4x3xf32>, tensor<2x1x3xf32> -> tensor<2x5x3xf32>
  func.return %all : tensor<2x5x3xf32>
}

// -----

// What is put in front is no append.
// CHECK-LABEL:  builtin.module
// CHECK-NOT:      core.append
// CHECK:          core.concat
// CHECK-NOT:      core.append
// MEMORY-LABEL: builtin.module
// MEMORY-SAME:    in_place = false
func.func @main(%new: tensor<2x1x3xf32>, %past: tensor<2x4x3xf32>) -> tensor<2x5x3xf32> {
  %all = core.concat %new, %past 1 : tensor<2x1x3xf32>, tensor<2x4x3xf32> -> tensor<2x5x3xf32>
  func.return %all : tensor<2x5x3xf32>
}

// -----

// Rows are set where they lie.
// CHECK-LABEL:  builtin.module
// CHECK-SAME:     major = 0
// MEMORY-LABEL: builtin.module
// MEMORY-SAME:    in_place = true
// MEMORY-NEXT:    func.func @main
// MEMORY-NEXT:    buffer.launch %0, %at, %row, %0 :
func.func @main(%past: tensor<4x3xf32>, %at: tensor<1xi64>, %row: tensor<1x3xf32>) -> tensor<4x3xf32> {
  %next = core.scatter %past, %at, %row "set" : tensor<4x3xf32>, tensor<1xi64>, tensor<1x3xf32> -> tensor<4x3xf32>
  func.return %next : tensor<4x3xf32>
}

// -----

// But not if the old value is read afterwards.
// CHECK-LABEL:  builtin.module
// MEMORY-LABEL: builtin.module
// MEMORY-SAME:    in_place = false
// MEMORY:         buffer.launch %past, %at, %row, %0 :
func.func @main(%past: tensor<4x3xf32>, %at: tensor<1xi64>, %row: tensor<1x3xf32>) -> (tensor<4x3xf32>, tensor<4x3xf32>) {
  %next = core.scatter %past, %at, %row "set" : tensor<4x3xf32>, tensor<1xi64>, tensor<1x3xf32> -> tensor<4x3xf32>
  %change = core.sub %next, %past : tensor<4x3xf32>, tensor<4x3xf32> -> tensor<4x3xf32>
  func.return %next, %change : tensor<4x3xf32>, tensor<4x3xf32>
}

// -----

// Layers that are appended to and stacked again are one append.
// CHECK-LABEL:  builtin.module
// CHECK:          core.append {{.*}} -> tensor<5x2x3xf32>
// MEMORY-LABEL: builtin.module
// MEMORY-SAME:    in_place = true
func.func @main(%past: tensor<2x4x3xf32>, %k: tensor<1x1x3xf32>, %v: tensor<1x1x3xf32>) -> tensor<2x5x3xf32> {
  %0 = core.slice %past {starts = [0, 0, 0], shape = [1, 4, 3], steps = [1, 1, 1]} : tensor<2x4x3xf32> -> tensor<1x4x3xf32>
  %1 = core.slice %past {starts = [1, 0, 0], shape = [1, 4, 3], steps = [1, 1, 1]} : tensor<2x4x3xf32> -> tensor<1x4x3xf32>
  %keys = core.concat %0, %k 1 : tensor<1x4x3xf32>, tensor<1x1x3xf32> -> tensor<1x5x3xf32>
  %values = core.concat %1, %v 1 : tensor<1x4x3xf32>, tensor<1x1x3xf32> -> tensor<1x5x3xf32>
  %all = core.concat %keys, %values 0 : tensor<1x5x3xf32>, tensor<1x5x3xf32> -> tensor<2x5x3xf32>
  func.return %all : tensor<2x5x3xf32>
}

// -----

// Not if they change places.
// CHECK-LABEL:  builtin.module
// CHECK-NOT:      core.append
// MEMORY-LABEL: builtin.module
// MEMORY-SAME:    in_place = false
func.func @main(%past: tensor<2x4x3xf32>, %k: tensor<1x1x3xf32>, %v: tensor<1x1x3xf32>) -> tensor<2x5x3xf32> {
  %0 = core.slice %past {starts = [0, 0, 0], shape = [1, 4, 3], steps = [1, 1, 1]} : tensor<2x4x3xf32> -> tensor<1x4x3xf32>
  %1 = core.slice %past {starts = [1, 0, 0], shape = [1, 4, 3], steps = [1, 1, 1]} : tensor<2x4x3xf32> -> tensor<1x4x3xf32>
  %keys = core.concat %0, %k 1 : tensor<1x4x3xf32>, tensor<1x1x3xf32> -> tensor<1x5x3xf32>
  %values = core.concat %1, %v 1 : tensor<1x4x3xf32>, tensor<1x1x3xf32> -> tensor<1x5x3xf32>
  %all = core.concat %values, %keys 0 : tensor<1x5x3xf32>, tensor<1x5x3xf32> -> tensor<2x5x3xf32>
  func.return %all : tensor<2x5x3xf32>
}
