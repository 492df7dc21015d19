// RUN: anchorfuse-opt %s --split-input-file --disable fusion -p fuse,bufferise | filecheck %s

// The second kernel overwrites what the first made; neither touches the input; the last writes the result.
// CHECK-LABEL: func.func @main
// CHECK-SAME:    (%[[X:[^:]+]]: memref<8xf32> {af.name = "x"}, %[[OUT:[^:]+]]: memref<8xf32> {af.name = "out0", af.result})
// CHECK-NEXT:    %[[A:.+]] = memref.alloc()
// CHECK-NEXT:    buffer.launch %[[X]], %[[A]] :
// CHECK-NOT:     memref.alloc
// CHECK:         buffer.launch %[[A]], %[[A]] :
// CHECK:         buffer.launch %[[A]], %[[OUT]] :
// CHECK-NOT:     memref.copy
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %a = core.exp %x : tensor<8xf32> -> tensor<8xf32>
  %b = core.sin %a : tensor<8xf32> -> tensor<8xf32>
  %c = core.cos %b : tensor<8xf32> -> tensor<8xf32>
  func.return %c : tensor<8xf32>
}

// -----

// %a is read again later, and a transpose reads other elements than it writes: nothing is overwritten.
// CHECK-LABEL: func.func @main
// CHECK-NEXT:    %[[A:.+]] = memref.alloc()
// CHECK:         %[[B:.+]] = memref.alloc()
// CHECK-NEXT:    buffer.launch %[[A]], %[[B]] :
// CHECK:         %[[C:.+]] = memref.alloc()
// CHECK-NEXT:    buffer.launch %[[B]], %[[C]] :
func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %a = core.exp %x : tensor<4x4xf32> -> tensor<4x4xf32>
  %b = core.sin %a : tensor<4x4xf32> -> tensor<4x4xf32>
  %c = core.transpose %b [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  %d = core.add %a, %c : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  func.return %d : tensor<4x4xf32>
}

// -----

// A reshape and a contiguous slice launch nothing.
// CHECK-LABEL: func.func @main
// CHECK-NEXT:    %[[A:.+]] = memref.alloc()
// CHECK-NEXT:    buffer.launch %x, %[[A]] :
// CHECK-NOT:     buffer.launch
// CHECK:         %[[V:.+]] = buffer.view %[[A]] {offset = 16} : memref<12xf32> -> memref<2x4xf32>
// CHECK-NEXT:    "memref.copy"(%[[V]],
func.func @main(%x: tensor<12xf32>) -> tensor<2x4xf32> {
  %a = core.exp %x : tensor<12xf32> -> tensor<12xf32>
  %b = core.reshape %a [3, 4] : tensor<12xf32> -> tensor<3x4xf32>
  %c = core.slice %b {starts = [1, 0], shape = [2, 4], steps = [1, 1]} : tensor<3x4xf32> -> tensor<2x4xf32>
  func.return %c : tensor<2x4xf32>
}

// -----

// Producers write their columns of the concat, which is the result itself.
// CHECK-LABEL: func.func @main
// CHECK-SAME:    (%[[X:[^:]+]]: {{.*}}, %[[OUT:[^:]+]]: memref<2x6xf32>
// CHECK-NEXT:    %[[L:.+]] = buffer.view %[[OUT]] : memref<2x6xf32> -> memref<2x3xf32, strided<[6, 1]>>
// CHECK-NEXT:    buffer.launch %[[X]], %[[L]] :
// CHECK:         %[[R:.+]] = buffer.view %[[OUT]] {offset = 12}
// CHECK-NEXT:    buffer.launch %[[X]], %[[R]] :
// CHECK-NOT:     {{buffer.launch|memref.copy}}
func.func @main(%x: tensor<2x3xf32>) -> tensor<2x6xf32> {
  %a = core.exp %x : tensor<2x3xf32> -> tensor<2x3xf32>
  %b = core.sin %x : tensor<2x3xf32> -> tensor<2x3xf32>
  %c = core.concat %a, %b 1 : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<2x6xf32>
  func.return %c : tensor<2x6xf32>
}

// -----

// A result that is an input, or another result, is a copy.
// CHECK-LABEL: func.func @main
// CHECK-SAME:    (%[[X:[^:]+]]: {{[^%]*}}%[[P:[^:]+]]: {{[^%]*}}%[[Q:[^:]+]]: {{[^%]*}}%[[R:[^:]+]]:
// CHECK-NEXT:    buffer.launch %[[X]], %[[Q]] :
// CHECK:         "memref.copy"(%[[X]], %[[P]])
// CHECK-NEXT:    "memref.copy"(%[[Q]], %[[R]])
func.func @main(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>, tensor<8xf32>) {
  %a = core.exp %x : tensor<8xf32> -> tensor<8xf32>
  func.return %x, %a, %a : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
}

// -----

// Of a loop's state, the flag is updated in place and the swapped pair goes through temporaries.
// CHECK-LABEL: func.func @main
// CHECK:         "memref.copy"(%n, %[[N:[^)]+]])
// CHECK:         "memref.copy"(%x, %[[A:[^)]+]])
// CHECK:         "memref.copy"(%y, %[[B:[^)]+]])
// CHECK:         scf.condition
// CHECK:         buffer.launch %[[N]], %[[N]] :
// CHECK:         "memref.copy"(%[[B]], %[[OLD_B:[^)]+]])
// CHECK:         "memref.copy"(%[[A]], %[[OLD_A:[^)]+]])
// CHECK-NEXT:    "memref.copy"(%[[OLD_B]], %[[A]])
// CHECK-NEXT:    "memref.copy"(%[[OLD_A]], %[[B]])
// CHECK-NEXT:    scf.yield
func.func @main(%n: tensor<i1>, %x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %r:3 = scf.while (%i = %n, %a = %x, %b = %y) : (tensor<i1>, tensor<8xf32>, tensor<8xf32>) -> (tensor<i1>, tensor<8xf32>, tensor<8xf32>) {
    %more = core.condition %i
    scf.condition(%more) %i, %a, %b : tensor<i1>, tensor<8xf32>, tensor<8xf32>
  } do {
  ^bb0(%j: tensor<i1>, %c: tensor<8xf32>, %d: tensor<8xf32>):
    %k = core.not %j : tensor<i1> -> tensor<i1>
    scf.yield %k, %d, %c : tensor<i1>, tensor<8xf32>, tensor<8xf32>
  }
  func.return %r#1 : tensor<8xf32>
}
