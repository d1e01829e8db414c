// The GPU as ROCr's simulator hook sees it (interface 0.4, hsakmtmodeliface.h in ROCr's source).
// One thread drains the compute (AQL) and copy (SDMA) queues. Kernels go to dispatcher.py, in a process of
// its own, since HIP may wait for one while its caller holds Python's lock.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { MOST_QUEUES = 128, MOST_ALLOCATIONS = 65536, COMPUTE_QUEUE = 2 };

struct queue_info {
    uint64_t ring, write_index, read_index, *doorbell;
    uint32_t ring_bytes, type;
};

struct signal {  // amd_signal_t
    int64_t kind, value;
    uint64_t mailbox;
    uint32_t event, reserved;
    uint64_t started, ended;
};

static struct queue {
    struct queue_info info;
    volatile bool is_live;
} queues[MOST_QUEUES];
static struct { uint64_t address, size; } allocations[MOST_ALLOCATIONS];
static int allocation_count;
static char* aperture;  // where the GPU's address 0 lies in this process
static void (*set_event)(void*, unsigned);
static void* event_data;
static pthread_mutex_t draining = PTHREAD_MUTEX_INITIALIZER, listing = PTHREAD_MUTEX_INITIALIZER;

#define AT(type, address) ((volatile type*)(aperture + (address)))

static void fail(const char* what, uint32_t value) {
    fprintf(stderr, "the simulated GPU failed on %s (%#x)\n", what, value);
    _exit(70);
}

static uint64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

// ---- Kernels

static FILE *requests, *replies;

static void start_dispatcher(void) {
    int down[2], up[2];
    pid_t child;
    posix_spawn_file_actions_t actions;
    char* command[] = {getenv("HIP_MODEL_PYTHON"), "-m", "hip_model.dispatcher", NULL};
    if (pipe2(down, O_CLOEXEC) || pipe2(up, O_CLOEXEC)) fail("making pipes", 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, down[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, up[1], STDOUT_FILENO);
    if (posix_spawn(&child, command[0], &actions, NULL, command, environ)) fail("starting Python", 0);
    prctl(PR_SET_PTRACER, child);  // it reads and writes the GPU's memory, which is this process's
    close(down[0]);
    close(up[1]);
    requests = fdopen(down[1], "w");
    replies = fdopen(up[0], "r");
}

// ROCr lists the loaded code objects for debuggers, each with its address and a URI of its file.
static struct link_map* code_object_at(uint64_t address) {
    void* runtime = dlopen("libhsa-runtime64.so.1", RTLD_NOW | RTLD_NOLOAD);
    struct link_map* nearest = NULL;
    for (struct link_map* each = ((struct r_debug*)dlsym(runtime, "_amdgpu_r_debug"))->r_map; each; each = each->l_next)
        if (each->l_addr <= address && (!nearest || each->l_addr > nearest->l_addr)) nearest = each;
    return nearest;
}

static void dispatch(uint64_t packet) {
    char reply[8];
    struct link_map* code = code_object_at(*AT(uint64_t, packet + 32));
    if (!code) return;  // one of ROCr's built-in kernels, with which it uploads large code objects
    if (!requests) start_dispatcher();
    fprintf(requests, "%p %#lx %#lx %s", aperture, packet, code->l_addr, code->l_name);
    pthread_mutex_lock(&listing);
    for (int i = 0; i < allocation_count; i++) fprintf(requests, " %#lx+%#lx", allocations[i].address, allocations[i].size);
    pthread_mutex_unlock(&listing);
    fputc('\n', requests);
    fflush(requests);
    if (!fgets(reply, sizeof reply, replies)) fail("a kernel", 0);
}

// ---- Queues. Each function takes one packet, and says whether it could.

static int64_t value_of(uint64_t signal) { return signal ? AT(struct signal, signal)->value : 0; }

static bool meets_condition(uint64_t packet) {  // AMD's barrier-value packet
    uint64_t signal = *AT(uint64_t, packet + 8);
    int64_t wanted = *AT(int64_t, packet + 16), value = value_of(signal) & *AT(int64_t, packet + 24);
    bool outcomes[] = {value == wanted, value != wanted, value < wanted, value >= wanted};
    return !signal || outcomes[*AT(uint32_t, packet + 32) & 3];
}

static bool take_compute_packet(struct queue_info* queue) {
    enum { VENDOR = 0, INVALID = 1, KERNEL = 2, BARRIER = 3, BARRIER_VALUE_FORMAT = 2 };
    uint64_t index = *AT(uint64_t, queue->read_index), started = nanoseconds();
    uint64_t packet = queue->ring + index * 64 % queue->ring_bytes;
    if (index >= *AT(uint64_t, queue->write_index)) return false;
    switch (*AT(uint8_t, packet)) {
        case INVALID: return false;
        case KERNEL: dispatch(packet); break;
        case BARRIER:
            for (int i = 1; i <= 5; i++)
                if (value_of(AT(uint64_t, packet)[i])) return false;
            break;
        case VENDOR:  // the other format only flushes caches
            if (*AT(uint8_t, packet + 2) == BARRIER_VALUE_FORMAT && !meets_condition(packet)) return false;
            break;
        default: fail("a compute packet", *AT(uint32_t, packet));
    }
    uint64_t completion = *AT(uint64_t, packet + 56);
    *AT(uint32_t, packet) = INVALID;
    *AT(uint64_t, queue->read_index) = index + 1;
    if (completion) {
        volatile struct signal* signal = AT(struct signal, completion);
        struct signal before = *signal;  // it may be reused as soon as its value drops
        signal->started = started;
        signal->ended = nanoseconds();
        __atomic_fetch_sub(&signal->value, 1, __ATOMIC_SEQ_CST);
        if (before.mailbox) set_event(event_data, before.event);
    }
    return true;
}

static uint64_t pair(volatile uint32_t* words) { return words[0] | (uint64_t)words[1] << 32; }

static bool take_copy_packet(struct queue_info* queue) {
    enum { NOP = 0, COPY = 1, FENCE = 5, TRAP = 6, POLL = 8, ATOMIC = 10, TIMESTAMP = 13, FLUSH = 17 };
    static const int lengths[] = {[NOP] = 1, [COPY] = 7, [FENCE] = 4, [TRAP] = 2, [POLL] = 6, [ATOMIC] = 8, [TIMESTAMP] = 3, [FLUSH] = 5};
    uint64_t offset = *AT(uint64_t, queue->read_index);
    volatile uint32_t* words = AT(uint32_t, queue->ring + offset % queue->ring_bytes);
    if (offset >= *AT(uint64_t, queue->write_index)) return false;
    uint8_t opcode = words[0];
    switch (opcode) {
        case NOP: offset += 4 * (words[0] >> 16 & 0x3fff); break;
        case COPY:
            if (words[0] & 0xff00) fail("a copy that is not linear", words[0]);
            memcpy(aperture + pair(words + 5), aperture + pair(words + 3), (words[1] & 0x3fffffff) + 1);
            break;
        case FENCE: *AT(uint32_t, pair(words + 1)) = words[3]; break;
        case TRAP: set_event(event_data, words[1] & 0xfffffff); break;
        case POLL:
            if (words[0] >> 31 && (*AT(uint32_t, pair(words + 1)) & words[4]) != words[3]) return false;
            break;
        case ATOMIC: __atomic_fetch_add(AT(uint64_t, pair(words + 1)), pair(words + 3), __ATOMIC_SEQ_CST); break;
        case TIMESTAMP: *AT(uint64_t, pair(words + 1)) = nanoseconds(); break;
        case FLUSH: break;
        default: fail("a copy packet", words[0]);
    }
    *AT(uint64_t, queue->read_index) = offset + 4 * lengths[opcode];
    return true;
}

static void* drain(void* unused) {
    for (;;) {
        bool was_busy = false;
        pthread_mutex_lock(&draining);
        for (struct queue* each = queues; each < queues + MOST_QUEUES; each++)
            if (each->is_live) was_busy |= (each->info.type == COMPUTE_QUEUE ? take_compute_packet : take_copy_packet)(&each->info);
        pthread_mutex_unlock(&draining);
        usleep(was_busy ? 1 : 1000);
    }
}

// ---- What ROCr calls

static void* create(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, drain, NULL);
    return queues;
}

