// HIP's description of the device, under the names that torch.cuda.get_device_properties gives the fields.
#include <hip/hip_runtime_api.h>
#include <stdio.h>

const char* properties_as_json(void) {
    static char text[1024];
    hipDeviceProp_t p;
    if (hipGetDeviceProperties(&p, 0) != hipSuccess) return "null";
    snprintf(text, sizeof text,
             "{\"gcnArchName\": \"%s\", \"major\": %d, \"minor\": %d, \"multi_processor_count\": %d, "
             "\"warp_size\": %d, \"regs_per_multiprocessor\": %d, \"max_threads_per_multi_processor\": %d, "
             "\"max_threads_per_block\": %d, \"shared_memory_per_block\": %zu, "
             "\"shared_memory_per_multiprocessor\": %zu, \"L2_cache_size\": %d}",
             p.gcnArchName, p.major, p.minor, p.multiProcessorCount, p.warpSize, p.regsPerMultiprocessor,
             p.maxThreadsPerMultiProcessor, p.maxThreadsPerBlock, p.sharedMemPerBlock,
             p.sharedMemPerMultiprocessor, p.l2CacheSize);
    return text;
}
