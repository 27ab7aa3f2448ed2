// The kernels of the margin loss and the optimisers.

INLINE float softplus(float x) { return fmaxf(x, 0.0f) + log1pf(expf(-fabsf(x))); }

// Hashes `seed` and `index` to a uniform number in [0, 1), exactly as the CPU does.
INLINE float hash_to_uniform(unsigned seed, unsigned index) {
    unsigned hash = seed + index * 0x9e3779b9u;
    hash = (hash ^ (hash >> 16)) * 0x85ebca6bu;
    hash = (hash ^ (hash >> 13)) * 0xc2b2ae35u;
    return (hash >> 8) / 16777216.0f;
}

// One block per row, whose masked elements are group `blockIdx.x` of `masked`. `gradient`
// temporarily holds the logits, with minus infinity for masked elements.
KERNEL margin_loss(In distances, Indices starts, Indices masked, In weights, size_t cols,
                   float margin, float scale, float temperature, float threshold, size_t seed,
                   Out losses, float* gradient) {
    size_t first = blockIdx.x * cols, end = first + cols;
    FOR_BLOCK_STRIDE(index, first + 1, end) gradient[index] = margin - scale * distances[index];
    __syncthreads();
    FOR_BLOCK_STRIDE(i, starts[blockIdx.x], starts[blockIdx.x + 1]) gradient[masked[i]] = -infinity();
    __syncthreads();

    float max_logit = -infinity(), total = 0.0f, loss = 0.0f;
    FOR_BLOCK_STRIDE(index, first + 1, end) max_logit = fmaxf(max_logit, gradient[index]);
    max_logit = block_reduce(max_logit, [](float a, float b) { return fmaxf(a, b); });
    auto term = [&](float z) {
        return z == -infinity() ? 0.0f : expf(temperature * (z - max_logit));
    };
    FOR_BLOCK_STRIDE(index, first + 1, end) total += term(gradient[index]);
    // The largest term is 1, so the lower bound matters only when every negative is masked.
    float normalizer = 1.0f / fmaxf(block_sum(total), 1.0f);
    float gradient_scale = weights[blockIdx.x] * scale;
    FOR_BLOCK_STRIDE(index, first + 1, end) {
        float z = gradient[index], probability = term(z) * normalizer;
        float factor = probability * sigmoid(z);
        loss += probability * softplus(z);
        bool is_kept = factor > threshold * hash_to_uniform(seed, index);
        gradient[index] = is_kept ? -gradient_scale * fmaxf(factor, threshold) : 0.0f;
    }
    loss = block_sum(loss);
    if (threadIdx.x == 0) {
        float z = margin - scale * distances[first];
        losses[blockIdx.x] = weights[blockIdx.x] * (softplus(-z) + loss);
        gradient[first] = gradient_scale * sigmoid(-z);
    }
}

// `sources` maps each row to its row of `gradient`, or to ~0u if its gradient is zero.
KERNEL apply_adam(Out values, Out means, Out squares, Indices sources, In gradient, size_t cols,
                  float rate, float beta1, float beta2, float correction, float epsilon) {
    unsigned source = sources[blockIdx.x];
    FOR_COLUMNS(col, cols) {
        size_t index = blockIdx.x * cols + col;
        float g = source == ~0u ? 0.0f : gradient[source * cols + col];
        float mean = beta1 * means[index] + (1.0f - beta1) * g;
        float square = beta2 * squares[index] + (1.0f - beta2) * g * g;
        values[index] -= rate * mean / (sqrtf(square * correction) + epsilon);
        means[index] = mean;
        squares[index] = square;
    }
}

// Each part of `size` elements is processed by `lanes` threads, a power of two up to a warp. If a
// row repeats, its blocks race on values, but never access memory out of bounds.
KERNEL apply_rmsprop(Out values, Out squares, Indices rows, In decays, In gradient, size_t parts,
                     size_t size, size_t lanes, float rate, float weight, float correction,
                     float epsilon) {
    unsigned lane = threadIdx.x % (unsigned)lanes, parts_per_block = THREADS / (unsigned)lanes;
    for (unsigned first = blockIdx.y * parts_per_block; first < parts;
         first += gridDim.y * parts_per_block) {
        unsigned part = first + threadIdx.x / (unsigned)lanes;
        size_t source = (blockIdx.x * parts + part) * size, target = rows[blockIdx.x] * parts + part;
        // Every lane joins the reduction, and only the first updates the second moment.
        unsigned length = part < parts ? size : 0;
        float sum = 0.0f, step = 0.0f;
#pragma unroll 4
        for (unsigned k = lane; k < length; k += lanes) {
            sum += gradient[source + k] * gradient[source + k];
        }
        sum = warp_sum(sum, lanes);
        if (lane == 0 && part < parts) {
            float square = decays[blockIdx.x] * squares[target] + weight * (sum / length);
            squares[target] = square;
            step = rate / (sqrtf(square * correction) + epsilon);
        }
        step = warp_sum(step, lanes);
#pragma unroll 4
        for (unsigned k = lane; k < length; k += lanes) {
            values[target * size + k] -= step * gradient[source + k];
        }
    }
}
