// RUN: anchorfuse-opt %s -p fuse-conv-bn | filecheck %s

// The factors are 6 / sqrt(3 + 1) and 2 / sqrt(15 + 1). The old weight has another user, and stays.
// CHECK-LABEL: func.func @main
// CHECK-DAG:   %[[OLD:.+]] = core.constant [1.0, 4.0] : tensor<2x1x1x1xf32>
// CHECK-DAG:   %[[W:.+]] = core.constant [3.0, 2.0] : tensor<2x1x1x1xf32>
// CHECK-DAG:   %[[Y:.+]] = relay.nn.conv2d %x, %[[W]]
// CHECK-DAG:   %[[B:.+]] = core.constant [-2.0, 0.0] : tensor<2xf32>
// CHECK:       %[[Z:.+]] = relay.nn.bias_add %[[Y]], %[[B]]
// CHECK-NEXT:  return %[[Z]], %[[OLD]]
func.func @main(%x: tensor<1x1x2x2xf32>) -> (tensor<1x2x2x2xf32>, tensor<2x1x1x1xf32>) {
  %w = core.constant [1.0, 4.0] : tensor<2x1x1x1xf32>
  %gamma = core.constant [6.0, 2.0] : tensor<2xf32>
  %beta = core.constant [1.0, 1.0] : tensor<2xf32>
  %mean = core.constant [1.0, 2.0] : tensor<2xf32>
  %var = core.constant [3.0, 15.0] : tensor<2xf32>
  %y = relay.nn.conv2d %x, %w : tensor<1x1x2x2xf32>, tensor<2x1x1x1xf32> -> tensor<1x2x2x2xf32>
  %all = relay.nn.batch_norm %y, %gamma, %beta, %mean, %var {epsilon = 1.0}
      : tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32> -> !relay.unknown
  %z = relay.field %all {index = 0} : !relay.unknown -> tensor<1x2x2x2xf32>
  func.return %z, %w : tensor<1x2x2x2xf32>, tensor<2x1x1x1xf32>
}
