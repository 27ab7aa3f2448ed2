//! The forward and backward pass from a batch of query trees to their boxes.
//!
//! All trees are folded together. The nodes of each level are grouped by operator, so each operator
//! runs once for a level even if the batch mixes query shapes.

use cob_compute::{Boxes, Device, Matrix};
use cob_kg::{Query, Unsupported};

use crate::error::Result;
use crate::gradient::Gradient;
use crate::intersection::Activations;
use crate::model::BoxModel;

/// The record of one level's forward pass: each operator, with the output rows that it computed.
pub(crate) struct Tape(Vec<(Vec<u32>, Operator)>);

enum Operator {
    Anchor { entities: Vec<u32> },
    Project { hops: Vec<u32>, sources: Boxes, input_tape: Tape },
    Intersect { saved: Box<Activations>, input_tape: Tape },
}

/// The nodes of one level, grouped by operator.
#[derive(Default)]
struct Level<'a> {
    anchor_rows: Vec<u32>,
    entities: Vec<u32>,
    project_rows: Vec<u32>,
    hops: Vec<u32>,
    sources: Vec<&'a Query>,
    intersect_rows: Vec<u32>,
    groups: Vec<u32>,
    branches: Vec<&'a Query>,
}

impl<'a> Level<'a> {
    fn add_node(&mut self, row: u32, query: &'a Query) -> Result<()> {
        match query {
            Query::Entity(entity) => {
                self.anchor_rows.push(row);
                self.entities.push(entity.0);
            }
            Query::Project(hop, source) => {
                self.project_rows.push(row);
                self.hops.push(hop.index() as u32);
                self.sources.push(source);
            }
            Query::And(parts) | Query::Or(parts) if parts.len() == 1 => {
                self.add_node(row, &parts[0])?;
            }
            Query::And(parts) => {
                self.intersect_rows.push(row);
                self.groups.push(self.branches.len() as u32);
                self.branches.extend(parts);
            }
            Query::Or(_) => unreachable!("unions are embedded through their normal form"),
            Query::Not(_) => return Err(Unsupported::Negation.into()),
            Query::Any => return Err(Unsupported::FreeLeaf.into()),
        }
        Ok(())
    }
}

impl BoxModel {
    /// Computes one box for each of `queries`, which must be non-empty and contain no unions.
    pub(crate) fn embed_queries(&self, queries: &[&Query]) -> Result<(Boxes, Tape)> {
        let mut level = Level::default();
        (0..).zip(queries).try_for_each(|(row, query)| level.add_node(row, query))?;
        let device = &self.device;
        let mut outputs = Vec::new();
        let mut tape = Vec::new();

        if !level.entities.is_empty() {
            let centres = device.gather_rows(&self.entity_table, &level.entities)?;
            outputs.push(Boxes { offsets: device.zeros(centres.rows(), centres.cols())?, centres });
            tape.push((level.anchor_rows, Operator::Anchor { entities: level.entities }));
        }
        if !level.hops.is_empty() {
            let (sources, input_tape) = self.embed_queries(&level.sources)?;
            outputs.push(device.project_boxes(
                &sources,
                &self.relation_table,
                &level.hops,
                self.scoring.stretch,
            )?);
            tape.push((
                level.project_rows,
                Operator::Project { hops: level.hops, sources, input_tape },
            ));
        }
        if !level.groups.is_empty() {
            level.groups.push(level.branches.len() as u32);
            let (branches, input_tape) = self.embed_queries(&level.branches)?;
            let (merged, saved) = self.networks.intersect(device, branches, level.groups)?;
            outputs.push(merged);
            tape.push((
                level.intersect_rows,
                Operator::Intersect { saved: Box::new(saved), input_tape },
            ));
        }

        if outputs.len() == 1 {
            return Ok((outputs.remove(0), Tape(tape)));
        }
        let merge = |component: fn(&Boxes) -> &Matrix| {
            let parts =
                tape.iter().zip(&outputs).map(|((rows, _), part)| (&rows[..], component(part)));
            device.merge_rows(&parts.collect::<Vec<_>>())
        };
        let centres = merge(|part| &part.centres)?;
        let offsets = merge(|part| &part.offsets)?;
        Ok((Boxes { centres, offsets }, Tape(tape)))
    }

    /// Backpropagates `d_boxes` through `tape`, accumulating into `gradient`.
    pub(crate) fn embed_backward(
        &self,
        mut tape: Tape,
        d_boxes: Boxes,
        gradient: &mut Gradient,
    ) -> Result<()> {
        if tape.0.len() == 1 {
            return self.operator_backward(tape.0.remove(0).1, d_boxes, gradient);
        }
        for (rows, operator) in tape.0 {
            self.operator_backward(
                operator,
                gather_boxes(&self.device, &d_boxes, &rows)?,
                gradient,
            )?;
        }
        Ok(())
    }

    fn operator_backward(
        &self,
        operator: Operator,
        mut d_boxes: Boxes,
        gradient: &mut Gradient,
    ) -> Result<()> {
        let device = &self.device;
        match operator {
            Operator::Anchor { entities } => {
                gradient.entity_table.accumulate_rows(device, &entities, &d_boxes.centres)
            }
            Operator::Project { hops, sources, input_tape } => {
                let gain = self.scoring.stretch;
                let d_relations = device.project_boxes_backward(
                    &sources,
                    &self.relation_table,
                    &hops,
                    gain,
                    &mut d_boxes,
                )?;
                gradient.relation_table.accumulate_rows(device, &hops, &d_relations)?;
                drop((sources, d_relations));
                self.embed_backward(input_tape, d_boxes, gradient)
            }
            Operator::Intersect { saved, input_tape } => {
                let d_branches = self.networks.backpropagate(
                    device,
                    *saved,
                    &d_boxes,
                    &mut gradient.networks,
                )?;
                self.embed_backward(input_tape, d_branches, gradient)
            }
        }
    }
}

fn gather_boxes(device: &Device, boxes: &Boxes, rows: &[u32]) -> Result<Boxes> {
    Ok(Boxes {
        centres: device.gather_rows(&boxes.centres, rows)?,
        offsets: device.gather_rows(&boxes.offsets, rows)?,
    })
}
