//! `ascent-peer WORKLOAD FACTS serial|parallel` reads facts `name(1,2).`, one on each line, runs the
//! workload's rules, and prints its answers. A bound query asks about the constant 0.

use std::collections::HashMap;
use std::error::Error;
use std::io::{self, BufWriter, Write};

type Pairs = Vec<(u32, u32)>;
type Facts<'a> = HashMap<&'a str, Pairs>;

/// Defines a function that runs the rules serially or in parallel, and returns the relation
/// `$answer`.
macro_rules! workload {
    ($name:ident($($input:ident),*) -> $answer:ident { $($rules:tt)* }) => {
        fn $name(mut facts: Facts, parallel: bool) -> Pairs {
            ascent::ascent! { struct Serial; $(relation $input(u32, u32);)* $($rules)* }
            ascent::ascent_par! { struct Parallel; $(relation $input(u32, u32);)* $($rules)* }
            let mut take = |name| facts.remove(name).unwrap_or_default();
            if parallel {
                let mut program = Parallel::default();
                $(program.$input = take(stringify!($input)).into_iter().collect();)*
                program.run();
                program.$answer.iter().copied().collect()
            } else {
                let mut program = Serial::default();
                $(program.$input = take(stringify!($input));)*
                program.run();
                program.$answer
            }
        }
    };
}

workload!(linear_closure(edge) -> path {
    relation path(u32, u32);
    path(x, y) <-- edge(x, y);
    path(x, z) <-- path(x, y), edge(y, z);
});

workload!(nonlinear_closure(edge) -> path {
    relation path(u32, u32);
    path(x, y) <-- edge(x, y);
    path(x, z) <-- path(x, y), path(y, z);
});

workload!(bound_closure(edge) -> path {
    relation path(u32, u32);
    path(0, y) <-- edge(0, y);
    path(x, z) <-- path(x, y), edge(y, z);
});

workload!(same_generation(parent) -> same {
    relation same(u32, u32);
    same(x, y) <-- parent(x, p), parent(y, p);
    same(x, y) <-- same(p, q), parent(x, p), parent(y, q);
});

workload!(bound_same_generation(parent) -> answer {
    relation asked(u32);
    relation same(u32, u32);
    relation answer(u32, u32);
    asked(0);
    asked(p) <-- asked(x), parent(x, p);
    same(x, y) <-- asked(x), parent(x, p), parent(y, p);
    same(x, y) <-- same(p, q), parent(x, p), asked(x), parent(y, q);
    answer(0, y) <-- same(0, y);
});

workload!(points_to(address, assign, load, store) -> points {
    relation points(u32, u32);
    points(v, o) <-- address(v, o);
    points(v, o) <-- points(w, o), assign(v, w);
    points(v, o) <-- load(v, p), points(p, q), points(q, o);
    points(q, o) <-- store(p, w), points(p, q), points(w, o);
});

fn parse_fact(line: &str) -> Option<(&str, (u32, u32))> {
    let (name, rest) = line.strip_suffix(").")?.split_once('(')?;
    let (a, b) = rest.split_once(',')?;
    Some((name, (a.parse().ok()?, b.parse().ok()?)))
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [workload, path, mode] = &arguments[..] else {
        return Err("usage: ascent-peer WORKLOAD FACTS serial|parallel".into());
    };
    let text = std::fs::read_to_string(path)?;
    let mut facts = Facts::new();
    for line in text.lines() {
        let (name, pair) =
            parse_fact(line).ok_or_else(|| format!("expected `name(1,2).`, found {line:?}"))?;
        facts.entry(name).or_default().push(pair);
    }
    let run = match workload.as_str() {
        "closure" => linear_closure,
        "doubling" => nonlinear_closure,
        "reach" => bound_closure,
        "generation" => same_generation,
        "cousins" => bound_same_generation,
        "points-to" | "pointer" => points_to,
        _ => return Err(format!("no workload is named {workload}").into()),
    };
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
    let mut digits = itoa::Buffer::new();
    for (a, b) in run(facts, mode == "parallel") {
        if workload != "pointer" || a == 0 {
            out.write_all(b"answer(")?;
            out.write_all(digits.format(a).as_bytes())?;
            out.write_all(b",")?;
            out.write_all(digits.format(b).as_bytes())?;
            out.write_all(b").\n")?;
        }
    }
    Ok(out.flush()?)
}