static void ignore(void) {}

static void set_aperture(void* model, void* base, uint64_t size) { aperture = base; }

static void note_allocation(void* model, void* base, uint64_t size, uint32_t flags) {
    pthread_mutex_lock(&listing);
    if (allocation_count == MOST_ALLOCATIONS) fail("too many allocations", allocation_count);
    allocations[allocation_count].address = (uint64_t)base;
    allocations[allocation_count++].size = size;
    pthread_mutex_unlock(&listing);
}

static void forget_allocation(void* model, void* base, uint64_t size) {
    pthread_mutex_lock(&listing);
    for (int i = 0; i < allocation_count; i++)
        if (allocations[i].address == (uint64_t)base) allocations[i] = allocations[--allocation_count];
    pthread_mutex_unlock(&listing);
}

static void* add_queue(void* model, struct queue_info* info) {
    struct queue* free = queues;
    while (free->is_live)
        if (++free == queues + MOST_QUEUES) fail("too many queues", MOST_QUEUES);
    free->info = *info;
    __atomic_store_n(&free->is_live, true, __ATOMIC_SEQ_CST);
    return free;
}

static void set_event_callback(void* model, void (*callback)(void*, unsigned), void* data) {
    set_event = callback;
    event_data = data;
}

static void remove_queue(void* model, struct queue* queue) {
    pthread_mutex_lock(&draining);
    queue->is_live = false;
    pthread_mutex_unlock(&draining);
}

void* get_hsakmt_model_functions(void) {
    static struct {
        uint32_t major, minor;
        void *create, *destroy, *set_global_aperture, *alloced_memory, *freed_memory, *set_notify_event;
        void *set_wait_event, *register_queue, *set_set_event, *destroy_queue;
    } table = {0, 4, create, ignore, set_aperture, note_allocation, forget_allocation, ignore,
               ignore, add_queue, set_event_callback, remove_queue};
    return &table;
}
