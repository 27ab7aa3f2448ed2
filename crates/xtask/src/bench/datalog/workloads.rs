//! The generated Datalog workloads. Facts are pairs of integers, and a bound query asks about 0.

use std::io::{self, Write};

/// Rules, facts and a query, in the form that is fastest for each engine.
pub struct Workload {
    pub title: &'static str,
    /// The name of the workload in `benches/ascent`.
    pub name: &'static str,
    pub rules: &'static str,
    pub query: &'static str,
    /// The faster of SWI-Prolog's tabling modes for this workload.
    pub tabling: &'static str,
    /// The goal for SWI-Prolog, if an equivalent one is faster than `query`.
    pub prolog_goal: Option<&'static str>,
    /// The rules for gringo. It derives every fact, so a bound query is specialized by hand where
    /// that helps, as for Ascent.
    pub gringo_rules: &'static str,
    /// The prefix of the answer lines in gringo's output.
    pub prefix: &'static str,
    pub facts: fn(&mut FactWriter, u64) -> io::Result<()>,
    pub size: u64,
}

const LEFT_LINEAR: &str = "path(X, Y) :- edge(X, Y).\npath(X, Z) :- path(X, Y), edge(Y, Z).\n";
const DOUBLING: &str = "path(X, Y) :- edge(X, Y).\npath(X, Z) :- path(X, Y), path(Y, Z).\n";
const GENERATION: &str = "\
same(X, Y) :- parent(X, P), parent(Y, P).
same(X, Y) :- parent(X, P), same(P, Q), parent(Y, Q).
";
/// Andersen's analysis.
const POINTS_TO: &str = "\
points(V, O) :- address(V, O).
points(V, O) :- assign(V, W), points(W, O).
points(V, O) :- load(V, P), points(P, Q), points(Q, O).
points(Q, O) :- store(P, W), points(P, Q), points(W, O).
";

const DENSE: Workload = Workload {
    title: "Transitive closure, random graph",
    name: "closure",
    rules: LEFT_LINEAR,
    query: "path(X, Y)",
    tabling: "variant",
    prolog_goal: None,
    gringo_rules: LEFT_LINEAR,
    prefix: "path(",
    facts: write_random_graph,
    size: 3300,
};

pub const LARGE_CLOSURE: [Workload; 1] = [DENSE];

pub const CLOSURES: [Workload; 3] = [
    Workload {
        title: "Transitive closure, sparse tree",
        facts: write_edge_tree,
        size: 200_000,
        ..DENSE
    },
    Workload {
        title: "Transitive closure by doubling",
        name: "doubling",
        rules: DOUBLING,
        gringo_rules: DOUBLING,
        size: 250,
        ..DENSE
    },
    Workload {
        title: "Transitive closure, bound",
        name: "reach",
        query: "path(0, Y)",
        gringo_rules: "path(0, Y) :- edge(0, Y).\npath(0, Z) :- path(0, Y), edge(Y, Z).\n",
        size: 100_000,
        ..DENSE
    },
];

pub const GENERATIONS: [Workload; 2] = [
    Workload {
        title: "Same generation",
        name: "generation",
        rules: GENERATION,
        query: "same(X, Y)",
        tabling: "variant",
        prolog_goal: None,
        gringo_rules: GENERATION,
        prefix: "same(",
        facts: write_parent_tree,
        size: 5000,
    },
    Workload {
        title: "Same generation, bound",
        name: "cousins",
        rules: GENERATION,
        query: "same(0, Y)",
        tabling: "variant",
        prolog_goal: None,
        gringo_rules: "\
asked(0).
asked(P) :- asked(X), parent(X, P).
same(X, Y) :- asked(X), parent(X, P), parent(Y, P).
same(X, Y) :- asked(X), parent(X, P), same(P, Q), parent(Y, Q).
",
        prefix: "same(0,",
        facts: write_parent_tree,
        size: 300_000,
    },
];

const POINTERS: Workload = Workload {
    title: "Points-to",
    name: "points-to",
    rules: POINTS_TO,
    query: "points(X, Y)",
    tabling: "subsumptive",
    prolog_goal: None,
    gringo_rules: POINTS_TO,
    prefix: "points(",
    facts: write_pointer_statements,
    size: 8000,
};

pub const ANALYSES: [Workload; 2] = [
    POINTERS,
    Workload {
        title: "Points-to, bound",
        name: "pointer",
        query: "points(0, Y)",
        // SWI-Prolog is far slower on the bound goal itself.
        prolog_goal: Some("points(X, Y), X = 0"),
        prefix: "points(0,",
        ..POINTERS
    },
];

/// A writer of facts with a deterministic random number generator.
pub struct FactWriter<'a> {
    pub out: &'a mut dyn Write,
    pub state: u64,
}

impl FactWriter<'_> {
    /// Returns a number below `bound`, using Knuth's linear congruential generator.
    fn random_below(&mut self, bound: u64) -> u64 {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.state >> 33) % bound
    }

    fn write_fact(&mut self, name: &str, a: u64, b: u64) -> io::Result<()> {
        writeln!(self.out, "{name}({a},{b}).")
    }
}

/// Writes a random graph in which each vertex has three outgoing edges.
fn write_random_graph(facts: &mut FactWriter, size: u64) -> io::Result<()> {
    (0..3 * size).try_for_each(|edge| {
        let to = facts.random_below(size);
        facts.write_fact("edge", edge / 3, to)
    })
}

/// Writes a tree in which the parent of each vertex is a random higher vertex.
fn write_tree(facts: &mut FactWriter, name: &str, size: u64) -> io::Result<()> {
    (0..size - 1).try_for_each(|from| {
        let to = from + 1 + facts.random_below(size - 1 - from);
        facts.write_fact(name, from, to)
    })
}

fn write_edge_tree(facts: &mut FactWriter, size: u64) -> io::Result<()> {
    write_tree(facts, "edge", size)
}

fn write_parent_tree(facts: &mut FactWriter, size: u64) -> io::Result<()> {
    write_tree(facts, "parent", size)
}

/// Writes pointer statements. Most relate variables within a module of 100, and 1% of the
/// assignments cross modules.
fn write_pointer_statements(facts: &mut FactWriter, size: u64) -> io::Result<()> {
    for (name, percentage) in [("address", 25), ("assign", 90), ("load", 15), ("store", 15)] {
        for index in 0..size * percentage / 100 {
            let variable = if index < 3 { 0 } else { facts.random_below(size) };
            let other = match name == "assign" && facts.random_below(100) == 0 {
                true => facts.random_below(size),
                false => variable / 100 * 100 + facts.random_below(100),
            };
            facts.write_fact(name, variable, other)?;
        }
    }
    Ok(())
}
