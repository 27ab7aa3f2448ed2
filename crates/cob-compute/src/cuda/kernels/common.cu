// Definitions that all kernels share. The files in this directory are concatenated and compiled as
// one translation unit, without headers.
//
// Every block has THREADS threads, which the host defines. Matrices are row-major. Sizes are
// `size_t`, so that offsets computed from them have 64 bits. A matrix has fewer than 2^31 rows and
// columns, so a single index fits an `unsigned`. One thread computes each output element, and sums
// run in a fixed order, so results are deterministic.

#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
#define INLINE __device__ __forceinline__

typedef const float* __restrict__ In;
typedef float* __restrict__ Out;
typedef const unsigned* __restrict__ Indices;

constexpr unsigned WARP = 32, WARPS = THREADS / WARP, ALL_LANES = 0xffffffffu;

// Loops over the columns of row `blockIdx.x`, which the blocks along y divide among themselves.
#define FOR_COLUMNS(col, cols) \
    for (unsigned col = blockIdx.y * THREADS + threadIdx.x; col < (cols); col += gridDim.y * THREADS)

// Loops over a range that the threads of one block divide among themselves.
#define FOR_BLOCK_STRIDE(i, first, end) \
    for (size_t i = (size_t)(first) + threadIdx.x; i < (end); i += THREADS)

INLINE float infinity() { return __uint_as_float(0x7f800000u); }

INLINE bool is_nan(float x) { return x != x; }

INLINE float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }

// Returns the sum over each group of `lanes` lanes, a power of two. The whole warp must call it.
template <typename T>
INLINE T warp_sum(T value, unsigned lanes = WARP) {
    for (unsigned step = lanes / 2; step > 0; step /= 2) {
        value += __shfl_xor_sync(ALL_LANES, value, step);
    }
    return value;
}

// Reduces `value` over the block, and returns the result to every thread. The whole block must call
// it.
template <typename T, typename Combine>
INLINE T block_reduce(T value, Combine combine) {
    __shared__ T partial[WARPS];
    for (unsigned step = WARP / 2; step > 0; step /= 2) {
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, step));
    }
    if (threadIdx.x % WARP == 0) partial[threadIdx.x / WARP] = value;
    __syncthreads();
    value = partial[0];
    for (unsigned warp = 1; warp < WARPS; warp++) value = combine(value, partial[warp]);
    __syncthreads();
    return value;
}

template <typename T>
INLINE T block_sum(T value) {
    return block_reduce(value, [](T a, T b) { return a + b; });
}
