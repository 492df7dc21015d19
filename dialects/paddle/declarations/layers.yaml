- op: conv2d
  args: (Tensor x, Tensor filter, int[] strides = {1, 1}, int[] paddings = {0, 0},
    str padding_algorithm = "EXPLICIT", int[] dilations = {1, 1}, int groups = 1,
    str data_format = "NCHW")
  output: Tensor

- op: depthwise_conv2d
  args: (Tensor x, Tensor filter, int[] strides = {1, 1}, int[] paddings = {0, 0},
    str padding_algorithm = "EXPLICIT", int[] dilations = {1, 1}, int groups = 1,
    str data_format = "NCHW")
  output: Tensor

- op: conv2d_transpose
  args: (Tensor x, Tensor filter, int[] strides = {1, 1}, int[] paddings = {0, 0},
    int[] output_padding = {}, IntArray output_size, str padding_algorithm = "EXPLICIT",
    int[] dilations = {1, 1}, int groups = 1, str data_format = "NCHW")
  output: Tensor

- op: depthwise_conv2d_transpose
  args: (Tensor x, Tensor filter, int[] strides = {1, 1}, int[] paddings = {0, 0},
    int[] output_padding = {}, IntArray output_size, str padding_algorithm = "EXPLICIT",
    int[] dilations = {1, 1}, int groups = 1, str data_format = "NCHW")
  output: Tensor

- op: conv3d
  args: (Tensor x, Tensor filter, int[] strides = {1, 1, 1}, int[] paddings = {0, 0, 0},
    str padding_algorithm = "EXPLICIT", int[] dilations = {1, 1, 1}, int groups = 1,
    str data_format = "NCDHW")
  output: Tensor

- op: conv3d_transpose
  args: (Tensor x, Tensor filter, int[] strides = {1, 1, 1}, int[] paddings = {0, 0, 0},
    int[] output_padding = {}, int[] output_size = {}, str padding_algorithm = "EXPLICIT",
    int[] dilations = {1, 1, 1}, int groups = 1, str data_format = "NCDHW")
  output: Tensor

- op: pool2d
  args: (Tensor x, IntArray kernel_size, int64_t[] strides, int64_t[] paddings,
    bool ceil_mode = false, bool exclusive = true, str data_format = "NCHW", str pooling_type,
    bool global_pooling = false, bool adaptive = false, str padding_algorithm = "EXPLICIT")
  output: Tensor

- op: pool3d
  args: (Tensor x, int64_t[] kernel_size, int64_t[] strides, int64_t[] paddings,
    bool ceil_mode = false, bool exclusive = true, str data_format = "NCDHW", str pooling_type,
    bool global_pooling = false, bool adaptive = false, str padding_algorithm = "EXPLICIT")
  output: Tensor

- op: lp_pool2d
  args: (Tensor x, IntArray kernel_size, int64_t[] strides, int64_t[] paddings,
    bool ceil_mode = false, bool exclusive = true, str data_format = "NCHW", str pooling_type,
    bool global_pooling = false, bool adaptive = false, str padding_algorithm = "EXPLICIT",
    float norm_type)
  output: Tensor
  attributes: kernel_size

- op: max_pool2d_with_index
  args: (Tensor x, int[] kernel_size, int[] strides, int[] paddings, bool global_pooling = false,
    bool adaptive = false, bool ceil_mode = false)
  output: Tensor(out), Tensor(mask)

- op: max_pool3d_with_index
  args: (Tensor x, int[] kernel_size, int[] strides, int[] paddings, bool global_pooling = false,
    bool adaptive = false, bool ceil_mode = false)
  output: Tensor(out), Tensor(mask)

- op: unfold
  args: (Tensor x, int[] kernel_sizes, int[] strides, int[] paddings, int[] dilations)
  output: Tensor

- op: batch_norm
  args: (Tensor x, Tensor mean, Tensor variance, Tensor scale, Tensor bias, bool is_test = false,
    float momentum = 0.9f, float epsilon = 1e-5f, str data_format = "NCHW",
    bool use_global_stats = false, bool trainable_statistics = false)
  output: Tensor(out), Tensor(mean_out), Tensor(variance_out), Tensor(saved_mean),
    Tensor(saved_variance), Tensor(reserve_space)
  optional: scale, bias, reserve_space
  intermediate: saved_mean, saved_variance, reserve_space
  view: (mean -> mean_out), (variance -> variance_out)
  inplace: (mean -> mean_out), (variance -> variance_out)

