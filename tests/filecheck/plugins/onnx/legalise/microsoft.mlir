// RUN: anchorfuse-opt %s -p legalise --split-input-file --verify-diagnostics | filecheck %s

// CHECK-LABEL: func.func @fused_matmul_transposes_and_scales(
// CHECK-NEXT: %[[TRANSPOSE:.+]] = core.transpose %a [1, 0] : {{.+}} -> tensor<2x3xf32>
// CHECK-NEXT: %[[MATMUL:.+]] = core.matmul %[[TRANSPOSE]], %b : {{.+}} -> tensor<2x4xf32>
// CHECK-NEXT: %[[C:.+]] = core.constant [0.5] : tensor<f32>
// CHECK-NEXT: %[[BROADCAST:.+]] = core.broadcast %[[C]] {shape = [2, 4], axes = []} : {{.+}} -> tensor<2x4xf32>
// CHECK-NEXT: %[[MUL:.+]] = core.mul %[[MATMUL]], %[[BROADCAST]] : {{.+}} -> tensor<2x4xf32>
// CHECK-NEXT: func.return %[[MUL]] : tensor<2x4xf32>
func.func @fused_matmul_transposes_and_scales(%a: tensor<3x2xf32>, %b: tensor<3x4xf32>) -> tensor<2x4xf32> {
  %0 = onnx.Custom %a, %b {domain = "com.microsoft", op_type = "FusedMatMul", settings = [["transA", 1], ["alpha", 0.5]]} : tensor<3x2xf32>, tensor<3x4xf32> -> tensor<2x4xf32>
  func.return %0 : tensor<2x4xf32>
}

// CHECK-LABEL: func.func @fused_conv_ends_in_its_activation(
// CHECK-NEXT: %[[TRANSPOSE:.+]] = core.transpose %x [0, 2, 1] : {{.+}} -> tensor<1x4x2xf32>
// CHECK-NEXT: %[[TRANSPOSE_2:.+]] = core.transpose %w [2, 1, 0] : {{.+}} -> tensor<1x2x3xf32>
// CHECK-NEXT: %[[CONV:.+]] = core.conv %[[TRANSPOSE]], %[[TRANSPOSE_2]] {strides = [1], dilations = [1], low = [0], high = [0]} : {{.+}} -> tensor<1x4x3xf32>
// CHECK-NEXT: %[[TRANSPOSE_3:.+]] = core.transpose %[[CONV]] [0, 2, 1] : {{.+}} -> tensor<1x3x4xf32>
// CHECK-NEXT: %[[C:.+]] = core.constant [0.0] : tensor<f32>
// CHECK-NEXT: %[[BROADCAST:.+]] = core.broadcast %[[C]] {shape = [1, 3, 4], axes = []} : {{.+}} -> tensor<1x3x4xf32>
// CHECK-NEXT: %[[MAX:.+]] = core.max %[[TRANSPOSE_3]], %[[BROADCAST]] : {{.+}} -> tensor<1x3x4xf32>
// CHECK-NEXT: func.return %[[MAX]] : tensor<1x3x4xf32>
func.func @fused_conv_ends_in_its_activation(%x: tensor<1x2x4xf32>, %w: tensor<3x2x1xf32>) -> tensor<1x3x4xf32> {
  %0 = onnx.Custom %x, %w {domain = "com.microsoft", op_type = "FusedConv", settings = [["activation", "Relu"]]} : tensor<1x2x4xf32>, tensor<3x2x1xf32> -> tensor<1x3x4xf32>
  func.return %0 : tensor<1x3x4xf32>
}

// -----

func.func @unknown_activation(%x: tensor<1x2x4xf32>, %w: tensor<3x2x1xf32>) -> tensor<1x2x4xf32> {
  // expected-error-re @+1 {{onnx.com.microsoft.FusedConv: {{.*}}Sine}}
  %0 = onnx.Custom %x, %w {domain = "com.microsoft", op_type = "FusedConv", settings = [["activation", "Sine"]]} : tensor<1x2x4xf32>, tensor<3x2x1xf32> -> tensor<1x2x4xf32>
  func.return %0 : tensor<1x2x4xf32>
}
