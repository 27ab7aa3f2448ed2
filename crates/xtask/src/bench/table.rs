//! The Markdown table of benchmark results.

use std::fmt;

/// The table header for the columns of a [`TableLine`].
pub const HEADER: &str = "\
| Work | cob | Peer | Peer's figure | Ratio | cob's peak memory | Peer's peak memory |
|---|--:|---|--:|--:|--:|--:|";

/// A measured value with its unit.
#[derive(Clone, Copy)]
pub enum Measurement {
    Seconds(f64),
    Bytes(u64),
    /// Mean reciprocal rank, from 0 to 1.
    Mrr(f64),
}

/// The result of cob or of a peer.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub measurement: Measurement,
    /// Peak resident memory in bytes, excluding GPU memory.
    pub memory: Option<u64>,
}

/// One line of the table: a workload, cob's result, and optionally a peer's name and result.
pub struct TableLine {
    pub work: String,
    pub cob: Outcome,
    pub peer: Option<(String, Outcome)>,
}

impl TableLine {
    /// Creates a line that compares cob with the peer `name`.
    pub fn with_peer(work: &str, cob: Outcome, name: impl Into<String>, peer: Outcome) -> Self {
        Self { work: work.to_owned(), cob, peer: Some((name.into(), peer)) }
    }
}

impl Measurement {
    /// Returns this peer cost divided by the cost of `cob`, if both are times or both are sizes.
    fn ratio_to(self, cob: Self) -> Option<f64> {
        match (self, cob) {
            (Self::Seconds(peer), Self::Seconds(cob)) => Some(peer / cob),
            (Self::Bytes(peer), Self::Bytes(cob)) => Some(peer as f64 / cob as f64),
            _ => None,
        }
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Seconds(seconds) if seconds < 1.0 => {
                write!(f, "{} ms", format_three_digits(seconds * 1e3))
            }
            Self::Seconds(seconds) => write!(f, "{} s", format_three_digits(seconds)),
            Self::Bytes(bytes) => write!(f, "{:.0} MB", bytes as f64 / 1e6),
            Self::Mrr(mrr) => write!(f, "{:.1} MRR", mrr * 100.0),
        }
    }
}

impl fmt::Display for TableLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, peer) =
            self.peer.as_ref().map(|(name, outcome)| (name.clone(), *outcome)).unzip();
        let ratio = peer.and_then(|peer| peer.measurement.ratio_to(self.cob.measurement));
        let memory =
            |outcome: Outcome| outcome.memory.map(|bytes| Measurement::Bytes(bytes).to_string());
        let cells = [
            Some(self.work.clone()),
            Some(self.cob.measurement.to_string()),
            name,
            peer.map(|peer| peer.measurement.to_string()),
            ratio.map(|ratio| format!("{}x", format_three_digits(ratio))),
            memory(self.cob),
            peer.and_then(memory),
        ];
        write!(f, "| {} |", cells.map(Option::unwrap_or_default).join(" | "))
    }
}

fn format_three_digits(value: f64) -> String {
    let decimals = [1.0, 10.0, 100.0].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratio_is_peer_cost_divided_by_cob_cost() {
        let cob = Outcome { measurement: Measurement::Seconds(0.0125), memory: Some(80_000_000) };
        let peer = Outcome { measurement: Measurement::Seconds(1.5), memory: None };
        assert_eq!(
            TableLine::with_peer("Work", cob, "Peer", peer).to_string(),
            "| Work | 12.5 ms | Peer | 1.50 s | 120x | 80 MB |  |"
        );
    }
}