- op: layer_norm
  args: (Tensor x, Tensor scale, Tensor bias, float epsilon = 1e-5f, int begin_norm_axis = 1)
  output: Tensor(out), Tensor(mean), Tensor(variance)
  optional: scale, bias
  intermediate: mean, variance

- op: group_norm
  args: (Tensor x, Tensor scale, Tensor bias, double epsilon = 1e-5, int groups,
    str data_format = "NCHW")
  output: Tensor(out), Tensor(mean), Tensor(variance)
  optional: scale, bias
  intermediate: mean, variance

- op: instance_norm
  args: (Tensor x, Tensor scale, Tensor bias, float epsilon = 1e-5f)
  output: Tensor(out), Tensor(mean), Tensor(variance)
  optional: scale, bias
  intermediate: mean, variance

- op: nearest_interp
  args: (Tensor x, Tensor out_size, Tensor[] size_tensor, Tensor scale_tensor,
    str data_format = "NCHW", int out_d = -1, int out_h = -1, int out_w = -1, double[] scale = {},
    str interp_method = "nearest", bool align_corners = true, int align_mode = 1)
  output: Tensor
  optional: out_size, size_tensor, scale_tensor

- op: linear_interp
  args: (Tensor x, Tensor out_size, Tensor[] size_tensor, Tensor scale_tensor,
    str data_format = "NCHW", int out_d = -1, int out_h = -1, int out_w = -1, double[] scale = {},
    str interp_method = "linear", bool align_corners = true, int align_mode = 1)
  output: Tensor
  optional: out_size, size_tensor, scale_tensor

- op: bilinear_interp
  args: (Tensor x, Tensor out_size, Tensor[] size_tensor, Tensor scale_tensor,
    str data_format = "NCHW", int out_d = -1, int out_h = -1, int out_w = -1, double[] scale = {},
    str interp_method = "bilinear", bool align_corners = true, int align_mode = 1)
  output: Tensor
  optional: out_size, size_tensor, scale_tensor

- op: trilinear_interp
  args: (Tensor x, Tensor out_size, Tensor[] size_tensor, Tensor scale_tensor,
    str data_format = "NCHW", int out_d = -1, int out_h = -1, int out_w = -1, double[] scale = {},
    str interp_method = "trilinear", bool align_corners = true, int align_mode = 1)
  output: Tensor
  optional: out_size, size_tensor, scale_tensor

- op: bicubic_interp
  args: (Tensor x, Tensor out_size, Tensor[] size_tensor, Tensor scale_tensor,
    str data_format = "NCHW", int out_d = -1, int out_h = -1, int out_w = -1, double[] scale = {},
    str interp_method = "bicubic", bool align_corners = true, int align_mode = 1)
  output: Tensor
  optional: out_size, size_tensor, scale_tensor

- op: grid_sample
  args: (Tensor x, Tensor grid, str mode = "bilinear", str padding_mode = "zeros",
    bool align_corners = true)
  output: Tensor

- op: rnn
  args: (Tensor x, Tensor[] pre_state, Tensor[] weight_list, Tensor sequence_length,
    Tensor dropout_state_in, float dropout_prob = 0.0, bool is_bidirec = false, int input_size,
    int hidden_size, int num_layers = 1, str mode = "RNN_TANH", int seed = 0, bool is_test = false)
  output: Tensor(out), Tensor(dropout_state_out), Tensor[](state), Tensor(reserve)
  optional: sequence_length
  intermediate: reserve
  view: (dropout_state_in -> dropout_state_out)

- op: affine_grid
  args: (Tensor theta, IntArray output_shape, bool align_corners = true)
  output: Tensor

- op: fold
  args: (Tensor x, int[] output_sizes, int[] kernel_sizes, int[] strides, int[] paddings,
    int[] dilations)
  output: Tensor

- op: unpool
  args: (Tensor x, Tensor indices, int[] ksize, int[] strides, int[] padding, IntArray output_size,
    str data_format = "NCHW")
  output: Tensor
