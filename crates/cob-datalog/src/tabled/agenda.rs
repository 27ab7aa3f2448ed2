//! The priority queue of tasks. Each task belongs to a table, and its priority is its own cost plus
//! the table's *context*: the cost of the work that would remain if the table had an answer.
//!
//! Priorities only order the work. A task is dropped only when its table needs no more answers, so
//! bad estimates cost time and never an answer.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

pub(super) const NONE: u32 = u32::MAX;
/// The penalty on the context of a table that has no known consumer.
const ORPHAN_PENALTY: f32 = 1000.0;
/// A context change is propagated to at most this many tasks.
const MAX_PROPAGATION_TASKS: usize = 64;
/// A smaller decrease of a context is not propagated.
const MIN_CONTEXT_DECREASE: f32 = 0.2;
/// A fair agenda is strictly best-first for this many pops.
const FAIRNESS_DELAY: usize = 100;
/// After the delay, one pop in this many returns the oldest task, so that a short proof is found
/// early even if a guide gives it a high cost.
const FAIRNESS_INTERVAL: usize = 4;

#[derive(Default)]
pub(super) struct Agenda {
    pub is_fair: bool,
    /// For each scope, a heap of priority bits and task ids, with the newest task first among
    /// equals. An entry is stale if the priority of its task has changed.
    heaps: Vec<BinaryHeap<(Reverse<u32>, u32)>>,
    /// For each scope, the tasks in the order in which they were queued, including some that were
    /// already popped.
    fifo_queues: Vec<VecDeque<u32>>,
    entry_count: usize,
    pop_count: usize,
    tasks: Vec<Task>,
    tables: Vec<Table>,
}

struct Task {
    table: u32,
    cost: f32,
    /// [`NONE`] unless it is queued.
    priority: u32,
    is_finished: bool,
    /// The table whose answers it consumes, if any.
    source: u32,
    /// The previous task of the same table, and the previous consumer of the same source.
    previous_task: u32,
    previous_consumer: u32,
}

struct Table {
    scope: u32,
    is_closed: bool,
    context: f32,
    /// The consumer that the context comes from.
    parent: u32,
    last_task: u32,
    last_consumer: u32,
}

impl Agenda {
    /// Adds a table. Its `scope` is the number of enclosing negations.
    pub fn add_table(&mut self, scope: usize, context: f32) -> u32 {
        self.heaps.resize_with(self.heaps.len().max(scope + 1), BinaryHeap::new);
        self.fifo_queues.resize_with(self.heaps.len(), VecDeque::new);

        let scope = scope as u32;
        self.tables.push(Table {
            scope,
            is_closed: false,
            context,
            parent: NONE,
            last_task: NONE,
            last_consumer: NONE,
        });
        self.tables.len() as u32 - 1
    }

    /// Adds a task, which is not yet queued.
    pub fn add_task(&mut self, table: u32, cost: f32) -> u32 {
        let task = self.tasks.len() as u32;
        let previous_task = std::mem::replace(&mut self.tables[table as usize].last_task, task);

        self.tasks.push(Task {
            table,
            cost,
            priority: NONE,
            is_finished: false,
            source: NONE,
            previous_task,
            previous_consumer: NONE,
        });
        task
    }

    /// Registers `task` as a consumer of the table `source`, which inherits the task's priority if
    /// that is lower.
    pub fn add_consumer(&mut self, task: u32, source: u32) {
        let previous_consumer =
            std::mem::replace(&mut self.tables[source as usize].last_consumer, task);
        self.tasks[task as usize].source = source;
        self.tasks[task as usize].previous_consumer = previous_consumer;
        self.lower_context(task, source);
    }

    fn lower_context(&mut self, task: u32, source: u32) {
        let context = self.compute_priority(task);
        if context + MIN_CONTEXT_DECREASE < self.tables[source as usize].context {
            self.set_context(source, context, task);
        }
    }

    fn compute_priority(&self, task: u32) -> f32 {
        let Task { table, cost, .. } = self.tasks[task as usize];
        self.tables[table as usize].context + cost
    }

    pub fn set_cost(&mut self, task: u32, cost: f32) {
        self.tasks[task as usize].cost = cost;
    }

