// anchorfuse stored IR, format 1
builtin.module {
  func.func @main(%0: tensor<2x100xf32> {af.name = "a b"} loc(unknown)) -> tensor<2x100xf32> {
    %1 = core.constant "38157b8ff90a4723e2523fe2" : tensor<2x100xf32> loc("span"(fused["m\22\C3\A9.py":3:3, "m\22\C3\A9.py":4:4]))
    %2 = core.mul %0, %1 : tensor<2x100xf32>, tensor<2x100xf32> -> tensor<2x100xf32> loc("span"(fused["m\22\C3\A9.py":4:3, "m\22\C3\A9.py":5:4]))
    %3 = core.constant [0.5] : tensor<f32> loc("span"(fused["m\22\C3\A9.py":5:3, "m\22\C3\A9.py":6:4]))
    %4 = core.broadcast %3 {shape = [2, 100], axes = []} : tensor<f32> -> tensor<2x100xf32> loc("span"(fused["m\22\C3\A9.py":6:3, "m\22\C3\A9.py":7:4]))
    %5 = core.max %2, %4 : tensor<2x100xf32>, tensor<2x100xf32> -> tensor<2x100xf32> loc("span"(fused["m\22\C3\A9.py":7:3, "m\22\C3\A9.py":8:4]))
    func.return %5 : tensor<2x100xf32> loc("span"(fused["m\22\C3\A9.py":8:3, "m\22\C3\A9.py":9:4]))
  } loc("span"(fused["m\22\C3\A9.py":2:3, "m\22\C3\A9.py":3:4]))
} loc("span"(fused["m\22\C3\A9.py":1:3, "m\22\C3\A9.py":2:4]))
