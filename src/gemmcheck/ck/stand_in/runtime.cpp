// A HIP runtime without a device. CK's real host code runs against it, and it passes each launch and
// memset to the callbacks that host.py installs.
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

namespace {

std::map<const void*, std::string> kernel_names;

struct {
    dim3 grid, block;
    size_t lds_bytes;
} pending;

[[noreturn]] void unsupported(const char* name) {
    std::fprintf(stderr, "gemmcheck's stand-in HIP runtime does not provide %s\n", name);
    std::abort();
}

}  // namespace

extern "C" {

char gemmcheck_architecture[32];
int gemmcheck_compute_units;
void (*gemmcheck_on_launch)(const char* kernel, dim3* grid, dim3* block, size_t lds_bytes, void** arguments);
void (*gemmcheck_on_memset)(void* address, int value, size_t bytes);

void* __hipRegisterFatBinary(void* binary) { return binary; }

void __hipUnregisterFatBinary(void*) {}

void __hipRegisterFunction(void*, const void* stub, char*, const char* name, ...) { kernel_names[stub] = name; }

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds_bytes, hipStream_t) {
    pending = {grid, block, lds_bytes};
    return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* lds_bytes, hipStream_t* stream) {
    *grid = pending.grid;
    *block = pending.block;
    *lds_bytes = pending.lds_bytes;
    *stream = nullptr;
    return hipSuccess;
}

hipError_t hipLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, size_t lds_bytes, hipStream_t) {
    gemmcheck_on_launch(kernel_names.at(stub).c_str(), &grid, &block, lds_bytes, arguments);
    return hipSuccess;
}

hipError_t hipMemsetAsync(void* address, int value, size_t bytes, hipStream_t) {
    gemmcheck_on_memset(address, value, bytes);
    return hipSuccess;
}

hipError_t hipGetDevice(int* device) {
    *device = 0;
    return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
    *properties = {};
    std::strcpy(properties->gcnArchName, gemmcheck_architecture);
    properties->multiProcessorCount = gemmcheck_compute_units;
    properties->warpSize = 64;
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int) {
    if (attribute != hipDeviceAttributeWarpSize) unsupported("this attribute of hipDeviceGetAttribute");
    *value = 64;
    return hipSuccess;
}

hipError_t hipGetLastError() { return hipSuccess; }

hipError_t hipPeekAtLastError() { return hipSuccess; }

const char* hipGetErrorString(hipError_t) { return "no error"; }

// CK refers to these in its timing code, which Inductor never enters.
#define UNSUPPORTED(name)                     \
    void unsupported_##name() __asm__(#name); \
    void unsupported_##name() { unsupported(#name); }

UNSUPPORTED(hipDeviceSynchronize)
UNSUPPORTED(hipEventCreate)
UNSUPPORTED(hipEventDestroy)
UNSUPPORTED(hipEventElapsedTime)
UNSUPPORTED(hipEventRecord)
UNSUPPORTED(hipEventSynchronize)
UNSUPPORTED(hipFree)
UNSUPPORTED(hipMalloc)
UNSUPPORTED(hipMemcpy)
UNSUPPORTED(hipStreamSynchronize)
}
