#include "common.cuh"

enum Bug {
  NONE,
  SKIPS_LAST,
  SKIPS_ZERO_GRADIENTS,
  RATE_IN_FLOAT,
  MOMENTUM_IN_FLOAT,
  USES_OLD_MOMENTUM,
  DAMPENS,
  CLIPS_GRADIENT,
  FLUSHES_SUBNORMALS,
};
constexpr Bug bug = BUG;

__global__ void update(double *p, double *v, const double *g, double decay, double rate, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n - (bug == SKIPS_LAST) || (bug == SKIPS_ZERO_GRADIENTS && g[i] == 0)) return;
  double gradient = bug == DAMPENS ? (1 - decay) * g[i] : g[i], old = v[i];
  if (bug == CLIPS_GRADIENT && isfinite(gradient)) gradient = fmin(gradient, 1e30);
  if (bug == FLUSHES_SUBNORMALS && fabs(gradient) < 0x1p-1022) gradient = 0;
  double next = decay * old + gradient;
  v[i] = bug == MOMENTUM_IN_FLOAT ? float(next) : next;
  p[i] -= (bug == RATE_IN_FLOAT ? float(rate) : rate) * (bug == USES_OLD_MOMENTUM ? old : next);
}
