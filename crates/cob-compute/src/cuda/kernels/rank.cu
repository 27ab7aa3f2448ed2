// Ranking kernels. A column is excluded by setting it to NaN, which fails every comparison.

KERNEL nan_to_infinity(Out distances, size_t cols) {
    FOR_COLUMNS(col, cols) {
        size_t index = blockIdx.x * cols + col;
        if (is_nan(distances[index])) distances[index] = infinity();
    }
}

// One block per row.
KERNEL exclude_columns(Out distances, size_t cols, Indices starts, Indices columns) {
    FOR_BLOCK_STRIDE(i, starts[blockIdx.x], starts[blockIdx.x + 1]) {
        distances[blockIdx.x * cols + columns[i]] = __uint_as_float(0x7fc00000u);
    }
}

// One block per row. Writes the distance and the row of each listed column.
KERNEL gather_targets(In distances, size_t cols, Indices starts, Indices columns, Out targets,
                      unsigned* rows) {
    FOR_BLOCK_STRIDE(i, starts[blockIdx.x], starts[blockIdx.x + 1]) {
        targets[i] = distances[blockIdx.x * cols + columns[i]];
        rows[i] = blockIdx.x;
    }
}

// One block per element of `targets`, which it replaces with its rank in its row.
KERNEL rank_gathered_targets(In distances, size_t cols, Indices rows, float* targets) {
    float target = targets[blockIdx.x];
    size_t first = rows[blockIdx.x] * cols;
    // `half_ranks` counts 2 for each nearer column and 1 for each tie.
    unsigned half_ranks = 0;
#pragma unroll 8
    FOR_BLOCK_STRIDE(index, first, first + cols) {
        half_ranks += (distances[index] < target) + (distances[index] <= target);
    }
    half_ranks = block_sum(half_ranks);
    if (threadIdx.x == 0) targets[blockIdx.x] = 1.0f + half_ranks / 2.0f;
}

typedef unsigned long long Key;

// Returns a key that orders elements by distance and then by column.
INLINE Key make_key(float distance, unsigned col) {
    unsigned bits = __float_as_uint(distance);
    return (Key)(bits >> 31 ? ~bits : bits | 0x80000000u) << 32 | col;
}

// One block per row. Writes the column and the distance's bits of the `k` nearest elements,
// unordered, and fills unused entries with ~0u. Radix selection finds the largest key to keep, one
// byte per pass, so the work is independent of `k`.
KERNEL find_nearest(In distances, size_t cols, size_t k, unsigned* out) {
    static_assert(THREADS == 256, "a thread for each value of a byte");
    __shared__ unsigned counts[THREADS], chosen, next_remaining, output_count;
    distances += blockIdx.x * cols;
    out += blockIdx.x * k * 2;

    // All keys below `low` are kept, and `remaining` more from `low` to `high`.
    Key low = 0, high = ~(Key)0;
    unsigned remaining = k;
    for (int shift = 56; shift >= 0; shift -= 8) {
        __syncthreads();
        counts[threadIdx.x] = 0;
        if (threadIdx.x == 0) chosen = THREADS, output_count = 0;
        __syncthreads();
#pragma unroll 4
        FOR_BLOCK_STRIDE(col, 0, cols) {
            Key key = make_key(distances[col], col);
            if (!is_nan(distances[col]) && low <= key && key <= high) {
                atomicAdd(&counts[key >> shift & 255], 1u);
            }
        }
        __syncthreads();
        unsigned prefix_sum = 0;
        for (unsigned byte = 0; byte < threadIdx.x; byte++) prefix_sum += counts[byte];
        if (prefix_sum < remaining && remaining <= prefix_sum + counts[threadIdx.x]) {
            chosen = threadIdx.x;
            next_remaining = remaining - prefix_sum;
        }
        __syncthreads();
        // No byte is chosen if the row has fewer than `k` non-NaN elements.
        if (chosen == THREADS) break;
        low |= (Key)chosen << shift;
        high = low | (((Key)1 << shift) - 1);
        remaining = next_remaining;
        if (remaining == counts[chosen]) break;
    }

    FOR_BLOCK_STRIDE(col, 0, cols) {
        if (!is_nan(distances[col]) && make_key(distances[col], col) <= high) {
            size_t slot = atomicAdd(&output_count, 1u);
            out[2 * slot] = col;
            out[2 * slot + 1] = __float_as_uint(distances[col]);
        }
    }
    __syncthreads();
    FOR_BLOCK_STRIDE(i, 2 * (size_t)output_count, 2 * k) out[i] = ~0u;
}
