- op: abs
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: acos
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: acosh
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: asin
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: asinh
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: atan
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: atanh
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: bitwise_not
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: ceil
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: cos
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: cosh
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: erf
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: exp
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: expm1
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: floor
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: isfinite
  args: (Tensor x)
  output: Tensor

- op: isinf
  args: (Tensor x)
  output: Tensor

- op: isnan
  args: (Tensor x)
  output: Tensor

- op: log
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: log10
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: log1p
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: log2
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: logical_not
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: reciprocal
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: rsqrt
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: sign
  args: (Tensor x)
  output: Tensor

- op: sin
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: sinh
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: sqrt
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: square
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: tan
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: tanh
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: trunc
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: add
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: atan2
  args: (Tensor x, Tensor y)
  output: Tensor

- op: bitwise_and
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: bitwise_or
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: bitwise_xor
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: copysign
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: divide
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: elementwise_pow
  args: (Tensor x, Tensor y)
  output: Tensor

- op: equal
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: floor_divide
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: fmax
  args: (Tensor x, Tensor y)
  output: Tensor

- op: fmin
  args: (Tensor x, Tensor y)
  output: Tensor

- op: greater_equal
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: greater_than
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: heaviside
  args: (Tensor x, Tensor y)
  output: Tensor

- op: less_equal
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: less_than
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: logical_and
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: logical_or
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: logical_xor
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: maximum
  args: (Tensor x, Tensor y)
  output: Tensor

- op: minimum
  args: (Tensor x, Tensor y)
  output: Tensor

- op: multiply
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: not_equal
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: remainder
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: subtract
  args: (Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)

- op: equal_all
  args: (Tensor x, Tensor y)
  output: Tensor

- op: bitwise_left_shift
  args: (Tensor x, Tensor y, bool is_arithmetic = true)
  output: Tensor
  inplace: (x -> out)

- op: bitwise_right_shift
  args: (Tensor x, Tensor y, bool is_arithmetic = true)
  output: Tensor
  inplace: (x -> out)

- op: add_n
  args: (Tensor[] inputs)
  output: Tensor

- op: allclose
  args: (Tensor x, Tensor y, Scalar(double) rtol, Scalar(double) atol, bool equal_nan = false)
  output: Tensor

- op: isclose
  args: (Tensor x, Tensor y, Scalar(double) rtol, Scalar(double) atol, bool equal_nan = false)
  output: Tensor

- op: cast
  args: (Tensor x, DataType dtype)
  output: Tensor
  inplace: (x -> out)

- op: clip
  args: (Tensor x, Scalar min, Scalar max)
  output: Tensor
  inplace: (x -> out)

- op: increment
  args: (Tensor x, float value = 1.0)
  output: Tensor

- op: lerp
  args: (Tensor x, Tensor y, Tensor weight)
  output: Tensor
  inplace: (x -> out)

- op: logit
  args: (Tensor x, double eps = 1e-6)
  output: Tensor
  inplace: (x -> out)

- op: masked_fill
  args: (Tensor x, Tensor mask, Tensor value)
  output: Tensor
  inplace: (x -> out)

- op: pow
  args: (Tensor x, Scalar y = 1.0f)
  output: Tensor
  attributes: y
  inplace: (x -> out)

- op: round
  args: (Tensor x, int decimals = 0)
  output: Tensor
  inplace: (x -> out)

- op: scale
  args: (Tensor x, Scalar scale, Scalar bias = 0.0, bool bias_after_scale = true)
  output: Tensor
  attributes: bias
  inplace: (x -> out)

- op: where
  args: (Tensor condition, Tensor x, Tensor y)
  output: Tensor
  inplace: (x -> out)
