- op: sum
  args: (Tensor x, IntArray axis, DataType dtype = DataType::UNDEFINED, bool keepdim = false)
  output: Tensor

- op: mean
  args: (Tensor x, IntArray axis, bool keepdim = false)
  output: Tensor

- op: max
  args: (Tensor x, IntArray axis, bool keepdim = false)
  output: Tensor

- op: min
  args: (Tensor x, IntArray axis, bool keepdim = false)
  output: Tensor

- op: prod
  args: (Tensor x, IntArray axis, bool keepdim = false, bool reduce_all = false)
  output: Tensor

- op: all
  args: (Tensor x, int64_t[] axis = {}, bool keepdim = false)
  output: Tensor

- op: any
  args: (Tensor x, int64_t[] axis = {}, bool keepdim = false)
  output: Tensor

- op: amax
  args: (Tensor x, int64_t[] axis = {}, bool keepdim = false)
  output: Tensor

- op: amin
  args: (Tensor x, int64_t[] axis = {}, bool keepdim = false)
  output: Tensor

- op: logsumexp
  args: (Tensor x, int[] axis = {0}, bool keepdim = false, bool reduce_all = false)
  output: Tensor

- op: frobenius_norm
  args: (Tensor x, IntArray axis, bool keep_dim = false, bool reduce_all = false)
  output: Tensor

- op: p_norm
  args: (Tensor x, float porder = 2, int axis = -1, float epsilon = 1e-12f, bool keepdim = false,
    bool asvector = false)
  output: Tensor

- op: dist
  args: (Tensor x, Tensor y, float p = 2.0)
  output: Tensor

- op: argmax
  args: (Tensor x, Scalar(int64_t) axis, bool keepdims = false, bool flatten = false,
    DataType dtype = DataType::INT64)
  output: Tensor

- op: argmin
  args: (Tensor x, Scalar(int64_t) axis, bool keepdims = false, bool flatten = false,
    DataType dtype = DataType::INT64)
  output: Tensor

- op: argsort
  args: (Tensor x, int axis = -1, bool descending = false, bool stable = false)
  output: Tensor(out), Tensor(indices)

- op: topk
  args: (Tensor x, Scalar(int) k, int axis = -1, bool largest = true, bool sorted = true)
  output: Tensor(out), Tensor(indices)

- op: kthvalue
  args: (Tensor x, int64_t k = 1, int axis = -1, bool keepdim = false)
  output: Tensor(out), Tensor(indices)

- op: searchsorted
  args: (Tensor sorted_sequence, Tensor values, bool out_int32 = false, bool right = false)
  output: Tensor

- op: cumsum
  args: (Tensor x, Scalar axis, bool flatten = false, bool exclusive = false, bool reverse = false)
  output: Tensor
  inplace: (x -> out)

- op: cumprod
  args: (Tensor x, int dim, bool exclusive = false, bool reverse = false)
  output: Tensor
  inplace: (x -> out)

- op: matmul
  args: (Tensor x, Tensor y, bool transpose_x = false, bool transpose_y = false)
  output: Tensor

- op: bmm
  args: (Tensor x, Tensor y)
  output: Tensor

- op: mv
  args: (Tensor x, Tensor y)
  output: Tensor

- op: dot
  args: (Tensor x, Tensor y)
  output: Tensor

- op: kron
  args: (Tensor x, Tensor y)
  output: Tensor

- op: addmm
  args: (Tensor input, Tensor x, Tensor y, float beta = 1.0, float alpha = 1.0)
  output: Tensor
  inplace: (input -> out)

- op: baddbmm
  args: (Tensor input, Tensor x, Tensor y, float beta = 1.0, float alpha = 1.0)
  output: Tensor
  inplace: (input -> out)

- op: bilinear
  args: (Tensor x, Tensor y, Tensor weight, Tensor bias)
  output: Tensor
  optional: bias

- op: einsum
  args: (Tensor[] x, str equation)
  output: Tensor(out), Tensor[](inner_cache), Tensor[](xshape)
  intermediate: inner_cache, xshape

- op: cummax
  args: (Tensor x, int axis = -1, DataType dtype = DataType::INT64)
  output: Tensor(out), Tensor(indices)

- op: cummin
  args: (Tensor x, int axis = -1, DataType dtype = DataType::INT64)
  output: Tensor(out), Tensor(indices)

- op: logcumsumexp
  args: (Tensor x, int axis = -1, bool flatten = false, bool exclusive = false,
    bool reverse = false)
  output: Tensor

- op: mean_all
  args: (Tensor x)
  output: Tensor

- op: median
  args: (Tensor x, IntArray axis, bool keepdim = false, str mode = "avg")
  output: Tensor(out), Tensor(indices)
  attributes: axis

- op: cross
  args: (Tensor x, Tensor y, int axis = 9)
  output: Tensor

- op: multi_dot
  args: (Tensor[] x)
  output: Tensor
