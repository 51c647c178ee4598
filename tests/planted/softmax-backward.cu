#include "common.cuh"

enum Bug {
  NONE,
  SUM_SKIPS_LAST,
  SUM_SKIPS_A_MIDDLE_COLUMN,
  SUM_IS_HIGH,
  PRODUCT_IN_TF32,
  ADDS_TO_OUTPUT,
};
constexpr Bug bug = BUG;

__global__ void backward(const float *y, const float *dy, float *dx, int width) {
  y += blockIdx.x * width, dy += blockIdx.x * width, dx += blockIdx.x * width;
  float sum = 0;
  EACH_OF_ROW(i, width - (bug == SUM_SKIPS_LAST))
    if (bug != SUM_SKIPS_A_MIDDLE_COLUMN || i != width / 3 + 2)
      sum += bug == PRODUCT_IN_TF32 ? as_tf32(y[i] * dy[i]) : y[i] * dy[i];
  sum = block_sum(sum) * (bug == SUM_IS_HIGH ? 1.0001f : 1);
  EACH_OF_ROW(i, width) dx[i] = y[i] * (dy[i] - sum) + (bug == ADDS_TO_OUTPUT ? fmaxf(dx[i], 0) : -0.0f);
}
