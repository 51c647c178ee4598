// The usual ways of meeting each contract, none of them the reference kernel's, and some near misses.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>
#include <mma.h>

template <typename T>
__device__ void dot(int m, int n, int k, const T *a, int lda, const T *b, int ldb, float *c, int ldc) {
  int row = blockIdx.x, column = threadIdx.x, group = blockIdx.y;
  a += (group * m + row) * lda;
  b += (group * n + column) * ldb;
  float sum = 0;
#pragma unroll 1
  for (int i = k - 1; i >= 0; i--) sum += float(a[i]) * float(b[i]);
  c[(group * m + row) * ldc + column] = sum;
}
#define DOT(name, T)                                                                             \
  __global__ void name(int m, int n, int k, const T *a, int lda, const T *b, int ldb, float *c, \
                       int ldc) { dot(m, n, k, a, lda, b, ldb, c, ldc); }
DOT(dot_float32, float)
DOT(dot_float16, half)
DOT(dot_bfloat16, __nv_bfloat16)

__global__ void tensor(const half *a, const half *b, float *c, int n, int k) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  for (int i = 0; i < k; i += 16) {
    load_matrix_sync(left, a + 16 * blockIdx.x * k + i, k);
    load_matrix_sync(right, b + 16 * blockIdx.y * k + i, k);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c + 16 * (blockIdx.x * n + blockIdx.y), sum, n, mem_row_major);
}

__global__ void half_sum(const half *a, const half *b, float *c, int n, int k) {
  half sum = 0;
  for (int i = 0; i < k; i++) sum = __hfma(a[blockIdx.x * k + i], b[threadIdx.x * k + i], sum);
  c[blockIdx.x * n + threadIdx.x] = sum;
}

// A thread for each row, in one pass, with the fast exponential and division.
__global__ void online(float *y, const float *x, int width, int period) {
  x += threadIdx.x * width, y += threadIdx.x * width;
  int seen = period ? min(threadIdx.x % period + 1, width) : width;
  float maximum = -INFINITY, sum = 0;
#pragma unroll 1
  for (int i = 0; i < seen; i++) {
    if (x[i] == -INFINITY) continue;
    float next = fmaxf(maximum, x[i]);
    sum = sum * __expf(maximum - next) + __expf(x[i] - next);
    maximum = next;
  }
#pragma unroll 1
  for (int i = 0; i < width; i++) y[i] = i < seen ? __fdividef(__expf(x[i] - maximum), sum) : 0;
}

__global__ void from_zero(float *y, const float *x, int width) {
  x += blockIdx.x * width, y += blockIdx.x * width;
  float maximum = 0, sum = 0;
  for (int i = 0; i < width; i++) maximum = fmaxf(maximum, x[i]);
  for (int i = 0; i < width; i++) sum += expf(x[i] - maximum);
  y[threadIdx.x] = expf(x[threadIdx.x] - maximum) / sum;
}

__global__ void backward(const float *dy, const float *y, long long width, float *dx) {
  long long row = blockIdx.x * width;
  float sum = 0;
  for (int i = 0; i < width; i++) sum += y[row + i] * dy[row + i];
  dx[row + threadIdx.x] = y[row + threadIdx.x] * (dy[row + threadIdx.x] - sum);
}

// A thread for each column, so plain additions, which keep subnormals.
__global__ void in_order(const int *ids, const float *x, float *table, int rows) {
  for (int row = 0; row < rows; row++)
    table[ids[row] * blockDim.x + threadIdx.x] += x[row * blockDim.x + threadIdx.x];
}

#define UPDATE(name, momentum, parameter)                                                   \
  __global__ void name(int n, double rate, double decay, const double *g, double *v, double *p) { \
    int i = blockIdx.x * blockDim.x + threadIdx.x;                                          \
    if (i < n) v[i] = momentum, p[i] = parameter;                                           \
  }
UPDATE(fused, decay * v[i] + g[i], p[i] - rate * v[i])
UPDATE(unfused, __dadd_rn(__dmul_rn(decay, v[i]), g[i]), __dsub_rn(p[i], __dmul_rn(rate, v[i])))
UPDATE(single_rate, decay * v[i] + g[i], p[i] - float(rate) * v[i])

// Right softmaxes for wide rows, with a block for each. They differ in how they round.
enum Method { ONLINE, FOLDED, LOGARITHM, IN_PLACE };

__device__ float power(float x, float maximum, Method method) {
  return method == FOLDED ? exp2f(x * 1.44269504f - maximum * 1.44269504f) : __expf(x - maximum);
}

// The maximum is scaled apart only while that loses little, and -inf is kept out of differences.
template <Method wanted>
__device__ void wide_row(float *y, const float *x, int width) {
  __shared__ float maxima[1024], sums[1024];
  x += blockIdx.x * width, y += blockIdx.x * width;
  auto method = [](float maximum) { return wanted == FOLDED && fabsf(maximum) > 500 ? ONLINE : wanted; };
  float maximum = -3.4028235e38f, sum = 0;
  auto merge = [&](float other, float its_sum) {
    float next = fmaxf(maximum, other);
    sum = sum * power(maximum, next, method(next)) + its_sum * power(other, next, method(next));
    maximum = next;
  };
  for (int i = threadIdx.x; i < width; i += blockDim.x) merge(x[i], 1);
  for (int half = blockDim.x / 2;; half /= 2) {
    maxima[threadIdx.x] = maximum, sums[threadIdx.x] = sum;
    __syncthreads();
    if (!half) break;
    if (threadIdx.x < half) merge(maxima[threadIdx.x + half], sums[threadIdx.x + half]);
    __syncthreads();
  }
  maximum = maxima[0], sum = sums[0];
  for (int i = threadIdx.x; i < width; i += blockDim.x)
    y[i] = wanted == LOGARITHM ? (sum ? __expf(x[i] - maximum - __logf(sum)) : NAN)
           : wanted == IN_PLACE ? __expf(x[i] - maximum)
                                : __fdividef(power(x[i], maximum, method(maximum)), sum);
  if (wanted == IN_PLACE)
    for (int i = threadIdx.x; i < width; i += blockDim.x) ((volatile float *)y)[i] *= 1 / sum;
}
__global__ void wide_online(float *y, const float *x, int width) { wide_row<ONLINE>(y, x, width); }
__global__ void wide_folded(float *y, const float *x, int width) { wide_row<FOLDED>(y, x, width); }
__global__ void wide_logarithm(float *y, const float *x, int width) { wide_row<LOGARITHM>(y, x, width); }
__global__ void wide_in_place(float *y, const float *x, int width) { wide_row<IN_PLACE>(y, x, width); }
