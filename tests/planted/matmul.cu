#include "common.cuh"

enum Bug {
  NONE,
  SKIPS_LAST,
  SKIPS_A_MIDDLE_TERM,
  SKIPS_TILE_TAIL,
  REPEATS_FIRST,
  SKIPS_ZEROS,
  LEFT_IN_TF32,
  RIGHT_IN_TF32,
  FLUSHES_SUBNORMALS,
  PARTIAL_SUMS_IN_HALF,
  OUTPUT_IN_TF32,
  IS_HIGH,
  IGNORES_PADDING,
  ADDS_ZERO_TIMES_OUTPUT,
  KEEPS_A_LARGER_OUTPUT,
};
constexpr Bug bug = BUG;

// A block for each element of A times B transposed.
__global__ void matmul(const float *a, int a_stride, const float *b, float *c, int k) {
  a += blockIdx.x * (bug == IGNORES_PADDING ? k : a_stride), b += blockIdx.y * k;
  c += blockIdx.x * gridDim.y + blockIdx.y;
  float sum = bug == REPEATS_FIRST && threadIdx.x == 0 ? a[0] * b[0] : 0;
  EACH_OF_ROW(i, bug == SKIPS_TILE_TAIL ? k / 8 * 8 : k - (bug == SKIPS_LAST)) {
    float left = bug == LEFT_IN_TF32 ? as_tf32(a[i]) : a[i];
    float right = bug == RIGHT_IN_TF32 ? as_tf32(b[i]) : b[i];
    if (bug == FLUSHES_SUBNORMALS && fabsf(left) < 0x1p-126f) left = 0;
    if (bug == SKIPS_ZEROS && left == 0) continue;
    if (bug != SKIPS_A_MIDDLE_TERM || i != k / 3 + 2) sum += left * right;
  }
  sum = block_sum(bug == PARTIAL_SUMS_IN_HALF ? as_half(sum) : sum);
  if (threadIdx.x) return;
  if (bug == ADDS_ZERO_TIMES_OUTPUT) sum += 0 * *c;
  if (bug == KEEPS_A_LARGER_OUTPUT && *c > sum) sum = *c;
  *c = bug == OUTPUT_IN_TF32 ? as_tf32(sum) : bug == IS_HIGH ? 1.00001f * sum : sum;
}
