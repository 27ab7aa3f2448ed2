//! Memoization of the remaining steps of a join.
//!
//! It applies once a variable is dead: no later step reads it, so bindings that differ only in that
//! variable lead to the same work.

use crate::store::Interner;
use crate::term::Value;

/// Results that took fewer nodes than this are cheaper to recompute than to store.
pub(super) const MIN_MEMOIZED_NODES: u64 = 32;
/// The memo is cleared when it exceeds this size.
const MAX_BYTES: usize = 32 << 20;

/// A position in a plan at which variables have become dead.
pub(super) struct Checkpoint {
    /// Unique within the plan.
    pub id: u32,
    /// The registers that later steps read. These alone decide whether there is a solution.
    pub read_registers: Vec<usize>,
    /// The read registers and those of the head, which determine the emitted tuples. It is `None`
    /// if their values cannot repeat.
    pub live_registers: Option<Vec<usize>>,
}

/// The results of the steps after each checkpoint, within one execution of a plan.
#[derive(Default)]
pub(super) struct Memo {
    /// Each key has a checkpoint id, whether there was a solution, and the register values that
    /// determined that.
    results: Interner,
    key: Vec<u32>,
}

impl Memo {
    /// Writes the key of a result to `self.key`. Returns false if such results are not stored.
    fn set_key(&mut self, checkpoint: &Checkpoint, is_solved: bool, registers: &[Value]) -> bool {
        let Some(key_registers) = (if is_solved {
            checkpoint.live_registers.as_ref()
        } else {
            Some(&checkpoint.read_registers)
        }) else {
            return false;
        };
        self.key.clear();
        self.key.push(2 * checkpoint.id + u32::from(is_solved));
        self.key.extend(key_registers.iter().map(|&register| registers[register]));
        true
    }

    /// Returns whether the later steps had a solution, if they have been run for these `registers`.
    pub fn get_result(&mut self, checkpoint: &Checkpoint, registers: &[Value]) -> Option<bool> {
        if self.results.len() == 0 {
            return None;
        }
        [false, true].into_iter().find(|&is_solved| {
            self.set_key(checkpoint, is_solved, registers)
                && self.results.find_id(&self.key).is_some()
        })
    }

    pub fn insert_result(&mut self, checkpoint: &Checkpoint, registers: &[Value], is_solved: bool) {
        if self.set_key(checkpoint, is_solved, registers) {
            if self.byte_count() > MAX_BYTES {
                self.results = Interner::default();
            }
            self.results.insert(&self.key);
        }
    }

    pub fn byte_count(&self) -> usize {
        self.results.byte_count()
    }
}
