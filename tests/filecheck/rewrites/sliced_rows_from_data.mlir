// RUN: anchorfuse-opt %s -p shape-contractions | filecheck %s

// Ahead of the check, the slice could read a row that does not exist.
// CHECK:      core.matmul
// CHECK-NEXT: core.require
// CHECK-NEXT: core.slice
builtin.module attributes {af.symbols = [{name = "n", hint = 64 : i64, low = 0 : i64, high = 100 : i64, from_data = true}]} {
  func.func @main(%count: tensor<i64>, %row: tensor<2xf32>, %w: tensor<2x2xf32>) -> tensor<1x2xf32> {
    core.bind %count {sizes = [#core.size<n>]} : tensor<i64> -> ()
    %x = core.broadcast %row {shape = [#core.size<n>, 2], axes = [1]} : tensor<2xf32> -> tensor<?x2xf32, #core.sizes<n>>
    %y = core.matmul %x, %w : tensor<?x2xf32, #core.sizes<n>>, tensor<2x2xf32> -> tensor<?x2xf32, #core.sizes<n>>
    core.require {size = #core.size<n - 51>, relation = ">=", message = "too few rows"} : ()
    %z = core.slice %y {starts = [50, 0], shape = [1, 2], steps = [1, 1]} : tensor<?x2xf32, #core.sizes<n>> -> tensor<1x2xf32>
    func.return %z : tensor<1x2xf32>
  }
}
