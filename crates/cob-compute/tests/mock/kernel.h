// Definitions that let a kernel compile as ordinary C++. `gpu.cpp` runs its threads as fibers.
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
// One block runs at a time.
#define __shared__ static

struct Dim {
    unsigned x, y;
};

// The indices of the running thread, and the callbacks that yield to the scheduler.
struct ThreadState {
    Dim thread, block, grid;
    void (*wait_for_block)(int line);
    // Returns the value of each lane once all have arrived.
    const uint32_t* (*exchange)(uint32_t value);
};

struct Kernel {
    // One type code per parameter: `p` (pointer), `s` (size), `f` (float) or `b` (bool).
    const char* types;
    void (*call)(const uint64_t* slots);
};

#ifdef KERNELS
extern "C" {
ThreadState machine;
}
#define threadIdx machine.thread
#define blockIdx machine.block
#define gridDim machine.grid
#define __syncthreads() machine.wait_for_block(__LINE__)

template <typename To, typename From>
To bits_as(From from) {
    static_assert(sizeof(To) <= sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

inline float __uint_as_float(unsigned bits) { return bits_as<float>(bits); }
inline unsigned __float_as_uint(float value) { return bits_as<unsigned>(value); }
inline unsigned __popc(unsigned bits) { return __builtin_popcount(bits); }
inline unsigned atomicAdd(unsigned* sum, unsigned increment) { return std::exchange(*sum, *sum + increment); }

template <typename T>
T __shfl_xor_sync(unsigned, T value, unsigned step) {
    const uint32_t* lanes = machine.exchange(bits_as<uint32_t>(value));
    return bits_as<T>(lanes[(threadIdx.x ^ step) % 32]);
}

inline unsigned __ballot_sync(unsigned, bool vote) {
    const uint32_t* lanes = machine.exchange(vote);
    unsigned votes = 0;
    for (unsigned lane = 0; lane < 32; lane++) votes |= lanes[lane] << lane;
    return votes;
}

template <typename T>
constexpr char type_code = std::is_pointer_v<T>        ? 'p'
                        : std::is_same_v<T, size_t> ? 's'
                        : std::is_same_v<T, float>  ? 'f'
                        : std::is_same_v<T, bool>   ? 'b'
                                                    : '?';

template <auto function, typename... P>
Kernel describe(void (*)(P...)) {
    static const char types[] = {type_code<P>..., 0};
    return {types, [](const uint64_t* slots) {
                [&]<size_t... I>(std::index_sequence<I...>) {
                    function(bits_as<P>(slots[I])...);
                }(std::index_sequence_for<P...>());
            }};
}

#define EXPORT(name) \
    extern "C" Kernel describe_##name() { return describe<name>(name); }
#endif
