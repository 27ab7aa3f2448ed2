//! The model variants of the COB-LM paper, and the tables that list them.

use cob::{EngineKind, Length, TrainConfig};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// A row of the paper's tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Variant {
    /// The exact engine, which needs no training.
    Exact,
    /// The box embeddings.
    Boxes,
    /// The language model without fine-tuning or boxes.
    Lm,
    /// The fine-tuned language model without boxes.
    LmFt,
    /// The fine-tuned language model, fused with the boxes.
    CobLm,
    /// COB-LM on a second base model.
    OtherBase,
}

impl Variant {
    /// Returns the name in JSON, which also names the variant's model directory and result file.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Returns the label in the paper's tables.
    pub fn label(self) -> &'static str {
        match self {
            Self::Exact => "Exact engine",
            Self::Boxes => "Boxes",
            Self::Lm => "LM",
            Self::LmFt => "LM-FT",
            Self::CobLm | Self::OtherBase => "COB-LM",
        }
    }

    pub(super) fn engine(self) -> EngineKind {
        match self {
            Self::Exact => EngineKind::Exact,
            Self::Boxes => EngineKind::Box,
            Self::Lm | Self::LmFt | Self::CobLm | Self::OtherBase => EngineKind::Lm,
        }
    }

    /// Returns the `shared` settings with this variant's changes.
    pub(super) fn derive_config(
        self,
        shared: &TrainConfig,
        other_base: &str,
    ) -> cob::Result<TrainConfig> {
        let mut config = TrainConfig { engines: vec![self.engine()], ..shared.clone() };
        match self {
            Self::Lm => {
                config.set("lm.fusion=false")?;
                config.set("lm.rate=0")?;
                config.length = Length::Auto;
            }
            Self::LmFt => config.set("lm.fusion=false")?,
            Self::OtherBase => config.set(&format!("lm.base={other_base}"))?,
            Self::Exact | Self::Boxes | Self::CobLm => {}
        }
        Ok(config)
    }
}

/// One of the paper's tables.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PaperTable {
    /// The title, with the table's number.
    pub title: &'static str,
    /// The rows, in order.
    pub variants: &'static [Variant],
}

/// The paper's three tables.
pub const PAPER_TABLES: [PaperTable; 3] = [
    PaperTable {
        title: "Table 1: COB-LM and its boxes",
        variants: &[Variant::Exact, Variant::Boxes, Variant::CobLm],
    },
    PaperTable {
        title: "Table 2: what fine-tuning and the chain of boxes add",
        variants: &[Variant::Lm, Variant::LmFt, Variant::CobLm],
    },
    PaperTable { title: "Table 3: base models", variants: &[Variant::OtherBase, Variant::CobLm] },
];
