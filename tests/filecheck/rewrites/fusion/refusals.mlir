// RUN: anchorfuse-opt %s -p fuse --explain inline --explain epilogue --explain rows --explain prologue --explain horizontal 2>&1 >/dev/null | filecheck %s

// CHECK-DAG: rows does not join core.reduce and core.add: merging would make a cycle through core.matmul
func.func @cycle(%x: tensor<4x4xf32>) -> tensor<4xf32> {
  %0 = core.reduce %x {kind = "add", axes = [1]} : tensor<4x4xf32> -> tensor<4xf32>
  %1 = core.broadcast %0 {shape = [4, 4], axes = [0]} : tensor<4xf32> -> tensor<4x4xf32>
  %2 = core.matmul %x, %1 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  %3 = core.reduce %2 {kind = "add", axes = [1]} : tensor<4x4xf32> -> tensor<4xf32>
  %4 = core.add %0, %3 : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  func.return %4 : tensor<4xf32>
}

// CHECK-DAG: epilogue does not join core.matmul and core.add: the result of core.matmul is read away from where it is computed
func.func @two_points(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = core.matmul %x, %x : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  %1 = core.transpose %0 [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  %2 = core.add %0, %1 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  func.return %2 : tensor<4x4xf32>
}

// CHECK-DAG: rows does not join core.exp and core.reduce: the reductions run over different rows
func.func @other_rows(%x: tensor<4x8xf32>) -> (tensor<8xf32>, tensor<4xf32>) {
  %0 = core.exp %x : tensor<4x8xf32> -> tensor<4x8xf32>
  %1 = core.reduce %0 {kind = "add", axes = [0]} : tensor<4x8xf32> -> tensor<8xf32>
  %2 = core.reduce %0 {kind = "add", axes = [1]} : tensor<4x8xf32> -> tensor<4xf32>
  func.return %1, %2 : tensor<8xf32>, tensor<4xf32>
}

// CHECK-DAG: epilogue does not join core.matmul and core.add: core.add gives float32[3, 4, 4], which the loops of core.matmul over [4, 4] do not cover
func.func @not_covered(%x: tensor<4x4xf32>, %y: tensor<3x4x4xf32>) -> tensor<3x4x4xf32> {
  %0 = core.matmul %x, %x : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  %1 = core.broadcast %0 {shape = [3, 4, 4], axes = [1, 2]} : tensor<4x4xf32> -> tensor<3x4x4xf32>
  %2 = core.add %1, %y : tensor<3x4x4xf32>, tensor<3x4x4xf32> -> tensor<3x4x4xf32>
  func.return %2 : tensor<3x4x4xf32>
}

// CHECK-DAG: inline does not join core.sin and core.add: repeated work or scattered elements would cost
func.func @repeated_work(%x: tensor<512xf32>, %y: tensor<256x512xf32>) -> tensor<256x512xf32> {
  %0 = core.sin %x : tensor<512xf32> -> tensor<512xf32>
  %1 = core.broadcast %0 {shape = [256, 512], axes = [1]} : tensor<512xf32> -> tensor<256x512xf32>
  %2 = core.add %1, %y : tensor<256x512xf32>, tensor<256x512xf32> -> tensor<256x512xf32>
  func.return %2 : tensor<256x512xf32>
}

// CHECK-DAG: epilogue does not join core.matmul and core.transpose: repeated work or scattered elements would cost
func.func @scattered(%x: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %0 = core.matmul %x, %x : tensor<256x256xf32>, tensor<256x256xf32> -> tensor<256x256xf32>
  %1 = core.transpose %0 [1, 0] : tensor<256x256xf32> -> tensor<256x256xf32>
  func.return %1 : tensor<256x256xf32>
}

// CHECK-DAG: prologue does not join core.exp and core.matmul: core.matmul reads operand 1 only through views
func.func @right_operand(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = core.exp %x : tensor<4x4xf32> -> tensor<4x4xf32>
  %1 = core.matmul %x, %0 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  func.return %1 : tensor<4x4xf32>
}

// CHECK-DAG: prologue does not join core.sin and core.matmul: the producer takes about 32 instructions an element
func.func @costly_operand(%x: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %0 = core.sin %x : tensor<256x256xf32> -> tensor<256x256xf32>
  %1 = core.matmul %0, %x : tensor<256x256xf32>, tensor<256x256xf32> -> tensor<256x256xf32>
  func.return %1 : tensor<256x256xf32>
}

// CHECK-DAG: prologue does not join core.neg and core.matmul: the producer has other consumers
func.func @shared_operand(%x: tensor<4x8xf32>, %y: tensor<8x8xf32>) -> (tensor<4x8xf32>, tensor<4x8xf32>) {
  %0 = core.neg %x : tensor<4x8xf32> -> tensor<4x8xf32>
  %1 = core.matmul %0, %y : tensor<4x8xf32>, tensor<8x8xf32> -> tensor<4x8xf32>
  func.return %0, %1 : tensor<4x8xf32>, tensor<4x8xf32>
}

// CHECK-DAG: rows does not join core.reduce and core.div: there are too few rows to share among threads
func.func @one_row(%x: tensor<1x200000xf32>) -> tensor<1x200000xf32> {
  %0 = core.reduce %x {kind = "add", axes = [1]} : tensor<1x200000xf32> -> tensor<1xf32>
  %1 = core.broadcast %0 {shape = [1, 200000], axes = [0]} : tensor<1xf32> -> tensor<1x200000xf32>
  %2 = core.div %x, %1 : tensor<1x200000xf32>, tensor<1x200000xf32> -> tensor<1x200000xf32>
  func.return %2 : tensor<1x200000xf32>
}

// CHECK-DAG: horizontal does not join core.exp and core.tanh: they are large and share no input
func.func @large_strangers(%x: tensor<256x256xf32>, %y: tensor<256x256xf32>) -> (tensor<256x256xf32>, tensor<256x256xf32>) {
  %0 = core.exp %x : tensor<256x256xf32> -> tensor<256x256xf32>
  %1 = core.tanh %y : tensor<256x256xf32> -> tensor<256x256xf32>
  func.return %0, %1 : tensor<256x256xf32>, tensor<256x256xf32>
}
