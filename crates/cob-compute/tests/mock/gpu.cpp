// A mock of the NVIDIA driver, NVRTC and cuBLAS, on which the real host code and the real kernels
// run. It is as strict as a GPU may be:
//
// - Queued work runs as late as possible, so a missing synchronisation reads stale data.
// - New memory is filled with NaN, surrounded by guard pages, and unmapped when freed.
// - A warp runs alone until the next barrier, in an order that changes with each block.
// - Parameters, grids, barriers and the calling thread's context are checked.
//
// COB_MOCK_FAULT injects a fault: no-gpu, old-driver, new-nvrtc or tf32.
#include <dlfcn.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "kernel.h"

#define CHECK(condition) \
    if (!(condition)) fprintf(stderr, "mock GPU, in %s: check failed: %s\n", current_call, #condition), abort()
#define API extern "C" int
#define IN_CONTEXT                \
    std::lock_guard guard(mutex); \
    current_call = __func__;             \
    CHECK(current_context == CONTEXT)

namespace {

constexpr size_t THREADS = 256, WARP = 32, MEMORY_BYTES = size_t(8) << 30, GUARD_BYTES = 1 << 16;
void *const CONTEXT = (void*)1, *const STREAM = (void*)2;
thread_local void* current_context;
std::mutex mutex;
const char* current_call = "";

bool has_fault(const char* name) {
    const char* fault = getenv("COB_MOCK_FAULT");
    return fault && !strcmp(fault, name);
}

// The stream.
std::deque<std::function<void()>> queue;
size_t completed_count;

void run_until(size_t position) {
    for (; completed_count < position; completed_count++, queue.pop_front()) queue.front()();
}

int enqueue(void* stream, std::function<void()> work) {
    CHECK(stream == STREAM);
    queue.push_back(std::move(work));
    if (queue.size() > 256) run_until(completed_count + 1);
    return 0;
}

// Memory: the size of each block that the host has not freed, by address.
std::map<char*, size_t> blocks;
size_t allocated;
char *pinned, *pinned_end;

size_t size_with_guards(size_t bytes) { return (bytes + GUARD_BYTES - 1) / GUARD_BYTES * GUARD_BYTES + 2 * GUARD_BYTES; }

bool on_device(const void* address, size_t bytes) {
    auto block = blocks.upper_bound((char*)address);
    if (block-- == blocks.begin()) return false;
    return (char*)address + bytes <= block->first + block->second;
}

// The threads of a block. A thread yields at a barrier, with its line number, or for one of these
// reasons.
constexpr int DONE = -1, EXCHANGE = -2;
ThreadState* machine;
std::function<void()> thread_body;
jmp_buf scheduler, fibers[THREADS];
int yield_reason;
uint32_t lane_values[WARP], exchanged[WARP];

void yield(int reason) {
    yield_reason = reason;
    if (!_setjmp(fibers[machine->thread.x])) _longjmp(scheduler, 1);
}

const uint32_t* exchange(uint32_t value) {
    lane_values[machine->thread.x % WARP] = value;
    yield(EXCHANGE);
    return exchanged;
}

int resume(unsigned thread) {
    machine->thread.x = thread;
    if (!_setjmp(scheduler)) _longjmp(fibers[thread], 1);
    return yield_reason;
}

void start_fiber(unsigned thread) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = malloc(1 << 16), .ss_flags = 0, .ss_size = 1 << 16};
    makecontext(&context, [] { for (;;) yield(DONE), thread_body(); }, 0);
    machine->thread.x = thread;
    if (!_setjmp(scheduler)) setcontext(&context);
}

// Runs a warp until it stops at a barrier or ends. `order` permutes the threads.
int run_warp(unsigned first, unsigned order) {
    for (;; memcpy(exchanged, lane_values, sizeof lane_values)) {
        int reason = resume(first ^ order);
        for (unsigned lane = 1; lane < WARP; lane++) CHECK(resume((first + lane) ^ order) == reason);
        if (reason != EXCHANGE) return reason;
    }
}

void run_block() {
    static unsigned order;
    order = (order + 101) % THREADS;
    for (int reason = 0; reason != DONE;) {
        reason = run_warp(0, order);
        for (unsigned first = WARP; first < THREADS; first += WARP) CHECK(run_warp(first, order) == reason);
    }
}

struct Function {
    std::string name;
    Kernel kernel;
};

struct Program {
    std::string source, library;
};

}  // namespace

