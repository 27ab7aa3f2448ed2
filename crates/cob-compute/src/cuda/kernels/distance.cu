// The distance from points to boxes. An output row has `own` columns for the box's own candidates,
// followed by `shared` columns for the first rows of `points`.

// Returns one coordinate's term of the distance. With the addition, it takes four instructions.
INLINE float distance_term(float point, float centre, float offset, float alpha) {
    float delta = fabsf(point - centre);
    return fmaf(fminf(delta, offset), alpha - 1.0f, delta);
}

// One warp per pair of a box and one of its own candidates.
KERNEL own_distances(In centres, In offsets, In points, Indices candidates, size_t own,
                     size_t shared, size_t dim, float alpha, Out out) {
    size_t box = blockIdx.x * dim;
    for (unsigned col = blockIdx.y * WARPS + threadIdx.x / WARP; col < own; col += gridDim.y * WARPS) {
        size_t point = candidates[blockIdx.x * own + col] * dim;
        float sum = 0.0f;
#pragma unroll 4
        for (unsigned k = threadIdx.x % WARP; k < dim; k += WARP) {
            sum += distance_term(points[point + k], centres[box + k], offsets[box + k], alpha);
        }
        sum = warp_sum(sum);
        if (threadIdx.x % WARP == 0) out[blockIdx.x * (own + shared) + col] = sum;
    }
}

// The threads of a block form a square of this side.
constexpr unsigned SIDE = 16;
static_assert(SIDE * SIDE == THREADS, "a block is a square");

// Four coordinates, read from shared memory by one instruction.
struct alignas(16) Quad {
    float values[4];
};

// WARP coordinates of ROWS rows in shared memory. The extra quad of padding avoids bank conflicts
// between adjacent rows.
template <unsigned ROWS>
using SharedTile = Quad[ROWS][WARP / 4 + 1];

// A thread's registers for prefetching a shared tile from global memory. Elements outside the
// matrix are zero, and add nothing to a distance.
template <unsigned ROWS>
struct Prefetch {
    float values[ROWS / WARPS];

    INLINE void load(In matrix, unsigned first_row, unsigned rows, unsigned first_k, unsigned dim) {
        unsigned row = first_row + threadIdx.x / WARP, k = first_k + threadIdx.x % WARP;
        size_t index = (size_t)row * dim + k;
#pragma unroll
        for (unsigned i = 0; i < ROWS / WARPS; i++, row += WARPS, index += (size_t)WARPS * dim) {
            values[i] = row < rows && k < dim ? matrix[index] : 0.0f;
        }
    }

    INLINE void store(SharedTile<ROWS>& tile) const {
        unsigned k = threadIdx.x % WARP;
#pragma unroll
        for (unsigned i = 0; i < ROWS / WARPS; i++) {
            tile[i * WARPS + threadIdx.x / WARP][k / 4].values[k % 4] = values[i];
        }
    }
};

// A block computes a tile of SIDE * N boxes by SIDE * N points, and each thread computes N by N
// pairs in registers. The next coordinates are prefetched while the current ones are summed. The
// summation order is independent of the tile, so equal points have exactly equal distances.
template <unsigned N>
INLINE void tile_distances(In centres, In offsets, In points, unsigned boxes, size_t own,
                           unsigned shared, unsigned dim, float alpha, Out out) {
    constexpr unsigned TILE = SIDE * N;
    __shared__ SharedTile<TILE> centre_tile, offset_tile, point_tile;
    // Consecutive blocks use the same points, so each point is read from global memory once.
    unsigned box_tiles = (boxes + TILE - 1) / TILE;
    unsigned first_box = blockIdx.x % box_tiles * TILE, first_point = blockIdx.x / box_tiles * TILE;
    unsigned x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;

    Prefetch<TILE> next_centres, next_offsets, next_points;
    auto load = [&](unsigned k) {
        next_centres.load(centres, first_box, boxes, k, dim);
        next_offsets.load(offsets, first_box, boxes, k, dim);
        next_points.load(points, first_point, shared, k, dim);
    };
    float sums[N][N] = {};
    load(0);
    for (unsigned k = 0; k < dim; k += WARP) {
        next_centres.store(centre_tile);
        next_offsets.store(offset_tile);
        next_points.store(point_tile);
        __syncthreads();
        load(k + WARP);
#pragma unroll 1
        for (unsigned quad = 0; quad < WARP / 4; quad++) {
            Quad point[N];
#pragma unroll
            for (unsigned p = 0; p < N; p++) point[p] = point_tile[p * SIDE + x][quad];
#pragma unroll
            for (unsigned b = 0; b < N; b++) {
                Quad centre = centre_tile[b * SIDE + y][quad];
                Quad offset = offset_tile[b * SIDE + y][quad];
#pragma unroll
                for (unsigned i = 0; i < 4 * N; i++) {
                    unsigned p = i % N, index = i / N;
                    sums[b][p] += distance_term(point[p].values[index], centre.values[index],
                                                offset.values[index], alpha);
                }
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (unsigned i = 0; i < N * N; i++) {
        unsigned box = first_box + i / N * SIDE + y, point = first_point + i % N * SIDE + x;
        if (box < boxes && point < shared) {
            out[box * (own + shared) + own + point] = sums[i / N][i % N];
        }
    }
}

KERNEL small_tile_distances(In centres, In offsets, In points, size_t boxes, size_t own,
                            size_t shared, size_t dim, float alpha, Out out) {
    tile_distances<SMALL_TILE / SIDE>(centres, offsets, points, boxes, own, shared, dim, alpha, out);
}

KERNEL large_tile_distances(In centres, In offsets, In points, size_t boxes, size_t own,
                            size_t shared, size_t dim, float alpha, Out out) {
    tile_distances<LARGE_TILE / SIDE>(centres, offsets, points, boxes, own, shared, dim, alpha, out);
}
