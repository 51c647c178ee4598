// The gradient of an embedding: table[ids[row]] += gradients[row].

__global__ void scatter(int width, const int *ids, const float *gradients, float *table) {
  int row = blockIdx.x, column = blockIdx.y * blockDim.x + threadIdx.x;
  if (column < width) atomicAdd(&table[ids[row] * width + column], gradients[row * width + column]);
}

// The bug: right until two rows have the same id.
__global__ void scatter_plain(int width, const int *ids, const float *gradients, float *table) {
  int row = blockIdx.x, column = blockIdx.y * blockDim.x + threadIdx.x;
  if (column < width) table[ids[row] * width + column] += gradients[row * width + column];
}