API cuInit(unsigned) { return has_fault("no-gpu") ? 100 : 0; }
API cuDriverGetVersion(int* version) { return *version = has_fault("old-driver") ? 11040 : 13000, 0; }
API cuGetErrorString(int, const char** text) { return *text = "mock error", 0; }
API cuDeviceGetCount(int* count) { return *count = 1, 0; }
API cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
API cuDeviceGetName(char* name, int capacity, int) { return snprintf(name, capacity, "mock GPU"), 0; }
API cuDeviceTotalMem_v2(size_t* bytes, int) { return *bytes = MEMORY_BYTES, 0; }
// Attribute 75 is the major compute capability, and 115 the support for memory pools.
API cuDeviceGetAttribute(int* value, int attribute, int) { return *value = attribute == 75 ? 9 : attribute == 115, 0; }
API cuDevicePrimaryCtxRetain(void** context, int) { return *context = CONTEXT, 0; }
API cuCtxSetCurrent(void* context) { return current_context = context, 0; }
API cuDeviceGetDefaultMemPool(void**, int) { return 0; }
API cuMemPoolSetAttribute(void*, int, void*) { return 0; }
API cuStreamCreate(void** stream, unsigned) { IN_CONTEXT; return *stream = STREAM, 0; }
API cuStreamSynchronize(void*) { IN_CONTEXT; return run_until(completed_count + queue.size()), 0; }
API cuEventCreate(size_t** event, unsigned) { IN_CONTEXT; return *event = new size_t(0), 0; }
API cuEventRecord(size_t* event, void*) { IN_CONTEXT; return *event = completed_count + queue.size(), 0; }
API cuEventSynchronize(size_t* event) { IN_CONTEXT; return run_until(*event), 0; }

API cuMemHostAlloc(char** address, size_t bytes, unsigned) {
    IN_CONTEXT;
    *address = pinned = (char*)malloc(bytes);
    pinned_end = pinned + bytes;
    return 0;
}

API cuMemAllocAsync(char** address, size_t bytes, void* stream) {
    IN_CONTEXT;
    CHECK(bytes > 0);
    if (bytes > MEMORY_BYTES - allocated) return 2;
    size_t size = size_with_guards(bytes);
    char* map = (char*)mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(map != MAP_FAILED);
    char* block = *address = map + size - GUARD_BYTES - bytes;
    allocated += blocks[block] = bytes;
    return enqueue(stream, [=] {
        char* page = block - (uintptr_t)block % getpagesize();
        mprotect(page, block + bytes - page, PROT_READ | PROT_WRITE);
        memset(page, 0xff, block + bytes - page);
    });
}

API cuMemFreeAsync(char* block, void* stream) {
    IN_CONTEXT;
    CHECK(blocks.count(block));
    size_t bytes = blocks.extract(block).mapped();
    allocated -= bytes;
    return enqueue(stream, [=] { munmap(block + bytes + GUARD_BYTES - size_with_guards(bytes), size_with_guards(bytes)); });
}

API cuMemsetD8Async(char* to, unsigned char byte, size_t bytes, void* stream) {
    IN_CONTEXT;
    CHECK(on_device(to, bytes));
    return enqueue(stream, [=] { memset(to, byte, bytes); });
}

API cuMemcpyHtoDAsync_v2(char* to, const char* from, size_t bytes, void* stream) {
    IN_CONTEXT;
    CHECK(on_device(to, bytes) && pinned <= from && from + bytes <= pinned_end);
    return enqueue(stream, [=] { memcpy(to, from, bytes); });
}

API cuMemcpyDtoHAsync_v2(char* to, const char* from, size_t bytes, void* stream) {
    IN_CONTEXT;
    CHECK(on_device(from, bytes));
    return enqueue(stream, [=] { memcpy(to, from, bytes); });
}

API cuModuleLoadData(void** module, const char* library) {
    IN_CONTEXT;
    CHECK((*module = dlopen(library, RTLD_NOW)));
    machine = (ThreadState*)dlsym(*module, "machine");
    machine->wait_for_block = yield;
    machine->exchange = exchange;
    for (unsigned thread = 0; thread < THREADS; thread++) start_fiber(thread);
    return 0;
}

API cuModuleGetFunction(Function** function, void* module, const char* name) {
    IN_CONTEXT;
    auto describe = (Kernel(*)())dlsym(module, (std::string("describe_") + name).c_str());
    return describe ? *function = new Function{name, describe()}, 0 : 500;
}

