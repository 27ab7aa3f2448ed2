//! Partitioning of the arguments of clauses into classes that are joined or compared.

use foldhash::HashMap;
use petgraph::unionfind::UnionFind;

use super::domain::{Domain, Name, Spelling};
use crate::graph::term::decode_literal;
use crate::graph::unicode::normalize_nfc;
use crate::graph::vocabulary::Vocabulary;
use crate::syntax::ast::{Atom, Comparison, Goal, GoalKind, Span, Term, TermKind};

/// An argument of a predicate that is not a relation of the graph.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Argument {
    predicate: String,
    arity: usize,
    index: usize,
}

/// A name at one location, and its node.
pub(super) struct Occurrence {
    pub name: Name,
    pub span: Span,
    pub node: usize,
}

/// Where a term occurs.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Argument,
    Equality,
    Bound,
}

/// A disjoint-set forest with a node for each variable, constant and predicate argument.
pub(super) struct DomainInference<'a> {
    pub text: &'a str,
    pub vocabulary: &'a Vocabulary,
    pub sets: UnionFind<usize>,
    /// The domain of each node by itself.
    pub domains: Vec<Domain>,
    pub argument_nodes: HashMap<Argument, usize>,
    pub occurrences: Vec<Occurrence>,
    /// The variables of the current clause.
    variable_nodes: HashMap<&'a str, usize>,
}

impl<'a> DomainInference<'a> {
    pub fn new(text: &'a str, vocabulary: &'a Vocabulary) -> Self {
        Self {
            text,
            vocabulary,
            sets: UnionFind::new(0),
            domains: Vec::new(),
            argument_nodes: HashMap::default(),
            occurrences: Vec::new(),
            variable_nodes: HashMap::default(),
        }
    }

    pub fn add_clause(&mut self, head: Option<&Atom>, body: Option<&Goal>) {
        self.variable_nodes = HashMap::default();
        head.into_iter().for_each(|head| self.add_atom_constraints(head, true));
        body.into_iter().for_each(|body| self.add_goal(body));
    }

    pub fn add_node(&mut self, domain: Domain) -> usize {
        self.domains.push(domain);
        self.sets.new_set()
    }

    fn add_goal(&mut self, goal: &Goal) {
        match &goal.kind {
            GoalKind::Atom(atom) => self.add_atom_constraints(atom, false),
            GoalKind::Compare(left, comparison, right) => {
                let is_ordered = !matches!(comparison, Comparison::Equal | Comparison::NotEqual);
                let role = if is_ordered { Role::Bound } else { Role::Equality };
                let node = self.add_node(Domain { is_ordered, ..Domain::default() });
                self.join_term(node, left, role);
                self.join_term(node, right, role);
            }
            GoalKind::And(goals) | GoalKind::Or(goals) => {
                goals.iter().for_each(|goal| self.add_goal(goal));
            }
            GoalKind::Not(inner) => self.add_goal(inner),
        }
    }

    fn add_atom_constraints(&mut self, atom: &Atom, is_head: bool) {
        let predicate = normalize_nfc(atom.predicate.as_str().into());
        if let [subject, object] = &atom.arguments[..]
            && let Ok(Some(relation)) = self.vocabulary.find_relation(&predicate)
        {
            let subjects = Domain { has_subjects: true, ..Domain::default() };
            let objects = Domain { object_relations: [relation].into(), ..Domain::default() };
            for (term, domain) in [(subject, subjects), (object, objects)] {
                // A constant in a body atom is resolved by its relation alone.
                if is_head || term.variable().is_some() {
                    let node = self.add_node(domain);
                    self.join_term(node, term, Role::Argument);
                }
            }
            return;
        }
        let arity = atom.arguments.len();
        for (index, term) in atom.arguments.iter().enumerate() {
            let argument = Argument { predicate: predicate.to_string(), arity, index };
            let next_node = self.domains.len();
            let node = *self.argument_nodes.entry(argument).or_insert(next_node);
            if node == next_node {
                self.add_node(Domain::default());
            }
            self.join_term(node, term, Role::Argument);
        }
    }

    /// Puts `term` in the class of `node`.
    fn join_term(&mut self, node: usize, term: &Term, role: Role) {
        let source_text = &self.text[term.span.clone()];
        let (text, spelling) = match &term.kind {
            TermKind::Variable(_) => {
                self.sets.union(node, *self.variable_nodes.entry(source_text).or_insert(node));
                return;
            }
            TermKind::Symbol(name) if name == source_text => (source_text, Spelling::Bare),
            TermKind::Symbol(name) if !source_text.starts_with('<') => (&**name, Spelling::Quoted),
            TermKind::Integer(_) if role == Role::Equality => (source_text, Spelling::Integer),
            TermKind::Integer(_) | TermKind::Arithmetic(_) => {
                self.domains[node].has_integers |= role != Role::Bound;
                return;
            }
            TermKind::Symbol(_) | TermKind::Wildcard => return,
        };
        let is_exact = text.starts_with('"') && decode_literal(text).is_some()
            || self.vocabulary.find_by_exact_name(text).is_some();
        if !is_exact {
            let text = normalize_nfc(text.into()).into();
            let name = Name { text, spelling, is_bound: role == Role::Bound };
            self.occurrences.push(Occurrence { name, span: term.span.clone(), node });
        }
    }
}
