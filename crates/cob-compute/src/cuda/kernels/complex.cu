// The kernels of complex embeddings and their loss. A row has `rank` real parts, followed by `rank`
// imaginary parts.

// `sign` multiplies the imaginary parts of `b`.
KERNEL complex_product(In a, Indices a_rows, In b, Indices b_rows, size_t rank, float sign,
                       Out out) {
    FOR_COLUMNS(col, rank) {
        size_t left = 2 * rank * a_rows[blockIdx.x] + col;
        size_t right = 2 * rank * b_rows[blockIdx.x] + col;
        size_t index = 2 * rank * blockIdx.x + col;
        float p = a[left], q = a[left + rank], r = b[right], s = b[right + rank] * sign;
        out[index] = p * r - q * s;
        out[index + rank] = q * r + p * s;
    }
}

KERNEL add_cubic_gradient(Out gradient, In values, In weights, size_t rank) {
    FOR_COLUMNS(col, rank) {
        size_t index = 2 * rank * blockIdx.x + col;
        float x = values[index], y = values[index + rank];
        float factor = weights[blockIdx.x] * sqrtf(x * x + y * y);
        gradient[index] += factor * x;
        gradient[index + rank] += factor * y;
    }
}

// One block per row, whose targets are group `blockIdx.x` of `targets`. The offset is first
// subtracted from the columns that take none, so that it can then be added to every column.
KERNEL softmax_loss(float* logits, In offsets, Indices starts, Indices targets,
                    Indices exempt_columns, In weights, size_t cols, Out losses) {
    float* row = logits + blockIdx.x * cols;
    unsigned first = starts[blockIdx.x], end = starts[blockIdx.x + 1];
    unsigned exempt = exempt_columns[blockIdx.x];
    float target_sum = 0.0f, exempt_matches = 0.0f;
    FOR_BLOCK_STRIDE(i, first, end) {
        target_sum += row[targets[i]];
        exempt_matches += targets[i] == exempt;
        row[targets[i]] -= offsets[targets[i]];
    }
    target_sum = block_sum(target_sum);
    if (block_sum(exempt_matches) == 0.0f && threadIdx.x == 0) row[exempt] -= offsets[exempt];
    __syncthreads();

    float max_logit = -infinity(), total = 0.0f;
    FOR_BLOCK_STRIDE(col, 0, cols) max_logit = fmaxf(max_logit, row[col] + offsets[col]);
    max_logit = block_reduce(max_logit, [](float a, float b) { return fmaxf(a, b); });
    FOR_BLOCK_STRIDE(col, 0, cols) total += row[col] = expf(row[col] + offsets[col] - max_logit);
    total = block_sum(total);
    float weight = weights[blockIdx.x], count = end - first;
    float scale = weight * count / total;
    FOR_BLOCK_STRIDE(col, 0, cols) row[col] *= scale;
    __syncthreads();
    FOR_BLOCK_STRIDE(i, first, end) row[targets[i]] -= weight;
    if (threadIdx.x == 0) {
        losses[blockIdx.x] = weight * (count * (max_logit + logf(total)) - target_sum);
    }
}
