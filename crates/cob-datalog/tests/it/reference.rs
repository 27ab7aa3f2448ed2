//! Random stratified programs, and a brute-force evaluator for them.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

pub type Random = rand_xoshiro::Xoshiro256PlusPlus;
pub type Facts = BTreeSet<(usize, Vec<usize>)>;

/// The constants in sorted order. The last occurs only in queries.
const CONSTANTS: [&str; 5] = ["-1", "12", "\"12\"", "a", "unseen"];
const DOMAIN: usize = 4;
/// The arity and the stratum of each predicate.
const PREDICATES: [(usize, usize); 9] =
    [(2, 0), (1, 0), (2, 1), (2, 1), (3, 1), (0, 2), (1, 2), (2, 2), (2, 3)];
/// The number of variables of a rule. Two more are local to negations.
const VARIABLES: usize = 4;
const COMPARISONS: [&str; 6] = ["=", "!=", "<", "<=", ">", ">="];

#[derive(Clone, Copy, PartialEq)]
enum Term {
    Variable(usize),
    Constant(usize),
}

#[derive(Clone)]
enum Literal {
    Atom(usize, Vec<Term>),
    Compare(Term, usize, Term),
    Not(Vec<Literal>),
}

#[derive(Clone)]
pub struct Body {
    literals: Vec<Literal>,
    bound: Vec<usize>,
}

pub struct Rules(Vec<(usize, Vec<Term>, Body)>);

impl Term {
    fn format(&self) -> String {
        match *self {
            Self::Variable(index) => format!("V{index}"),
            Self::Constant(index) => CONSTANTS[index].into(),
        }
    }

    fn resolve_value(&self, values: &[usize]) -> usize {
        match *self {
            Self::Variable(index) => values[index],
            Self::Constant(index) => index,
        }
    }
}

fn join_with_commas(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}

impl Literal {
    fn format(&self) -> String {
        match self {
            Self::Atom(predicate, terms) => {
                format!("p{predicate}({})", join_with_commas(terms.iter().map(Term::format)))
            }
            Self::Compare(left, comparison, right) => {
                format!("{} {} {}", left.format(), COMPARISONS[*comparison], right.format())
            }
            Self::Not(group) => {
                format!("not ({})", join_with_commas(group.iter().map(Self::format)))
            }
        }
    }

    /// `local` is the variable of a negation at this level.
    fn is_satisfied(&self, values: &mut [usize], facts: &Facts, local: usize) -> bool {
        match self {
            Self::Atom(predicate, terms) => facts.contains(&(
                *predicate,
                terms.iter().map(|term| term.resolve_value(values)).collect(),
            )),
            Self::Compare(left, comparison, right) => {
                let a = left.resolve_value(values);
                let b = right.resolve_value(values);
                [a == b, a != b, a < b, a <= b, a > b, a >= b][*comparison]
            }
            Self::Not(group) => !(0..CONSTANTS.len()).any(|value| {
                values[local] = value;
                group.iter().all(|literal| literal.is_satisfied(values, facts, local + 1))
            }),
        }
    }
}

fn sample_term(variables: &[usize], constant_count: usize, random: &mut Random) -> Term {
    match variables.choose(random).filter(|_| random.random_bool(0.8)) {
        Some(&variable) => Term::Variable(variable),
        None => Term::Constant(random.random_range(0..constant_count)),
    }
}

impl Body {
    /// Generates a body with atoms of strata up to `stratum`, which may bind the variables in
    /// `fresh`. The variables in `bound` already have values.
    fn generate(
        stratum: usize,
        fresh: &[usize],
        bound: &[usize],
        constant_count: usize,
        random: &mut Random,
    ) -> Self {
        let mut literals = Vec::new();
        let mut bound = bound.to_vec();
        let usable: Vec<_> =
            (0..PREDICATES.len()).filter(|&p| PREDICATES[p].1 <= stratum).collect();
        for _ in 0..*[1, 1, 2, 2, 3].choose(random).unwrap() {
            let predicate = *usable.choose(random).unwrap();
            let variables = [fresh, &bound].concat();
            let terms: Vec<_> = (0..PREDICATES[predicate].0)
                .map(|_| sample_term(&variables, constant_count, random))
                .collect();
            bound.extend(
                fresh.iter().filter(|&&variable| terms.contains(&Term::Variable(variable))),
            );
            literals.push(Literal::Atom(predicate, terms));
        }
        if random.random_bool(0.3) {
            let left = sample_term(&bound, constant_count, random);
            literals.push(match fresh.iter().find(|variable| !bound.contains(variable)) {
                Some(&new) if random.random_bool(0.4) => {
                    bound.push(new);
                    Literal::Compare(Term::Variable(new), 0, left)
                }
                _ => Literal::Compare(
                    left,
                    random.random_range(0..6),
                    sample_term(&bound, constant_count, random),
                ),
            });
        }
        bound.sort_unstable();
        bound.dedup();
        let local = VARIABLES.max(fresh[0] + 1);
        if stratum > 0 && local < VARIABLES + 2 && random.random_bool(0.3) {
            let group = Self::generate(stratum - 1, &[local], &bound, constant_count, random);
            literals.push(Literal::Not(group.literals));
        }
        literals.shuffle(random);
        Self { literals, bound }
    }

