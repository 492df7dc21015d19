// RUN: anchorfuse-opt %s --split-input-file -p paddle-inplace | filecheck %s

// The input is never overwritten, and each temporary after it is.
// CHECK-LABEL: func.func @chain
// CHECK:      pd_op.exp %
// CHECK-NEXT: pd_op.flatten_ %
// CHECK-NEXT: pd_op.relu_ %
func.func @chain() -> tensor<6xf32> {
  %x = pd_op.data {name = "x", shape = [2, 3]} : tensor<2x3xf32>
  %a = pd_op.exp %x : tensor<2x3xf32> -> tensor<2x3xf32>
  %b = pd_op.flatten %a {start_axis = 0} : tensor<2x3xf32> -> tensor<6xf32>
  %c = pd_op.relu %b : tensor<6xf32> -> tensor<6xf32>
  func.return %c : tensor<6xf32>
}

// -----

// CHECK-LABEL: func.func @views_of_arguments_and_parameters
// CHECK-NOT: _ %
// CHECK: func.return
func.func @views_of_arguments_and_parameters(%x: tensor<2x1xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %a = pd_op.flatten %x {start_axis = 0} : tensor<2x1xf32> -> tensor<2xf32>
  %b = pd_op.relu %a : tensor<2xf32> -> tensor<2xf32>
  %w = builtin.parameter {parameter_name = "w"} : tensor<2x1xf32>
  %c = pd_op.flatten %w {start_axis = 0} : tensor<2x1xf32> -> tensor<2xf32>
  %d = pd_op.tanh %c : tensor<2xf32> -> tensor<2xf32>
  func.return %b, %d : tensor<2xf32>, tensor<2xf32>
}

// -----

// The view dies at the relu, but its source is read later. That last reader may overwrite it.
// CHECK-LABEL: func.func @source_of_a_view_lives_on
// CHECK:      pd_op.flatten %
// CHECK-NEXT: pd_op.relu %
// CHECK-NEXT: pd_op.tanh_ %
func.func @source_of_a_view_lives_on(%x: tensor<2x3xf32>) -> (tensor<6xf32>, tensor<2x3xf32>) {
  %a = pd_op.exp %x : tensor<2x3xf32> -> tensor<2x3xf32>
  %v = pd_op.flatten %a {start_axis = 0} : tensor<2x3xf32> -> tensor<6xf32>
  %b = pd_op.relu %v : tensor<6xf32> -> tensor<6xf32>
  %c = pd_op.tanh %a : tensor<2x3xf32> -> tensor<2x3xf32>
  func.return %b, %c : tensor<6xf32>, tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func.func @results_that_do_not_fit
// CHECK-NOT: _ %
// CHECK: func.return
func.func @results_that_do_not_fit(%x: tensor<3xf32>, %y: tensor<2x3xf32>, %z: tensor<?xf32>) -> (tensor<2x3xf64>, tensor<?xf32>) {
  %a = pd_op.exp %x : tensor<3xf32> -> tensor<3xf32>
  %b = pd_op.add %a, %y : tensor<3xf32>, tensor<2x3xf32> -> tensor<2x3xf32>
  %c = pd_op.cast %b {dtype = "float64"} : tensor<2x3xf32> -> tensor<2x3xf64>
  %d = pd_op.exp %z : tensor<?xf32> -> tensor<?xf32>
  %e = pd_op.add %d, %z : tensor<?xf32>, tensor<?xf32> -> tensor<?xf32>
  func.return %c, %e : tensor<2x3xf64>, tensor<?xf32>
}

// -----

// Reading a shape keeps nothing alive. A list and an earlier fetch do.
// CHECK-LABEL: func.func @later_readers
// CHECK:      pd_op.relu_ %
// CHECK:      pd_op.tanh %
// CHECK:      pd_op.sqrt %
func.func @later_readers(%x: tensor<3xf32>) -> (tensor<1xi64>, tensor<1x3xf32>, tensor<3xf32>) {
  %a = pd_op.exp %x : tensor<3xf32> -> tensor<3xf32>
  %b = pd_op.relu %a : tensor<3xf32> -> tensor<3xf32>
  %shape = pd_op.shape64 %a : tensor<3xf32> -> tensor<1xi64>
  %list = builtin.combine %b : tensor<3xf32> -> tuple<tensor<3xf32>>
  %c = pd_op.tanh %b : tensor<3xf32> -> tensor<3xf32>
  %stack = pd_op.stack %list : tuple<tensor<3xf32>> -> tensor<1x3xf32>
  %out = pd_op.fetch %c {name = "c", col = 0} : tensor<3xf32> -> tensor<3xf32>
  %d = pd_op.sqrt %c : tensor<3xf32> -> tensor<3xf32>
  func.return %shape, %stack, %d : tensor<1xi64>, tensor<1x3xf32>, tensor<3xf32>
}

// -----

// CHECK-LABEL: func.func @loop
// CHECK:      pd_op.tanh %
// CHECK-NEXT: pd_op.add_ %
func.func @loop(%go: tensor<i1>, %x: tensor<3xf32>) -> tensor<3xf32> {
  %outer = pd_op.exp %x : tensor<3xf32> -> tensor<3xf32>
  %r = pd_op.while %go, %x : tensor<i1>, tensor<3xf32> -> tensor<3xf32> ({
  ^bb0(%state: tensor<3xf32>):
    %a = pd_op.tanh %outer : tensor<3xf32> -> tensor<3xf32>
    %b = pd_op.add %a, %state : tensor<3xf32>, tensor<3xf32> -> tensor<3xf32>
    cf.yield %go, %b : tensor<i1>, tensor<3xf32> -> ()
  })
  func.return %r : tensor<3xf32>
}
