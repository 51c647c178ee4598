#include "common.cuh"

enum Bug {
  NONE,
  MAXIMUM_SKIPS_LAST,
  MAXIMUM_SKIPS_FIRST,
  MAXIMUM_SKIPS_LANE_31,
  MAXIMUM_SKIPS_LANE_5,
  MAXIMUM_SKIPS_COLUMN_32,
  MAXIMUM_SKIPS_LAST_WARP,
  MAXIMUM_SKIPS_END_OF_WHOLE_WARPS,
  MAXIMUM_SKIPS_START_OF_PARTIAL_WARP,
  MAXIMUM_SKIPS_END_OF_VECTORS,
  MAXIMUM_FROM_ZERO,
  MAXIMUM_FROM_OUTPUT,
  NO_MAXIMUM,
  SUM_SKIPS_LAST,
  SUM_SKIPS_A_MIDDLE_COLUMN,
  SUM_SKIPS_VECTOR_TAIL,
  SUM_REPEATS_FIRST,
  SUM_IS_HIGH,
  SUM_HAS_AN_EPSILON,
  SUM_LACKS_A_BARRIER,
  EXPONENTIAL_IN_BFLOAT16,
  SHORT_LOG2_E,
  STORE_SKIPS_LAST,
  ADDS_ZERO_TIMES_OUTPUT,
  KEEPS_A_PLAUSIBLE_OUTPUT,
};
constexpr Bug bug = BUG;

__device__ bool in_maximum(int i, int width) {
  return !(bug == MAXIMUM_SKIPS_LAST && i == width - 1) && !(bug == MAXIMUM_SKIPS_FIRST && i == 0) &&
         !(bug == MAXIMUM_SKIPS_LANE_31 && i % 32 == 31) &&
         !(bug == MAXIMUM_SKIPS_LANE_5 && i % 32 == 5) &&
         !(bug == MAXIMUM_SKIPS_COLUMN_32 && i == 32) &&
         !(bug == MAXIMUM_SKIPS_END_OF_WHOLE_WARPS && i == width / 32 * 32 - 1) &&
         !(bug == MAXIMUM_SKIPS_START_OF_PARTIAL_WARP && i == width / 32 * 32) &&
         !(bug == MAXIMUM_SKIPS_END_OF_VECTORS && i == width / 4 * 4 - 1);
}

__device__ int times_in_sum(int i, int width) {
  if (bug == SUM_SKIPS_LAST) return i < width - 1;
  if (bug == SUM_SKIPS_A_MIDDLE_COLUMN) return width < 9 || i != width / 3 + 2;
  if (bug == SUM_SKIPS_VECTOR_TAIL) return i < width / 4 * 4;
  return 1 + (bug == SUM_REPEATS_FIRST && i == 0);
}

__device__ float exponential(float x) {
  if (bug == SHORT_LOG2_E) return exp2f(x * 1.4427f);
  return bug == EXPONENTIAL_IN_BFLOAT16 ? as_bfloat16(expf(x)) : expf(x);
}

__global__ void softmax(const float *scores, float *output, int width) {
  scores += blockIdx.x * width, output += blockIdx.x * width;
  float maximum = bug == MAXIMUM_FROM_ZERO ? 0 : bug == MAXIMUM_FROM_OUTPUT ? output[0] : -INFINITY;
  EACH_OF_ROW(i, width) if (in_maximum(i, width)) maximum = fmaxf(maximum, scores[i]);
  int warps = blockDim.x / 32 - (bug == MAXIMUM_SKIPS_LAST_WARP);
  maximum = block_reduce(maximum, warps, true, [](float a, float b) { return fmaxf(a, b); });
  if (bug == NO_MAXIMUM) maximum = 0;

  float sum = 0;
  EACH_OF_ROW(i, width)
    for (int time = 0; time < times_in_sum(i, width); time++) sum += exponential(scores[i] - maximum);
  sum = block_sum(sum, bug != SUM_LACKS_A_BARRIER);
  sum = bug == SUM_IS_HIGH ? 1.0001f * sum : bug == SUM_HAS_AN_EPSILON ? sum + 1e-6f : sum;

  EACH_OF_ROW(i, width - (bug == STORE_SKIPS_LAST)) {
    if (bug == KEEPS_A_PLAUSIBLE_OUTPUT && output[i] > 0 && output[i] <= 1) continue;
    float share = exponential(scores[i] - maximum) / sum;
    output[i] = bug == ADDS_ZERO_TIMES_OUTPUT ? 0 * output[i] + share : share;
  }
}
