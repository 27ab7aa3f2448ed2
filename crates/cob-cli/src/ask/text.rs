//! Answers and their explanations as text.

use cob::kg::LiteralType;
use cob::{Answer, EngineKind, Evidence, Reason, Reply};

use crate::error::Result;
use crate::output::{Output, format_table, row};

/// The maximum number of known answers that are printed, unless `top_k` is larger.
const MAX_KNOWN_ANSWERS: usize = 50;

pub fn print_reply(reply: &Reply, top_k: usize, output: &mut Output) -> Result<()> {
    if let Some(prompt) = &reply.prompt {
        output.write_line("Prompt")?;
        prompt.lines().try_for_each(|line| output.write_line(format_args!("  {line}")))?;
        output.write_line("")?;
    }
    if let Some(steps) = &reply.steps {
        output.write_line("Chain of boxes")?;
        for step in steps {
            let nearest =
                step.nearest.iter().map(|entity| format!("{} {:.1}", entity.name, entity.distance));
            output.write_line(format_args!(
                "  S{} = {}, mean offset {:.3}",
                step.step, step.text, step.size
            ))?;
            output.write_line(format_args!(
                "    nearest: {}",
                nearest.collect::<Vec<_>>().join(", ")
            ))?;
        }
        output.write_line("")?;
    }

    let printed_count = reply.known.len().min(MAX_KNOWN_ANSWERS.max(top_k));
    output.write_line(format_args!("Known: {}", reply.known.len()))?;
    print_answers(&reply.known[..printed_count], &reply.variables, output)?;
    if printed_count < reply.known.len() {
        output.write_line(format_args!(
            "  and {} more, which --csv and --json list",
            reply.known.len() - printed_count
        ))?;
    }
    if reply.engine != EngineKind::Exact {
        output.write_line(format_args!("Predicted by {}", reply.engine))?;
        print_answers(&reply.predicted, &[], output)?;
    }
    Ok(())
}

/// Prints a table of `answers`, with `variables` as its header unless that is empty. An explanation
/// follows its answer on separate lines if it has a predicted triple or a negation.
fn print_answers(answers: &[Answer], variables: &[String], output: &mut Output) -> Result<()> {
    let is_inline =
        |reasons: &&[Reason]| reasons.iter().all(|reason| format_inline_reason(reason).is_some());
    let format_row =
        |answer: &Answer| {
            let reasons = answer.because.as_deref().filter(is_inline).unwrap_or_default();
            let because: Vec<_> = reasons.iter().filter_map(format_inline_reason).collect();
            let mut cells = [
                row![format!("{:.3}", answer.score)],
                format_term(&answer.entity, &answer.name, &answer.literal),
            ]
            .concat();
            cells.extend(
                answer.bindings.iter().skip(1).flat_map(|binding| {
                    format_term(&binding.entity, &binding.name, &binding.literal)
                }),
            );
            [cells, row![because.join(", ")]].concat()
        };
    let headings = variables.iter().flat_map(|variable| row![variable, ""]);
    let header = (!variables.is_empty() && !answers.is_empty())
        .then(|| [row![""], headings.collect()].concat());
    let layout = format!("><{}", "<<".repeat(variables.len().max(1)));
    let lines = format_table(&layout, header.into_iter().chain(answers.iter().map(format_row)));
    let (header, lines) = lines.split_at(lines.len() - answers.len());
    header.iter().try_for_each(|line| output.write_line(line))?;
    for (line, answer) in lines.iter().zip(answers) {
        output.write_line(line)?;
        print_reasons(
            answer.because.as_deref().filter(|reasons| !is_inline(reasons)).unwrap_or_default(),
            9,
            output,
        )?;
    }
    Ok(())
}

/// Returns two cells: the name, and the id if it differs or the type if the term is a literal.
fn format_term(entity: &str, name: &str, literal: &Option<LiteralType>) -> Vec<String> {
    const XSD_NAMESPACE: &str = "http://www.w3.org/2001/XMLSchema#";
    let detail = match literal {
        Some(LiteralType { language: Some(language), .. }) => format!("literal @{language}"),
        Some(LiteralType { datatype: Some(datatype), .. }) => {
            format!("literal {}", datatype.replacen(XSD_NAMESPACE, "xsd:", 1))
        }
        Some(_) => "literal".into(),
        None if entity == name => String::new(),
        None => entity.into(),
    };
    vec![name.into(), detail]
}

/// Formats a reason that fits on its answer's line: a known triple or a distance to a box.
pub fn format_inline_reason(reason: &Reason) -> Option<String> {
    match reason {
        Reason::Edge { text, .. } => Some(text.clone()),
        Reason::Box { distance, outside, .. } => {
            Some(format!("{distance:.1} from the last box, {outside:.1} of it outside"))
        }
        _ => None,
    }
}

fn print_reasons(reasons: &[Reason], indent: usize, output: &mut Output) -> Result<()> {
    let margin = " ".repeat(indent);
    for reason in reasons {
        match reason {
            Reason::Box { .. } => {
                let text = format_inline_reason(reason).unwrap_or_default();
                output.write_line(format_args!("{margin}boxes            {text}"))?;
            }
            Reason::Predicted { text, probability, evidence, .. } => {
                output.write_line(format_args!("{margin}predicted {probability:.3}  {text}"))?;
                for line in evidence.iter().flat_map(format_evidence) {
                    output.write_line(format_args!("{margin}  {line}"))?;
                }
            }
            Reason::Negation { probability, unless, .. } if !unless.is_empty() => {
                output.write_line(format_args!("{margin}unless    {probability:.3}"))?;
                print_reasons(unless, indent + 2, output)?;
            }
            Reason::Negation { text, .. } => {
                output.write_line(format_args!("{margin}and {text}"))?;
            }
            _ => output.write_line(format_args!(
                "{margin}known     1.000  {}",
                format_inline_reason(reason).unwrap_or_default()
            ))?,
        }
    }
    Ok(())
}

fn format_evidence(evidence: &Evidence) -> Vec<String> {
    match evidence {
        Evidence::Rule { text, confidence, facts, .. } => {
            vec![
                format!("by the rule {text}  % {confidence:.3}"),
                format!("  from {}", facts.join(", ")),
            ]
        }
        Evidence::Similar { like, entities, .. } => {
            vec![format!("as for others like {like}: {}", entities.join("; "))]
        }
        _ => Vec::new(),
    }
}
