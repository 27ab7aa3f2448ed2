// Kernels that gather, scatter and reduce whole rows, and the bias and activation kernels.

KERNEL gather_rows(In table, Indices rows, size_t cols, Out out) {
    FOR_COLUMNS(col, cols) out[blockIdx.x * cols + col] = table[rows[blockIdx.x] * cols + col];
}

KERNEL scatter_rows(Out table, Indices rows, In values, size_t cols) {
    FOR_COLUMNS(col, cols) table[rows[blockIdx.x] * cols + col] = values[blockIdx.x * cols + col];
}

// Adds to row `rows[i]` of `table` the rows of `values` that group `i` of `sources` lists.
KERNEL scatter_add(Out table, Indices rows, Indices starts, Indices sources, In values,
                   size_t cols) {
    FOR_COLUMNS(col, cols) {
        size_t index = rows[blockIdx.x] * cols + col;
        float sum = table[index];
#pragma unroll 4
        for (unsigned i = starts[blockIdx.x]; i < starts[blockIdx.x + 1]; i++) {
            sum += values[sources[i] * cols + col];
        }
        table[index] = sum;
    }
}

KERNEL group_mean(In values, Indices groups, size_t cols, Out out) {
    unsigned first = groups[blockIdx.x], end = groups[blockIdx.x + 1];
    FOR_COLUMNS(col, cols) {
        float mean = 0.0f, scale = 1.0f / (end - first);
        for (unsigned row = first; row < end; row++) mean += values[row * cols + col] * scale;
        out[blockIdx.x * cols + col] = mean;
    }
}

KERNEL group_mean_backward(In d_means, Indices groups, size_t cols, Out out) {
    unsigned first = groups[blockIdx.x], end = groups[blockIdx.x + 1];
    FOR_COLUMNS(col, cols) {
        float gradient = d_means[blockIdx.x * cols + col] / (end - first);
        for (unsigned row = first; row < end; row++) out[row * cols + col] = gradient;
    }
}

KERNEL group_min(In values, Indices groups, size_t cols, Out out) {
    unsigned first = groups[blockIdx.x], end = groups[blockIdx.x + 1];
    FOR_COLUMNS(col, cols) {
        float minimum = infinity();
        for (unsigned row = first; row < end; row++) {
            minimum = fminf(minimum, values[row * cols + col]);
        }
        out[blockIdx.x * cols + col] = minimum;
    }
}

KERNEL apply_activation(Out values, In bias, size_t cols, bool relu) {
    FOR_COLUMNS(col, cols) {
        float value = values[blockIdx.x * cols + col] + bias[col];
        values[blockIdx.x * cols + col] = relu && value < 0.0f ? 0.0f : value;
    }
}

// A block processes WARPS columns, and WARP threads divide the rows of each. `relu_output` may be
// null.
KERNEL apply_activation_backward(Out gradient, In relu_output, size_t rows, size_t cols,
                                 Out d_bias) {
    __shared__ float sums[THREADS];
    unsigned col = blockIdx.x * WARPS + threadIdx.x % WARPS;
    float sum = 0.0f;
    if (col < cols) {
#pragma unroll 4
        for (unsigned row = threadIdx.x / WARPS; row < rows; row += WARP) {
            size_t index = row * cols + col;
            float d = gradient[index];
            if (relu_output && !(relu_output[index] > 0.0f)) gradient[index] = d = 0.0f;
            sum += d;
        }
    }
    sums[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x < WARPS && col < cols) {
        for (unsigned i = 1; i < WARP; i++) sum += sums[i * WARPS + threadIdx.x];
        d_bias[col] += sum;
    }
}
