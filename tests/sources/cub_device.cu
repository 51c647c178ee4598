// Has CUB instantiate the kernels of its device-wide primitives. The tests launch them as it would.
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

void instantiate(void* scratch, size_t bytes, int* in, int* out, unsigned* keys, int n) {
    cub::DeviceReduce::Sum(scratch, bytes, in, out, n);
    cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, n);
    cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, keys, n);
    cub::DeviceHistogram::HistogramEven(scratch, bytes, in, out, 65, 0, 640, n);
}
