// Kernels that project and intersect boxes. A row of `relations` concatenates a shift, a stretch
// and a growth.

KERNEL project_boxes(In centres, In offsets, In relations, Indices rows, float gain, size_t dim,
                     Out new_centres, Out new_offsets) {
    FOR_COLUMNS(col, dim) {
        size_t index = blockIdx.x * dim + col, relation = rows[blockIdx.x] * dim * 3 + col;
        float stretch = relations[relation + dim];
        new_centres[index] = centres[index] * (1.0f + gain * stretch) + relations[relation];
        new_offsets[index] = offsets[index] + fabsf(relations[relation + 2 * dim]);
    }
}

KERNEL project_boxes_backward(In centres, In relations, Indices rows, float gain, size_t dim,
                              Out d_centres, In d_offsets, Out d_relations) {
    FOR_COLUMNS(col, dim) {
        size_t index = blockIdx.x * dim + col, relation = rows[blockIdx.x] * dim * 3 + col;
        size_t d_relation = blockIdx.x * dim * 3 + col;
        float d_centre = d_centres[index], d_offset = d_offsets[index];
        d_relations[d_relation] = d_centre;
        d_relations[d_relation + dim] = d_centre * centres[index] * gain;
        float growth = relations[relation + 2 * dim];
        d_relations[d_relation + 2 * dim] = growth < 0.0f ? -d_offset : d_offset;
        d_centres[index] = d_centre * (1.0f + gain * relations[relation + dim]);
    }
}

// The statistics of one coordinate of a group of branches, whose elements run from `first` to `end`
// with stride `dim`.
struct GroupStatistics {
    size_t first, end;
    // A branch's weight is exp(logit - max_logit) / total.
    float max_logit, total;
    float centre, min_offset;
};

INLINE GroupStatistics reduce_group(In centres, In offsets, In logits, Indices groups, size_t dim,
                                    unsigned col) {
    size_t first = groups[blockIdx.x] * dim + col, end = groups[blockIdx.x + 1] * dim;
    float max_logit = -infinity(), min_offset = infinity(), total = 0.0f, sum = 0.0f;
    for (size_t index = first; index < end; index += dim) {
        max_logit = fmaxf(max_logit, logits[index]);
        min_offset = fminf(min_offset, offsets[index]);
    }
    for (size_t index = first; index < end; index += dim) {
        float weight = expf(logits[index] - max_logit);
        total += weight;
        sum += weight * centres[index];
    }
    return {first, end, max_logit, total, sum / total, min_offset};
}

KERNEL intersect_boxes(In centres, In offsets, In logits, In gates, Indices groups, size_t dim,
                       Out new_centres, Out new_offsets) {
    FOR_COLUMNS(col, dim) {
        GroupStatistics group = reduce_group(centres, offsets, logits, groups, dim, col);
        size_t box = blockIdx.x * dim + col;
        new_centres[box] = group.centre;
        new_offsets[box] = group.min_offset * sigmoid(gates[box]);
    }
}

KERNEL intersect_boxes_backward(In centres, In offsets, In logits, In gates, Indices groups,
                                size_t dim, In d_new_centres, In d_new_offsets, Out d_centres,
                                Out d_offsets, Out d_logits, Out d_gates) {
    FOR_COLUMNS(col, dim) {
        GroupStatistics group = reduce_group(centres, offsets, logits, groups, dim, col);
        size_t box = blockIdx.x * dim + col;
        float activation = sigmoid(gates[box]), d_min = d_new_offsets[box] * activation;
        d_gates[box] = d_min * (1.0f - activation) * group.min_offset;
        for (size_t index = group.first; index < group.end; index += dim) {
            float d_centre = d_new_centres[box] * expf(logits[index] - group.max_logit) / group.total;
            d_centres[index] = d_centre;
            d_logits[index] = d_centre * (centres[index] - group.centre);
            bool is_min = offsets[index] == group.min_offset;
            d_offsets[index] = is_min ? d_min : 0.0f;
            if (is_min) d_min = 0.0f;
        }
    }
}
