// The gradient of the distance. One kernel sums over each box's points and another over each
// point's boxes, so that no two threads add to the same element.

// The row of the other member of a (box, point) pair, and the gradient of the pair's distance.
struct alignas(8) Pair {
    unsigned row;
    float weight;
};

// On the `active` threads, calls `add` in order for each of the `count` pairs with a non-zero
// weight. The threads divide the calls to `fetch` among themselves. The whole block must call it.
template <typename Fetch, typename Add>
INLINE void for_each_pair(size_t count, bool active, Fetch fetch, Add add) {
    __shared__ Pair pairs[THREADS];
    __shared__ unsigned warp_counts[WARPS];
    unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    for (size_t first = 0; first < count; first += THREADS) {
        Pair pair = {0, 0.0f};
        if (first + threadIdx.x < count) pair = fetch(first + threadIdx.x);
        unsigned nonzero_mask = __ballot_sync(ALL_LANES, pair.weight != 0.0f);
        if (lane == 0) warp_counts[warp] = __popc(nonzero_mask);
        __syncthreads();
        unsigned slot = __popc(nonzero_mask & ((1u << lane) - 1)), nonzero_count = 0;
        for (unsigned other = 0; other < WARPS; other++) {
            if (other < warp) slot += warp_counts[other];
            nonzero_count += warp_counts[other];
        }
        if (pair.weight != 0.0f) pairs[slot] = pair;
        __syncthreads();
        if (active) {
#pragma unroll 4
            for (unsigned i = 0; i < nonzero_count; i++) add(pairs[i]);
        }
    }
}

// One coordinate's weighted gradient with respect to the point, and to the offset.
struct Gradient {
    float point, offset;
};

INLINE Gradient pair_gradient(float point, float centre, float offset, float alpha, float weight) {
    float difference = point - centre;
    float outside = fabsf(difference) > offset ? (1.0f - alpha) * weight : 0.0f;
    float magnitude = alpha * weight + outside;
    return {difference < 0.0f ? -magnitude : magnitude, -outside};
}

// One thread per coordinate of each box.
KERNEL box_gradient(In centres, In offsets, In points, Indices candidates, size_t own,
                    size_t shared, size_t dim, float alpha, In weights, Out d_centres,
                    Out d_offsets) {
    auto fetch = [&](size_t i) {
        unsigned point = i < own ? candidates[blockIdx.x * own + i] : (unsigned)(i - own);
        return Pair{point, weights[blockIdx.x * (own + shared) + i]};
    };
    for (unsigned first = blockIdx.y * THREADS; first < dim; first += gridDim.y * THREADS) {
        unsigned col = first + threadIdx.x;
        size_t index = blockIdx.x * dim + col;
        bool active = col < dim;
        float centre = active ? centres[index] : 0.0f, offset = active ? offsets[index] : 0.0f;
        float d_centre = 0.0f, d_offset = 0.0f;
        for_each_pair(own + shared, active, fetch, [&](Pair point) {
            float coordinate = points[point.row * dim + col];
            Gradient d = pair_gradient(coordinate, centre, offset, alpha, point.weight);
            d_centre -= d.point;
            d_offset += d.offset;
        });
        if (active) {
            d_centres[index] = d_centre;
            d_offsets[index] = d_offset;
        }
    }
}

// One thread per coordinate of each point. Group `p` of `indices` lists the occurrences of point
// `p` among the boxes' own candidates. `starts` is null if there are no such candidates.
KERNEL point_gradient(In centres, In offsets, In points, Indices starts, Indices indices,
                      size_t boxes, size_t own, size_t shared, size_t dim, float alpha, In weights,
                      Out d_points) {
    unsigned start = starts ? starts[blockIdx.x] : 0;
    unsigned own_count = starts ? starts[blockIdx.x + 1] - start : 0;
    auto fetch = [&](size_t i) {
        unsigned box = i - own_count, col = own + blockIdx.x;
        if (i < own_count) {
            box = indices[start + i] / (unsigned)own;
            col = indices[start + i] % (unsigned)own;
        }
        return Pair{box, weights[box * (own + shared) + col]};
    };
    size_t count = own_count + (blockIdx.x < shared ? boxes : 0);
    for (unsigned first = blockIdx.y * THREADS; first < dim; first += gridDim.y * THREADS) {
        unsigned col = first + threadIdx.x;
        bool active = col < dim;
        float point = active ? points[blockIdx.x * dim + col] : 0.0f, d_point = 0.0f;
        for_each_pair(count, active, fetch, [&](Pair box) {
            size_t index = box.row * dim + col;
            d_point += pair_gradient(point, centres[index], offsets[index], alpha, box.weight).point;
        });
        if (active) d_points[blockIdx.x * dim + col] = d_point;
    }
}