// The host gives each parameter eight bytes, and ends the list with a null pointer.
API cuLaunchKernel(Function* function, unsigned x, unsigned y, unsigned z, unsigned threads_x,
                   unsigned threads_y, unsigned threads_z, unsigned, void* stream,
                   uint64_t** parameters, void**) {
    IN_CONTEXT;
    current_call = function->name.c_str();
    CHECK(0 < x && x <= INT32_MAX && 0 < y && y <= 65535 && z == 1);
    CHECK(threads_x == THREADS && threads_y == 1 && threads_z == 1);
    std::vector<uint64_t> slots;
    for (const char* type = function->kernel.types; *type; type++, parameters++) {
        CHECK(*parameters && *type != '?');
        uint64_t slot = slots.emplace_back(**parameters);
        CHECK(*type != 'p' || slot == 0 || on_device((void*)slot, 4));
        CHECK(*type != 's' || slot <= UINT32_MAX);
        CHECK(*type != 'f' || slot == 0 || (slot >> 23 > 0 && slot >> 32 == 0));
        CHECK(*type != 'b' || slot <= 1);
    }
    CHECK(!*parameters);
    return enqueue(stream, [=] {
        current_call = function->name.c_str();
        thread_body = [&] { function->kernel.call(slots.data()); };
        machine->grid = {x, y};
        for (size_t block = size_t(x) * y; block-- > 0; run_block()) {
            machine->block = {unsigned(block % x), unsigned(block / x)};
        }
    });
}

API nvrtcVersion(int* major, int* minor) { return *major = has_fault("new-nvrtc") ? 14 : 13, *minor = 0; }
API nvrtcCreateProgram(Program** program, const char* source) { return *program = new Program{source, ""}, 0; }
API nvrtcDestroyProgram(Program** program) { return delete *program, 0; }
API nvrtcGetProgramLogSize(Program*, size_t* size) { return *size = 1, 0; }
API nvrtcGetProgramLog(Program*, char* log) { return *log = 0; }
API nvrtcGetCUBINSize(Program* program, size_t* size) { return *size = program->library.size() + 1, 0; }
API nvrtcGetCUBIN(Program* program, char* image) { return strcpy(image, program->library.c_str()), 0; }

// Compiles the source to a shared library in this library's directory. The returned image is the
// new library's path.
API nvrtcCompileProgram(Program* program, int count, const char** options) {
    std::string command = "c++ -std=c++20 -O2 -w -shared -fPIC -DKERNELS -x c++";
    for (std::string option : std::vector(options, options + count)) {
        if (option.starts_with("-D")) command += " " + option;
    }
    std::string text, &source = program->source;
    getline(std::ifstream(std::filesystem::path(__FILE__).replace_filename("kernel.h")), text, '\0');
    text += source;
    for (size_t offset = 0; (offset = source.find("\nKERNEL ", offset)) != source.npos;) {
        offset += strlen("\nKERNEL ");
        text += "EXPORT(" + source.substr(offset, source.find('(', offset) - offset) + ")\n";
    }
    Dl_info self;
    dladdr((void*)has_fault, &self);
    std::string name = std::to_string(std::hash<std::string>()(command + text)) + ".so";
    program->library = std::filesystem::path(self.dli_fname).replace_filename(name);
    if (std::filesystem::exists(program->library)) return 0;
    std::string temporary_path = program->library + std::to_string(getpid());
    FILE* compiler = popen((command + " - -o '" + temporary_path + "'").c_str(), "w");
    fputs(text.c_str(), compiler);
    return pclose(compiler) == 0 ? rename(temporary_path.c_str(), program->library.c_str()) : 6;
}

API cublasCreate_v2(void*** handle) { IN_CONTEXT; return *handle = new void*(), 0; }
API cublasSetStream_v2(void** handle, void* stream) { return *handle = stream, 0; }

// C = alpha * op(A) * op(B) + beta * C, all column-major. With beta zero, C is not read.
API cublasSgemm_v2(void** handle, int transpose_a, int transpose_b, int m, int n, int k, const float* alpha,
                   const float* a, int lda, const float* b, int ldb, const float* beta, float* c, int ldc) {
    IN_CONTEXT;
    auto is_valid_matrix = [](const float* matrix, size_t rows, size_t cols, size_t ld) {
        return rows > 0 && cols > 0 && ld >= rows && on_device(matrix, 4 * (ld * (cols - 1) + rows));
    };
    CHECK(transpose_a ? is_valid_matrix(a, k, m, lda) : is_valid_matrix(a, m, k, lda));
    CHECK(transpose_b ? is_valid_matrix(b, n, k, ldb) : is_valid_matrix(b, k, n, ldb));
    CHECK(is_valid_matrix(c, m, n, ldc));
    return enqueue(*handle, [=, alpha = *alpha, beta = *beta] {
        bool tf32 = has_fault("tf32");
        for (size_t j = 0; j < size_t(n); j++) {
            for (size_t i = 0; i < size_t(m); i++) {
                float sum = 0, &out = c[j * ldc + i];
                for (size_t l = 0; l < size_t(k); l++) {
                    float x = a[transpose_a ? i * lda + l : l * lda + i];
                    if (tf32) x = std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x1000) & ~0x1fffu);
                    sum += x * b[transpose_b ? l * ldb + j : j * ldb + l];
                }
                out = alpha * sum + (beta == 0 ? 0 : beta * out);
            }
        }
    });
}
