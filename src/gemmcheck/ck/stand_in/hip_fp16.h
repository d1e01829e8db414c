// Triton's wheel has HIP's headers except this one. These are the names that CK takes from it.
#pragma once

#include <assert.h>

using __half = _Float16;

__device__ inline __half __hneg(__half x) { return -x; }
__device__ inline __half hceil(__half x) { return __builtin_elementwise_ceil(x); }
__device__ inline __half hexp(__half x) { return __builtin_elementwise_exp(x); }
__device__ inline __half hfloor(__half x) { return __builtin_elementwise_floor(x); }
__device__ inline __half hlog(__half x) { return __builtin_elementwise_log(x); }
__device__ inline __half hsin(__half x) { return __builtin_elementwise_sin(x); }
