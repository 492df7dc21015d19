// RUN: anchorfuse-opt %s --split-input-file --cpu haswell -p convert-to-llvm | filecheck %s

// Constant offsets join the address, loads are aligned to elements, and a product and a sum that
// were written apart stay apart.
// CHECK-LABEL: llvm.func internal @offsets
// CHECK-SAME:    (%[[TASK:[^:]+]]: i64,
// CHECK-NOT:     llvm.add
// CHECK:         %[[ROW:.+]] = llvm.getelementptr %{{.+}}[%[[TASK]]]
// CHECK-NEXT:    %[[AT:.+]] = llvm.getelementptr %[[ROW]][8]
// CHECK-NEXT:    %[[X:.+]] = llvm.load %[[AT]] {alignment = 4
// CHECK-NEXT:    %[[SQUARE:.+]] = llvm.fmul %[[X]], %[[X]] :
// CHECK-NEXT:    %[[SUM:.+]] = llvm.fadd %[[SQUARE]], %[[X]] :
// CHECK-NEXT:    %[[FUSED:.+]] = llvm.call_intrinsic "llvm.fmuladd"(%[[X]], %[[X]], %[[SUM]])
// CHECK-NEXT:    llvm.store %[[FUSED]], %[[ROW]]
func.func private @offsets(%task: index, %buffer: memref<64xf32>) {
  %eight = arith.constant 8 : index
  %next = arith.addi %task, %eight : index
  %x = vector.load %buffer[%next] : memref<64xf32>, vector<8xf32>
  %square = arith.mulf %x, %x : vector<8xf32>
  %sum = arith.addf %square, %x : vector<8xf32>
  %fused = vector.fma %x, %x, %sum : vector<8xf32>
  vector.store %fused, %buffer[%task] : memref<64xf32>, vector<8xf32>
  func.return
}

// -----

// Only the loop that may have no turns is guarded, and only the 24 lanes travel in pieces.
// CHECK-LABEL: llvm.func internal @loops
// CHECK-NOT:     llvm.icmp
// CHECK:         llvm.br ^[[FIXED:[a-z0-9]+]]
// CHECK-NEXT:  ^[[FIXED]](%{{[^:]+}}: i64, %{{[^:]+}}: vector<32xf32>):
// CHECK:         llvm.cond_br %{{[^,]+}}, ^[[FIXED]]
// CHECK:         %[[ANY:.+]] = llvm.icmp "slt"
// CHECK:         llvm.cond_br %[[ANY]], ^[[OPEN:[a-z0-9]+]]
// CHECK-NEXT:  ^[[OPEN]](%{{[^:]+}}: i64, %{{[^:]+}}: vector<8xf32>, %{{[^:]+}}: vector<8xf32>, %{{[^:]+}}: vector<8xf32>):
func.func private @loops(%task: index) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %ten = arith.constant 10 : index
  %wide = arith.constant dense<2.0> : vector<32xf32>
  %odd = arith.constant dense<2.0> : vector<24xf32>
  %a = scf.for %i = %zero to %ten step %one iter_args(%x = %wide) -> (vector<32xf32>) {
    %y = arith.mulf %x, %x : vector<32xf32>
    scf.yield %y : vector<32xf32>
  }
  %b = scf.for %i = %zero to %task step %one iter_args(%x = %odd) -> (vector<24xf32>) {
    %y = arith.mulf %x, %x : vector<24xf32>
    scf.yield %y : vector<24xf32>
  }
  func.return
}

// -----

// Scratch is laid out in cache lines. Only a stage that can fail is followed by a test.
// CHECK:       af.scratch_bytes = 192 : i64, af.failures = ["it went wrong"]
// CHECK-LABEL: llvm.func @main
// CHECK-NOT:     llvm.cond_br
// CHECK:         llvm.mlir.addressof @safe
// CHECK-NEXT:    llvm.call
// CHECK-NEXT:    llvm.mlir.addressof @checked
// CHECK-NEXT:    llvm.call
// CHECK-NEXT:    llvm.load
// CHECK-NEXT:    llvm.icmp "eq"
// CHECK-NEXT:    llvm.cond_br
func.func private @safe(%task: index) {
  %a = memref.alloc() : memref<3xf32>
  %b = memref.alloc() : memref<17xf32>
  func.return
}
func.func private @checked(%task: index) {
  %zero = arith.constant 0 : index
  %holds = arith.cmpi eq, %task, %zero : index
  cf.assert %holds, "it went wrong"
  func.return
}
func.func @main(%weights: memref<256xi8>, %arena: memref<256xi8>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %ten = arith.constant 10 : index
  "scf.parallel"(%zero, %ten, %one) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
  ^body(%task: index):
    func.call @safe(%task) {af.kernel = 0} : (index) -> ()
    scf.reduce
  }) : (index, index, index) -> ()
  func.call @checked(%zero) {af.kernel = 1} : (index) -> ()
  func.return
}
