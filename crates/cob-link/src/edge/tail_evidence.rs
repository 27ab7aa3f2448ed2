//! The graph evidence for one candidate tail.

/// The maximum and the sum of the confidences of the rules that apply.
#[derive(Clone, Copy, Default)]
pub(super) struct Confidences {
    pub max: f32,
    pub sum: f32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct TailEvidence {
    /// The highest confidence of a one-atom rule.
    pub direct_confidence: f32,
    /// The confidences of the two-atom rules.
    pub path_rules: Confidences,
    pub second_path_confidence: f32,
    pub max_pca_confidence: f32,
    /// The sum of those confidences, each multiplied by the harmonic number of the rule's path count.
    pub harmonic_confidence: f32,
    /// The sum over all paths of the reciprocal of the last hop's fan-out.
    pub inverse_fan_out_sum: f32,
    /// The weighted fraction of the entities similar to the head that have this tail.
    pub similar_head_votes: f32,
    /// The total similarity of the known tails to this tail.
    pub similar_tail_votes: f32,
    /// The rules with constants that predict this tail from an attribute of the head.
    pub head_attribute_rules: Confidences,
    /// The rules with constants that predict the head from an attribute of this tail.
    pub tail_attribute_rules: Confidences,
    /// The part of the sum of `head_attribute_rules` whose attribute is a known tail of the row.
    pub cooccurrence_confidence: f32,
    /// The id of the last rule that reached this tail, and its number of paths so far.
    last_rule_id: u32,
    path_count: f32,
    /// True if a confident rule implies the edge and it is not known.
    pub is_implied: bool,
}

impl Confidences {
    #[inline]
    pub fn add_rule(&mut self, confidence: f32) {
        self.max = self.max.max(confidence);
        self.sum += confidence;
    }
}

impl TailEvidence {
    /// Combines the evidence into one heuristic weight, which selects the candidates to rescore.
    #[inline]
    pub fn compute_weight(&self) -> f32 {
        let Self { head_attribute_rules: head, tail_attribute_rules: tail, .. } = self;
        let constant_rules = head.max + tail.max + 0.1 * (head.sum + tail.sum);
        let weight = 2.0 * self.direct_confidence
            + self.harmonic_confidence
            + self.similar_head_votes
            + self.similar_tail_votes
            + 0.5 * constant_rules;
        weight * weight.sqrt()
    }

    /// Adds a path of a two-atom rule. `ordinal` is its 1-based number among the rule's paths.
    #[inline]
    pub fn add_path(
        &mut self,
        confidence: f32,
        pca_confidence: f32,
        ordinal: f32,
        inverse_fan_out: f32,
    ) {
        let new_confidence = confidence * f32::from(ordinal == 1.0);
        self.second_path_confidence =
            self.second_path_confidence.max(self.path_rules.max.min(new_confidence));
        self.path_rules.add_rule(new_confidence);
        self.max_pca_confidence = self.max_pca_confidence.max(pca_confidence);
        self.harmonic_confidence += confidence / ordinal;
        self.inverse_fan_out_sum += inverse_fan_out;
    }

    /// Counts a path of the rule `rule_id`, and returns the rule's path count so far.
    #[inline]
    pub fn count_path(&mut self, rule_id: u32) -> f32 {
        self.path_count = 1.0 + self.path_count * f32::from(self.last_rule_id == rule_id);
        self.last_rule_id = rule_id;
        self.path_count
    }
}
