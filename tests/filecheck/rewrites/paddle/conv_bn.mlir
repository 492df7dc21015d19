// RUN: anchorfuse-opt %s --split-input-file -p fuse-conv-bn | filecheck %s

// The factors are 4 / sqrt(3 + 1) and 2 / sqrt(15 + 1).
// CHECK-LABEL: func.func @with_bias
// CHECK-NEXT: %[[X:.+]] = pd_op.data
// CHECK-NEXT: %[[W:.+]] = builtin.parameter {{.*}}[2.0, 4.0, 1.5, 2.0]
// CHECK-NEXT: %[[Y:.+]] = pd_op.conv2d %[[X]], %[[W]]
// CHECK-NEXT: %[[B:.+]] = builtin.parameter {{.*}}[14.0, 22.0] : tensor<1x2x1x1xf32>
// CHECK-NEXT: pd_op.add %[[Y]], %[[B]]
// CHECK-NEXT: func.return
func.func @with_bias() -> (tensor<1x2x2x2xf32>) {
  %x = pd_op.data {name = "x", shape = [1, 2, 2, 2]} : tensor<1x2x2x2xf32>
  %w = builtin.parameter {parameter_name = "w", value = #core.weight<[1.0, 2.0, 3.0, 4.0] : tensor<2x2x1x1xf32>>} : tensor<2x2x1x1xf32>
  %mean = builtin.parameter {parameter_name = "mean", value = #core.weight<[1.0, 2.0] : tensor<2xf32>>} : tensor<2xf32>
  %variance = builtin.parameter {parameter_name = "variance", value = #core.weight<[3.0, 15.0] : tensor<2xf32>>} : tensor<2xf32>
  %scale = builtin.parameter {parameter_name = "scale", value = #core.weight<[4.0, 2.0] : tensor<2xf32>>} : tensor<2xf32>
  %shift = builtin.parameter {parameter_name = "shift", value = #core.weight<[10.0, 20.0] : tensor<2xf32>>} : tensor<2xf32>
  %y = pd_op.conv2d %x, %w : tensor<1x2x2x2xf32>, tensor<2x2x1x1xf32> -> tensor<1x2x2x2xf32>
  %b = builtin.parameter {parameter_name = "b", value = #core.weight<[3.0, 6.0] : tensor<2xf32>>} : tensor<2xf32>
  %s = pd_op.full_int_array {value = [1, -1, 1, 1]} : tensor<4xi64>
  %r = pd_op.reshape %b, %s : tensor<2xf32>, tensor<4xi64> -> tensor<1x2x1x1xf32>
  %z = pd_op.add %y, %r : tensor<1x2x2x2xf32>, tensor<1x2x1x1xf32> -> tensor<1x2x2x2xf32>
  %n:6 = pd_op.batch_norm_ %z, %mean, %variance, %scale, %shift {is_test = true, epsilon = 1.0}
    : tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
    -> tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
  func.return %n#0 : tensor<1x2x2x2xf32>
}

// -----

// CHECK-LABEL: func.func @shared_weight
// CHECK: %[[W:.+]] = builtin.parameter {{.*}}[1.0, 2.0, 3.0, 4.0]
// CHECK: pd_op.conv2d %{{.+}}, %[[W]]
// CHECK: builtin.parameter {{.*}}[2.0, 4.0, 1.5, 2.0]
// CHECK-NOT: batch_norm
func.func @shared_weight() -> (tensor<1x2x2x2xf32>, tensor<1x2x2x2xf32>) {
  %x = pd_op.data {name = "x", shape = [1, 2, 2, 2]} : tensor<1x2x2x2xf32>
  %w = builtin.parameter {parameter_name = "w", value = #core.weight<[1.0, 2.0, 3.0, 4.0] : tensor<2x2x1x1xf32>>} : tensor<2x2x1x1xf32>
  %mean = builtin.parameter {parameter_name = "mean", value = #core.weight<[1.0, 2.0] : tensor<2xf32>>} : tensor<2xf32>
  %variance = builtin.parameter {parameter_name = "variance", value = #core.weight<[3.0, 15.0] : tensor<2xf32>>} : tensor<2xf32>
  %scale = builtin.parameter {parameter_name = "scale", value = #core.weight<[4.0, 2.0] : tensor<2xf32>>} : tensor<2xf32>
  %shift = builtin.parameter {parameter_name = "shift", value = #core.weight<[10.0, 20.0] : tensor<2xf32>>} : tensor<2xf32>
  %other = pd_op.conv2d %x, %w : tensor<1x2x2x2xf32>, tensor<2x2x1x1xf32> -> tensor<1x2x2x2xf32>
  %y = pd_op.conv2d %x, %w : tensor<1x2x2x2xf32>, tensor<2x2x1x1xf32> -> tensor<1x2x2x2xf32>
  %n:6 = pd_op.batch_norm_ %y, %mean, %variance, %scale, %shift {is_test = true, epsilon = 1.0}
    : tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
    -> tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
  func.return %n#0, %other : tensor<1x2x2x2xf32>, tensor<1x2x2x2xf32>
}

// -----

// CHECK-LABEL: func.func @weights_from_the_run
// CHECK: %[[K:.+]] = pd_op.divide
// CHECK: %[[R:.+]] = pd_op.reshape %[[K]], {{.*}} -> tensor<2x1x1x1xf32>
// CHECK-NEXT: %[[W:.+]] = pd_op.multiply %w, %[[R]]
// CHECK-NEXT: pd_op.conv2d %x, %[[W]]
// CHECK-NOT: batch_norm
func.func @weights_from_the_run(%w: tensor<2x2x1x1xf32>, %mean: tensor<2xf32>, %variance: tensor<2xf32>, %scale: tensor<2xf32>, %shift: tensor<2xf32>) -> (tensor<1x2x2x2xf32>) {
  %x = pd_op.data {name = "x", shape = [1, 2, 2, 2]} : tensor<1x2x2x2xf32>
  %y = pd_op.conv2d %x, %w : tensor<1x2x2x2xf32>, tensor<2x2x1x1xf32> -> tensor<1x2x2x2xf32>
  %n:6 = pd_op.batch_norm_ %y, %mean, %variance, %scale, %shift {is_test = true, epsilon = 1.0}
    : tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
    -> tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
  func.return %n#0 : tensor<1x2x2x2xf32>
}

// -----

// CHECK-LABEL: func.func @second_user
// CHECK-NOT: folded
// CHECK: pd_op.batch_norm_
func.func @second_user(%w: tensor<2x2x1x1xf32>, %mean: tensor<2xf32>, %variance: tensor<2xf32>, %scale: tensor<2xf32>, %shift: tensor<2xf32>) -> (tensor<1x2x2x2xf32>, tensor<1x2x2x2xf32>) {
  %x = pd_op.data {name = "x", shape = [1, 2, 2, 2]} : tensor<1x2x2x2xf32>
  %y = pd_op.conv2d %x, %w : tensor<1x2x2x2xf32>, tensor<2x2x1x1xf32> -> tensor<1x2x2x2xf32>
  %n:6 = pd_op.batch_norm_ %y, %mean, %variance, %scale, %shift {is_test = true, epsilon = 1.0}
    : tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
    -> tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
  func.return %n#0, %y : tensor<1x2x2x2xf32>, tensor<1x2x2x2xf32>
}

// -----

// CHECK-LABEL: func.func @another_axis
// CHECK-NOT: folded
// CHECK: pd_op.batch_norm_
func.func @another_axis(%w: tensor<2x2x1x1xf32>, %mean: tensor<2xf32>, %variance: tensor<2xf32>, %scale: tensor<2xf32>, %shift: tensor<2xf32>) -> (tensor<1x2x2x2xf32>) {
  %x = pd_op.data {name = "x", shape = [1, 2, 2, 2]} : tensor<1x2x2x2xf32>
  %y = pd_op.conv2d %x, %w : tensor<1x2x2x2xf32>, tensor<2x2x1x1xf32> -> tensor<1x2x2x2xf32>
  %n:6 = pd_op.batch_norm_ %y, %mean, %variance, %scale, %shift {is_test = true, data_format = "NHWC"}
    : tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
    -> tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
  func.return %n#0 : tensor<1x2x2x2xf32>
}

// -----

// CHECK-LABEL: func.func @training
// CHECK-NOT: folded
// CHECK: pd_op.batch_norm_
func.func @training(%w: tensor<2x2x1x1xf32>, %mean: tensor<2xf32>, %variance: tensor<2xf32>, %scale: tensor<2xf32>, %shift: tensor<2xf32>) -> (tensor<1x2x2x2xf32>) {
  %x = pd_op.data {name = "x", shape = [1, 2, 2, 2]} : tensor<1x2x2x2xf32>
  %y = pd_op.conv2d %x, %w : tensor<1x2x2x2xf32>, tensor<2x2x1x1xf32> -> tensor<1x2x2x2xf32>
  %n:6 = pd_op.batch_norm_ %y, %mean, %variance, %scale, %shift {is_test = false}
    : tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
    -> tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
  func.return %n#0 : tensor<1x2x2x2xf32>
}

// -----

// CHECK-LABEL: func.func @bias_along_the_width
// CHECK: %[[Z:.+]] = pd_op.add
// CHECK-NEXT: pd_op.batch_norm_ %[[Z]]
func.func @bias_along_the_width(%w: tensor<2x2x1x1xf32>, %mean: tensor<2xf32>, %variance: tensor<2xf32>, %scale: tensor<2xf32>, %shift: tensor<2xf32>) -> (tensor<1x2x2x2xf32>) {
  %x = pd_op.data {name = "x", shape = [1, 2, 2, 2]} : tensor<1x2x2x2xf32>
  %y = pd_op.conv2d %x, %w : tensor<1x2x2x2xf32>, tensor<2x2x1x1xf32> -> tensor<1x2x2x2xf32>
  %z = pd_op.add %y, %shift : tensor<1x2x2x2xf32>, tensor<2xf32> -> tensor<1x2x2x2xf32>
  %n:6 = pd_op.batch_norm_ %z, %mean, %variance, %scale, %shift {is_test = true, epsilon = 1.0}
    : tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
    -> tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
  func.return %n#0 : tensor<1x2x2x2xf32>
}

// -----

// CHECK-LABEL: func.func @one_dimension
// CHECK-NOT: pd_op.batch_norm
// CHECK: %[[Z:.+]] = pd_op.squeeze
// CHECK-NEXT: func.return %[[Z]]
func.func @one_dimension(%w: tensor<2x2x1x1xf32>, %mean: tensor<2xf32>, %variance: tensor<2xf32>, %scale: tensor<2xf32>, %shift: tensor<2xf32>) -> (tensor<2x2x2xf32>) {
  %x = pd_op.data {name = "x", shape = [2, 2, 1, 2]} : tensor<2x2x1x2xf32>
  %y = pd_op.conv2d %x, %w : tensor<2x2x1x2xf32>, tensor<2x2x1x1xf32> -> tensor<2x2x1x2xf32>
  %axes = pd_op.full_int_array {value = [-2]} : tensor<1xi64>
  %z = pd_op.squeeze %y, %axes : tensor<2x2x1x2xf32>, tensor<1xi64> -> tensor<2x2x2xf32>
  %n:6 = pd_op.batch_norm_ %z, %mean, %variance, %scale, %shift {is_test = true}
    : tensor<2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
    -> tensor<2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
  func.return %n#0 : tensor<2x2x2xf32>
}

// -----

// CHECK-LABEL: func.func @squeezed_batch
// CHECK: %[[Z:.+]] = pd_op.squeeze
// CHECK-NEXT: pd_op.batch_norm_ %[[Z]]
func.func @squeezed_batch(%w: tensor<2x2x1x1xf32>, %mean: tensor<2xf32>, %variance: tensor<2xf32>, %scale: tensor<2xf32>, %shift: tensor<2xf32>) -> (tensor<2x2x2xf32>) {
  %x = pd_op.data {name = "x", shape = [1, 2, 2, 2]} : tensor<1x2x2x2xf32>
  %y = pd_op.conv2d %x, %w : tensor<1x2x2x2xf32>, tensor<2x2x1x1xf32> -> tensor<1x2x2x2xf32>
  %axes = pd_op.full_int_array {value = [0]} : tensor<1xi64>
  %z = pd_op.squeeze %y, %axes : tensor<1x2x2x2xf32>, tensor<1xi64> -> tensor<2x2x2xf32>
  %n:6 = pd_op.batch_norm_ %z, %mean, %variance, %scale, %shift {is_test = true}
    : tensor<2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
    -> tensor<2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
  func.return %n#0 : tensor<2x2x2xf32>
}
