#include "common.cuh"

enum Bug {
  NONE,
  MAXIMUM_SKIPS_DIAGONAL,
  MAXIMUM_SEES_ONE_MORE,
  SUM_SKIPS_DIAGONAL,
  LEAVES_MASKED_UNWRITTEN,
};
constexpr Bug bug = BUG;

__global__ void softmax(const float *scores, float *output, int width) {
  scores += blockIdx.x * width, output += blockIdx.x * width;
  int seen = blockIdx.x % width + 1;
  int compared = seen - (bug == MAXIMUM_SKIPS_DIAGONAL && seen > 1) + (bug == MAXIMUM_SEES_ONE_MORE);
  float maximum = -INFINITY, sum = 0;
  EACH_OF_ROW(i, min(compared, width)) maximum = fmaxf(maximum, scores[i]);
  maximum = block_reduce(maximum, blockDim.x / 32, true, [](float a, float b) { return fmaxf(a, b); });
  EACH_OF_ROW(i, seen - (bug == SUM_SKIPS_DIAGONAL && seen > 1)) sum += expf(scores[i] - maximum);
  sum = block_sum(sum);
  EACH_OF_ROW(i, bug == LEAVES_MASKED_UNWRITTEN ? seen : width)
    output[i] = i < seen ? expf(scores[i] - maximum) / sum : 0;
}
