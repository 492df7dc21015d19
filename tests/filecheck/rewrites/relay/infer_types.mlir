// RUN: anchorfuse-opt %s -p relay-infer-types | filecheck %s

// CHECK-LABEL: func.func @weight_from_units
// CHECK-SAME:  %w: tensor<5x3xf32>) -> tensor<?x5xf32>
func.func @weight_from_units(%x: tensor<?x3xf32>, %w: !relay.unknown) -> !relay.unknown {
  %y = relay.nn.dense %x, %w {units = 5} : tensor<?x3xf32>, !relay.unknown -> !relay.unknown
  func.return %y : !relay.unknown
}

// Many shapes broadcast with %x, so nothing follows for %y.
// CHECK-LABEL: func.func @stays_open
// CHECK-SAME:  %y: !relay.unknown) -> !relay.unknown
func.func @stays_open(%x: tensor<3xf32>, %y: !relay.unknown) -> !relay.unknown {
  %z = relay.add %x, %y : tensor<3xf32>, !relay.unknown -> !relay.unknown
  func.return %z : !relay.unknown
}
