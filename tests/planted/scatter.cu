#include "common.cuh"

enum Bug {
  NONE,
  NOT_ATOMIC,
  OVERWRITES,
  SKIPS_LAST_ROW,
  SKIPS_LAST_COLUMN,
  SKIPS_ID_ZERO,
  CLAMPS_LAST_ID,
  SKIPS_A_REPEATED_ID,
  SKIPS_TINY_VALUES,
  SKIPS_NAN,
  SOURCE_IN_TF32,
};
constexpr Bug bug = BUG;

__global__ void scatter(const int *ids, const float *source, float *table, int width, int last_id) {
  int row = blockIdx.x, id = ids[row];
  if (bug == CLAMPS_LAST_ID) id = max(min(id, last_id - 1), 0);
  if (bug == SKIPS_LAST_ROW && row == gridDim.x - 1) return;
  if (bug == SKIPS_ID_ZERO && id == 0) return;
  if (bug == SKIPS_A_REPEATED_ID && row && ids[row - 1] == id) return;
  EACH_OF_ROW(i, width - (bug == SKIPS_LAST_COLUMN)) {
    float value = source[row * width + i], *target = table + id * width + i;
    if ((bug == SKIPS_TINY_VALUES && fabsf(value) < 1e-12f) || (bug == SKIPS_NAN && isnan(value))) continue;
    if (bug == NOT_ATOMIC) *target += value;
    else if (bug == OVERWRITES) atomicExch(target, value);
    else atomicAdd(target, bug == SOURCE_IN_TF32 ? as_tf32(value) : value);
  }
}