    /// Queues `task`, or updates its priority if it is already queued.
    pub fn push(&mut self, task: u32) {
        // The bit patterns of non-negative floats have the same order as their values.
        let priority = self.compute_priority(task).max(0.0).to_bits();
        let entry = &mut self.tasks[task as usize];
        if !entry.is_finished && entry.priority != priority {
            let scope = self.tables[entry.table as usize].scope as usize;
            if std::mem::replace(&mut entry.priority, priority) == NONE && self.is_fair {
                self.fifo_queues[scope].push_back(task);
            }
            self.heaps[scope].push((Reverse(priority), task));
            self.entry_count += 1;
        }
    }

    /// Removes and returns the next task of `scope`.
    pub fn pop(&mut self, scope: usize) -> Option<u32> {
        self.pop_count += 1;
        let is_fifo_due =
            self.pop_count > FAIRNESS_DELAY && self.pop_count.is_multiple_of(FAIRNESS_INTERVAL);
        while is_fifo_due && let Some(task) = self.fifo_queues[scope].pop_front() {
            let entry = &mut self.tasks[task as usize];
            if entry.priority < ORPHAN_PENALTY.to_bits() {
                entry.priority = NONE;
                return Some(task);
            }
        }
        loop {
            let (Reverse(priority), task) = self.heaps[scope].pop()?;
            let entry = &mut self.tasks[task as usize];
            if entry.priority == priority {
                entry.priority = NONE;
                return Some(task);
            }
        }
    }

    pub fn get_table(&self, task: u32) -> u32 {
        self.tasks[task as usize].table
    }

    pub fn is_closed(&self, table: u32) -> bool {
        self.tables[table as usize].is_closed
    }

    /// Permanently ends `task`. A table that only this task consumed gets the orphan penalty.
    pub fn finish_task(&mut self, task: u32) {
        let entry = &mut self.tasks[task as usize];
        entry.is_finished = true;
        entry.priority = NONE;
        let source = entry.source;
        let Some(table) = self.tables.get(source as usize) else { return };
        if table.parent != task || table.is_closed {
            return;
        }
        let mut consumer = table.last_consumer;
        self.set_context(source, table.context + ORPHAN_PENALTY, NONE);
        for _ in 0..MAX_PROPAGATION_TASKS {
            let Some(&Task { is_finished, previous_consumer, .. }) =
                self.tasks.get(consumer as usize)
            else {
                break;
            };
            if !is_finished {
                self.lower_context(consumer, source);
            }
            consumer = previous_consumer;
        }
    }

    /// Ends all tasks of `table`, which needs no more answers.
    pub fn close_table(&mut self, table: u32) {
        self.tables[table as usize].is_closed = true;
        let mut task = std::mem::replace(&mut self.tables[table as usize].last_task, NONE);
        while task != NONE {
            self.finish_task(task);
            task = self.tasks[task as usize].previous_task;
        }
    }

    /// Sets the context of `table`, and propagates the change to its tasks and to the tables that
    /// they consume.
    fn set_context(&mut self, table: u32, context: f32, parent: u32) {
        let mut next = Some((table, context, parent));
        let mut worklist = Vec::new();
        let mut remaining_tasks = MAX_PROPAGATION_TASKS;
        while let Some((table, context, parent)) = next {
            let table = &mut self.tables[table as usize];
            table.context = context;
            table.parent = parent;
            let mut task = table.last_task;
            while task != NONE && remaining_tasks > 0 {
                let Task { cost, priority, is_finished, source, previous_task, .. } =
                    self.tasks[task as usize];
                if priority != NONE {
                    self.push(task);
                }
                let inherits_context = |subgoal_table: &Table| {
                    subgoal_table.parent == task || context + cost < subgoal_table.context
                };
                if !is_finished && self.tables.get(source as usize).is_some_and(inherits_context) {
                    worklist.push((source, context + cost, task));
                }
                task = previous_task;
                remaining_tasks -= 1;
            }
            next = worklist.pop();
        }
    }

    pub fn byte_count(&self) -> usize {
        size_of_val(&self.tasks[..]) + size_of_val(&self.tables[..]) + 12 * self.entry_count
    }
}
