//! The examples at the end of each command's help.

/// The examples of each command. A test runs them in this order, in a directory with `fixtures`.
const EXAMPLES: [(&str, &[&str]); 11] = [
    ("stats", &["cob stats fixtures/countries"]),
    ("train", &["cob train fixtures/countries --out countries.cob --time 5s"]),
    (
        "ask",
        &[
            "cob ask countries.cob 'answer(X) :- borders(chile, C), capital(C, X).' --explain",
            "cob ask countries.cob 'SELECT ?x WHERE { :chile :borders/:capital ?x }' --csv",
            "cob ask countries.cob    # opens a prompt",
        ],
    ),
    ("rules", &["cob rules countries.cob --min-confidence 0.8 > rules.pl"]),
    ("sample", &["cob sample fixtures/countries --shapes 2p,ip --per-shape 5"]),
    ("eval", &["cob eval countries.cob --per-shape 20 --report countries.html"]),
    ("paper", &["cob paper fixtures/countries --out tables --time 2m --per-shape 20"]),
    ("prove", &["cob prove rules.pl --graph fixtures/countries 'borders(spain, X)' --explain"]),
    (
        "guide",
        &[
            "cob guide rules.pl --graph fixtures/countries --generated 100 --out rules.guide",
            "cob prove rules.pl --graph fixtures/countries 'borders(spain, X)' --first --guide rules.guide",
        ],
    ),
    ("doctor", &["cob doctor"]),
    ("completions", &["cob completions bash > cob.bash    # then source it from ~/.bashrc"]),
];

/// Appends the examples to the help of each subcommand.
pub fn add_examples(command: clap::Command) -> clap::Command {
    let hint = "Start with `cob stats GRAPH`. `cob COMMAND --help` ends with an example.";
    command.after_help(hint).mut_subcommands(|command| {
        match EXAMPLES.iter().find(|(name, _)| *name == command.get_name()) {
            Some((_, lines)) => command.after_help(format!("Example:\n  {}", lines.join("\n  "))),
            None => command,
        }
    })
}
