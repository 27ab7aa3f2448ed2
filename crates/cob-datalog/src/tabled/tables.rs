//! The answer table of each goal, and the consumers that are suspended on it.

use foldhash::HashSet;

use super::agenda::{Agenda, NONE};
use crate::store::Interner;

/// All answer tables. Their ids are assigned by the [`Agenda`].
#[derive(Default)]
pub(super) struct Tables {
    /// Each table's goal, followed by its scope. The key of a root table is just its id.
    keys: Interner,
    tables: Vec<Table>,
    /// Linked lists of answers. A link is an atom id and the index of the next link.
    answer_links: Vec<(u32, u32)>,
    /// Linked lists of consumers that have read every answer. A link is a task id and the index of
    /// the next link.
    suspended_links: Vec<(u32, u32)>,
    /// The pairs of table id and atom id that have been added.
    members: HashSet<(u32, u32)>,
    key: Vec<u32>,
}

struct Table {
    first_answer: u32,
    last_answer: u32,
    first_suspended: u32,
    /// Whether a stated fact unifies with its goal.
    has_facts: bool,
}

const EMPTY_TABLE: Table =
    Table { first_answer: NONE, last_answer: NONE, first_suspended: NONE, has_facts: false };

/// The read position of a consumer in a table.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub table: u32,
    last_answer: u32,
}

impl Cursor {
    pub fn new(table: u32) -> Self {
        Self { table, last_answer: NONE }
    }
}

impl Tables {
    fn set_key(&mut self, goal: &[u32], scope: usize) {
        self.key.clear();
        self.key.extend(goal.iter().chain(&[scope as u32]));
    }

    /// Returns the table of `goal` in `scope`, and whether it was just created.
    pub fn open_table(
        &mut self,
        goal: &[u32],
        has_facts: bool,
        scope: usize,
        agenda: &mut Agenda,
    ) -> (u32, bool) {
        self.set_key(goal, scope);
        let (table, is_new) = self.keys.insert(&self.key);
        if is_new {
            self.tables.push(Table { has_facts, ..EMPTY_TABLE });
            agenda.add_table(scope, f32::INFINITY);
        }
        (table, is_new)
    }

    /// Creates a root table for the query or for a negation. It has no goal and stores no answers.
    pub fn open_root(&mut self, scope: usize, agenda: &mut Agenda) -> u32 {
        self.keys.insert(&[self.tables.len() as u32]);
        self.tables.push(EMPTY_TABLE);
        agenda.add_table(scope, 0.0)
    }

    pub fn find_table(&mut self, goal: &[u32], scope: usize) -> Option<u32> {
        self.set_key(goal, scope);
        self.keys.find_id(&self.key)
    }

    /// Returns the goal of `table`, which is empty for a root.
    pub fn get_goal(&self, table: u32) -> &[u32] {
        self.keys.get(table).split_last().map_or(&[], |(_, goal)| goal)
    }

    pub fn has_facts(&self, table: u32) -> bool {
        self.tables[table as usize].has_facts
    }

    /// Adds an answer to `table`. If it is new, the suspended consumers are queued.
    pub fn add_answer(&mut self, table: u32, atom: u32, agenda: &mut Agenda) {
        if !self.members.insert((table, atom)) {
            return;
        }
        let entry = &mut self.tables[table as usize];
        let link = self.answer_links.len() as u32;
        self.answer_links.push((atom, NONE));
        match std::mem::replace(&mut entry.last_answer, link) {
            NONE => entry.first_answer = link,
            last => self.answer_links[last as usize].1 = link,
        }
        while let Some(&(task, next)) = self.suspended_links.get(entry.first_suspended as usize) {
            agenda.push(task);
            entry.first_suspended = next;
        }
    }

    /// Returns the next answer and the advanced cursor.
    pub fn next_answer(
        &self,
        Cursor { table, last_answer: last }: Cursor,
    ) -> Option<(u32, Cursor)> {
        let link = self
            .answer_links
            .get(last as usize)
            .map_or(self.tables[table as usize].first_answer, |link| link.1);
        Some((self.answer_links.get(link as usize)?.0, Cursor { table, last_answer: link }))
    }

    /// Queues the consumer `task` if an answer is available at `cursor`, and otherwise suspends it.
    pub fn schedule_consumer(&mut self, task: u32, cursor: Cursor, agenda: &mut Agenda) {
        if self.next_answer(cursor).is_some() {
            return agenda.push(task);
        }
        let head = &mut self.tables[cursor.table as usize].first_suspended;
        self.suspended_links
            .push((task, std::mem::replace(head, self.suspended_links.len() as u32)));
    }

    pub fn byte_count(&self) -> usize {
        let pairs = self.answer_links.len() + self.suspended_links.len() + self.members.capacity();
        self.keys.byte_count() + size_of_val(&self.tables[..]) + 8 * pairs
    }
}
