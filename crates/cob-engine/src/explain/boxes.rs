//! Explanations from a query's chain of boxes.

use cob_box::{BoxModel, Link};
use cob_kg::{Engine, Operand, Query, Step, Vocabulary};

use crate::error::Result;
use crate::reason::{Neighbour, Reason, StepBox};
use crate::reply::Reply;

/// The number of entities shown for each box.
const NEIGHBOUR_COUNT: usize = 5;

/// Adds the chain of boxes to `reply`, and each predicted answer's distance to the last box. Does
/// nothing if `boxes` do not support `query`.
pub(crate) fn explain_with_boxes(
    boxes: &BoxModel,
    query: &Query,
    vocabulary: &Vocabulary,
    reply: &mut Reply,
) -> Result<()> {
    if boxes.accepts(query).is_err() {
        return Ok(());
    }
    let links = boxes.chains(&[query])?.remove(0).links;
    reply.steps = Some(describe_boxes(boxes, &query.steps(), &links, vocabulary)?);
    let last = links.last().map(|link| link.step);
    for answer in &mut reply.predicted {
        let point = boxes.anchor(answer.id)?;
        let mut nearest: Option<(usize, f32)> = None;
        for (index, link) in links.iter().enumerate().filter(|(_, link)| Some(link.step) == last) {
            let distance = link.region.distance(point.centre(), boxes.alpha())?;
            nearest = nearest
                .filter(|&(_, min_distance)| min_distance <= distance)
                .or(Some((index, distance)));
        }
        if let Some((index, distance)) = nearest {
            let outside = links[index].region.outside_distance(point.centre())?;
            answer.because = Some(vec![Reason::Box { index, distance, outside }]);
        }
    }
    Ok(())
}

fn describe_boxes(
    boxes: &BoxModel,
    steps: &[Step],
    links: &[Link],
    vocabulary: &Vocabulary,
) -> Result<Vec<StepBox>> {
    let regions: Vec<_> = links.iter().map(|link| link.region.clone()).collect();
    let neighbour = |(id, distance)| Neighbour {
        entity: vocabulary.entity_value(id).into(),
        name: vocabulary.entity_name(id).into(),
        distance,
    };
    let step_box = |(link, nearest): (&Link, Vec<_>)| StepBox {
        step: link.step + 1,
        text: format_step(&steps[link.step], vocabulary),
        size: link.region.offset().mean().unwrap_or_default(),
        nearest: nearest.into_iter().map(neighbour).collect(),
    };
    Ok(links.iter().zip(boxes.nearest(&regions, NEIGHBOUR_COUNT)?).map(step_box).collect())
}

fn format_step(step: &Step, vocabulary: &Vocabulary) -> String {
    let format_operand = |operand: &Operand| match *operand {
        Operand::Entity(entity) => vocabulary.format_name(vocabulary.entity_name(entity)),
        Operand::Any => "_".into(),
        Operand::Step(index) => format!("S{}", index + 1),
    };
    let join_operands = |operands: &[Operand], word| {
        operands.iter().map(format_operand).collect::<Vec<_>>().join(word)
    };
    match step {
        Step::Project(hop, from) => {
            let relation = vocabulary.format_relation(hop.relation());
            let from = format_operand(from);
            if hop.is_backward() {
                format!("{relation}(?, {from})")
            } else {
                format!("{relation}({from}, ?)")
            }
        }
        Step::And(operands) => join_operands(operands, " and "),
        Step::Or(operands) => join_operands(operands, " or "),
        Step::Not(operand) => format!("not {}", format_operand(operand)),
    }
}
