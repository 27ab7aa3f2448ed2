//! `cob rules`.

use std::path::PathBuf;

use cob::Model;
use cob::datalog::Program;
use serde::Serialize;

use crate::args::{CommonArgs, parse_probability};
use crate::error::Result;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// A model with the link engine
    model: PathBuf,
    /// The minimum confidence of a rule
    #[arg(long, value_name = "P", default_value_t = 0.1, value_parser = parse_probability)]
    min_confidence: f64,
    /// The maximum number of rules [default: all]
    #[arg(long, value_name = "K")]
    top: Option<usize>,
}

#[derive(Serialize)]
struct RuleRecord {
    rule: String,
    mined: bool,
    confidence: f32,
    support: u32,
    matches: u32,
}

pub fn run_command(args: &Args, common: &CommonArgs, output: &mut Output) -> Result<()> {
    let model = Model::open(&args.model)?;
    let link = model.link()?;
    // A rule for an inverse relation duplicates a rule for the relation itself.
    let rules = link.rules().iter().filter(|rule| !rule.head.is_backward());
    let mut rules: Vec<_> =
        rules.filter(|rule| f64::from(rule.confidence()) >= args.min_confidence).collect();
    rules.sort_by(|a, b| b.confidence().total_cmp(&a.confidence()));
    for mined_rule in rules.into_iter().take(args.top.unwrap_or(usize::MAX)) {
        let rule = mined_rule.to_text(model.dataset().vocabulary());
        let confidence = mined_rule.confidence();
        let support = mined_rule.support;
        let matches = mined_rule.matches;
        if common.json {
            output.write_json(&RuleRecord { rule, mined: true, confidence, support, matches })?;
        } else {
            let mark = Program::MINED_MARK;
            output.write_line(format_args!(
                "{rule}  {mark}: {confidence:.3}, {support} of {matches}"
            ))?;
        }
    }
    Ok(())
}