    pub fn generate_query(random: &mut Random) -> Self {
        let mut body = Self::generate(3, &[0, 1, 2, 3], &[], CONSTANTS.len(), random);
        body.bound.retain(|_| random.random_bool(0.8));
        body
    }

    pub fn format_query(&self) -> String {
        let head =
            join_with_commas(self.bound.iter().map(|&variable| Term::Variable(variable).format()));
        format!("answer({head}) :- {}", join_with_commas(self.literals.iter().map(Literal::format)))
    }

    fn find_solutions(&self, facts: &Facts, domain: usize) -> Vec<Vec<usize>> {
        let digits = |code: usize| {
            (0..VARIABLES as u32 + 2).map(|position| code / domain.pow(position) % domain).collect()
        };
        let holds = |values: &mut Vec<usize>| {
            self.literals.iter().all(|literal| literal.is_satisfied(values, facts, VARIABLES))
        };
        let mut all: Vec<Vec<usize>> = (0..domain.pow(VARIABLES as u32)).map(digits).collect();
        all.retain_mut(holds);
        all
    }

    /// Returns the answers in the order and format of [`crate::common::format_answers`].
    pub fn compute_answers(&self, facts: &Facts) -> Vec<String> {
        let project =
            |values: Vec<usize>| self.bound.iter().map(|&variable| values[variable]).collect();
        let answers: BTreeSet<Vec<usize>> =
            self.find_solutions(facts, CONSTANTS.len()).into_iter().map(project).collect();
        answers
            .iter()
            .map(|answer| {
                answer.iter().map(|&position| CONSTANTS[position]).collect::<Vec<_>>().join(" ")
            })
            .collect()
    }
}

impl Rules {
    pub fn generate(random: &mut Random) -> Self {
        let mut rules = Vec::new();
        for clause in 0..random.random_range(20..34) {
            let predicate = match clause {
                ..8 => usize::from(clause > 5),
                8..16 => random.random_range(0..PREDICATES.len()),
                _ => random.random_range(2..PREDICATES.len()),
            };
            let (arity, stratum) = PREDICATES[predicate];
            let body = match clause {
                ..16 => Body { literals: Vec::new(), bound: Vec::new() },
                _ => Body::generate(stratum, &[0, 1, 2, 3], &[], DOMAIN, random),
            };
            rules.push((
                predicate,
                (0..arity).map(|_| sample_term(&body.bound, DOMAIN, random)).collect(),
                body,
            ));
        }
        // Linear recursion, which random rules seldom have.
        let [x, y, z] = [0, 1, 2].map(Term::Variable);
        let (step, rest) = *[([x, y], [y, z]), ([y, z], [x, y])].choose(random).unwrap();
        let literals = vec![Literal::Atom(0, step.into()), Literal::Atom(8, rest.into())];
        rules.push((8, vec![x, z], Body { literals, bound: Vec::new() }));
        Self(rules)
    }

    /// Returns the program text, with the clauses and their literals in random order.
    pub fn format(&mut self, random: &mut Random) -> String {
        self.0.shuffle(random);
        let clause = |(predicate, terms, body): &mut (usize, Vec<Term>, Body)| {
            body.literals.shuffle(random);
            let head = Literal::Atom(*predicate, terms.clone());
            let body = &body.literals;
            let neck = if body.is_empty() { "" } else { " :- " };
            format!(
                "{}{neck}{}.\n",
                head.format(),
                join_with_commas(body.iter().map(Literal::format))
            )
        };
        self.0.iter_mut().map(clause).collect()
    }

    pub fn compute_model(&self) -> Facts {
        let mut facts = Facts::new();
        for stratum in 0..4 {
            let mut fact_count = usize::MAX;
            while std::mem::replace(&mut fact_count, facts.len()) != facts.len() {
                for (predicate, terms, body) in
                    self.0.iter().filter(|rule| PREDICATES[rule.0].1 == stratum)
                {
                    for values in body.find_solutions(&facts, DOMAIN) {
                        facts.insert((
                            *predicate,
                            terms.iter().map(|term| term.resolve_value(&values)).collect(),
                        ));
                    }
                }
            }
        }
        facts
    }
}
