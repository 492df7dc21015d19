- op: hardswish
  args: (Tensor x)
  output: Tensor

- op: logsigmoid
  args: (Tensor x)
  output: Tensor

- op: relu
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: relu6
  args: (Tensor x)
  output: Tensor

- op: sigmoid
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: silu
  args: (Tensor x)
  output: Tensor
  inplace: (x -> out)

- op: softsign
  args: (Tensor x)
  output: Tensor

- op: swish
  args: (Tensor x)
  output: Tensor

- op: tanh_shrink
  args: (Tensor x)
  output: Tensor

- op: celu
  args: (Tensor x, float alpha = 1.0f)
  output: Tensor

- op: elu
  args: (Tensor x, float alpha = 1.0f)
  output: Tensor
  inplace: (x -> out)

- op: gelu
  args: (Tensor x, bool approximate = false)
  output: Tensor

- op: hardshrink
  args: (Tensor x, float threshold = 0.5f)
  output: Tensor

- op: softshrink
  args: (Tensor x, float threshold = 0.5f)
  output: Tensor

- op: hardsigmoid
  args: (Tensor x, float slope = 0.2f, float offset = 0.5f)
  output: Tensor

- op: hardtanh
  args: (Tensor x, float t_min = 0, float t_max = 24)
  output: Tensor
  inplace: (x -> out)

- op: leaky_relu
  args: (Tensor x, double negative_slope = 0.02)
  output: Tensor
  inplace: (x -> out)

- op: maxout
  args: (Tensor x, int groups, int axis = 1)
  output: Tensor

- op: mish
  args: (Tensor x, float lambda = 20)
  output: Tensor

- op: prelu
  args: (Tensor x, Tensor alpha, str data_format = "NCHW", str mode = "all")
  output: Tensor

- op: rrelu
  args: (Tensor x, float lower = 0.125f, float upper = 0.3333333f, bool is_test = false)
  output: Tensor(out), Tensor(noise)
  intermediate: noise

- op: selu
  args: (Tensor x, float scale = 1.050701f, float alpha = 1.6732632f)
  output: Tensor

- op: softmax
  args: (Tensor x, int axis = -1)
  output: Tensor
  inplace: (x -> out)

- op: log_softmax
  args: (Tensor x, int axis = -1)
  output: Tensor

- op: softplus
  args: (Tensor x, double beta = 1.0, double threshold = 20.0)
  output: Tensor

- op: stanh
  args: (Tensor x, float scale_a = 0.67f, float scale_b = 1.7159f)
  output: Tensor

- op: swiglu
  args: (Tensor x, Tensor y)
  output: Tensor
  optional: y

- op: thresholded_relu
  args: (Tensor x, float threshold = 1.0, float value = 0.0)
  output: Tensor
  inplace: (x -> out)

- op: dropout
  args: (Tensor x, Tensor seed_tensor, Scalar p, bool is_test = false,
    str mode = "downgrade_in_infer", int seed = 0, bool fix_seed = false)
  output: Tensor(out), Tensor(mask)
  optional: seed_tensor
  intermediate: mask

- op: label_smooth
  args: (Tensor label, Tensor prior_dist, float epsilon = 0.0f)
  output: Tensor
  optional: prior_dist

- op: cross_entropy_with_softmax
  args: (Tensor input, Tensor label, bool soft_label = false, bool use_softmax = true,
    bool numeric_stable_mode = true, int ignore_index = -100, int axis = -1)
  output: Tensor(softmax), Tensor(loss)
