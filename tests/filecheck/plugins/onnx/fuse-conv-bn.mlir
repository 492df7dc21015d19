// RUN: anchorfuse-opt %s -p fuse-conv-bn | filecheck %s

// The factors are 2 / sqrt(3 + 1) and -6 / sqrt(8 + 1).
// CHECK-LABEL: func.func @folds
// CHECK-DAG:     %[[W:.+]] = core.constant [3.0, -10.0]
// CHECK-DAG:     %[[B:.+]] = core.constant [-4.0, 9.0]
// CHECK:         %[[Y:.+]] = onnx.Conv %x, %[[W]], %[[B]] {strides = [2]}
// CHECK-NEXT:    return %[[Y]]
func.func @folds(%x: tensor<1x1x4xf32>) -> tensor<1x2x2xf32> {
  %w = core.constant [3.0, 5.0] : tensor<2x1x1xf32>
  %scale = core.constant [2.0, -6.0] : tensor<2xf32>
  %shift = core.constant [1.0, 1.0] : tensor<2xf32>
  %mean = core.constant [5.0, 4.0] : tensor<2xf32>
  %variance = core.constant [3.0, 8.0] : tensor<2xf32>
  %a = onnx.Conv %x, %w {strides = [2]} : tensor<1x1x4xf32>, tensor<2x1x1xf32> -> tensor<1x2x2xf32>
  %y = onnx.BatchNormalization %a, %scale, %shift, %mean, %variance {epsilon = 1.0} : tensor<1x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32> -> tensor<1x2x2xf32>
  func.return %y : tensor<1x2x2xf32>
}

// CHECK-LABEL: func.func @keeps_a_convolution_with_another_user
// CHECK:         onnx.BatchNormalization
func.func @keeps_a_convolution_with_another_user(%x: tensor<1x1x4xf32>) -> (tensor<1x1x4xf32>, tensor<1x1x4xf32>) {
  %w = core.constant [3.0] : tensor<1x1x1xf32>
  %k = core.constant [2.0] : tensor<1xf32>
  %a = onnx.Conv %x, %w : tensor<1x1x4xf32>, tensor<1x1x1xf32> -> tensor<1x1x4xf32>
  %y = onnx.BatchNormalization %a, %k, %k, %k, %k : tensor<1x1x4xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32> -> tensor<1x1x4xf32>
  func.return %a, %y : tensor<1x1x4xf32>, tensor<1x1x4xf32>
}

// CHECK-LABEL: func.func @keeps_training
// CHECK:         onnx.BatchNormalization
func.func @keeps_training(%x: tensor<1x1x4xf32>) -> tensor<1x1x4xf32> {
  %w = core.constant [3.0] : tensor<1x1x1xf32>
  %k = core.constant [2.0] : tensor<1xf32>
  %a = onnx.Conv %x, %w : tensor<1x1x4xf32>, tensor<1x1x1xf32> -> tensor<1x1x4xf32>
  %y = onnx.BatchNormalization %a, %k, %k, %k, %k {training_mode = 1} : tensor<1x1x4xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32> -> tensor<1x1x4xf32>
  func.return %y : tensor<1x1x4xf32>
}

// 70000 is past float16, though the batch norm's result need not be.
// CHECK-LABEL: func.func @keeps_a_weight_that_would_overflow
// CHECK:         onnx.BatchNormalization
func.func @keeps_a_weight_that_would_overflow(%x: tensor<1x1x4xf16>) -> tensor<1x1x4xf16> {
  %w = core.constant [700.0] : tensor<1x1x1xf16>
  %scale = core.constant [100.0] : tensor<1xf16>
  %k = core.constant [1.0] : tensor<1xf16>
  %a = onnx.Conv %x, %w : tensor<1x1x4xf16>, tensor<1x1x1xf16> -> tensor<1x1x4xf16>
  %y = onnx.BatchNormalization %a, %scale, %k, %k, %k : tensor<1x1x4xf16>, tensor<1xf16>, tensor<1xf16>, tensor<1xf16>, tensor<1xf16> -> tensor<1x1x4xf16>
  func.return %y : tensor<1x1x4xf16>
}
