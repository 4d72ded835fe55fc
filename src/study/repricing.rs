//! One price, changed.

use std::sync::Arc;

use super::{Design, Finance};
use crate::catalog::NodeType;

#[derive(Clone, Debug)]
pub(crate) enum Price {
    /// To buy one of this type.
    Node(String),
    Cloud,
    Electricity,
}

/// An outcome holds no money, so this never causes a simulation.
#[derive(Clone, Debug)]
pub(crate) struct PriceChange {
    pub price: Price,
    pub factor: f64,
}

impl PriceChange {
    pub fn finance(&self, finance: &Finance) -> Finance {
        let mut finance = finance.clone();
        if matches!(self.price, Price::Electricity) {
            finance.electricity = finance.electricity * self.factor;
        }
        finance
    }

    pub fn design(&self, design: &Design) -> Design {
        let mut design = design.clone();
        for pool in &mut design.pools {
            let mut node = NodeType::clone(&pool.node);
            match &self.price {
                // The maintenance of those already owned follows it, as it would in the file.
                Price::Node(name) if node.name == *name => {
                    node.price = node.price.map(|price| price * self.factor);
                }
                Price::Cloud => {
                    node.hourly = node.hourly.times(self.factor);
                }
                _ => continue,
            }
            pool.node = Arc::new(node);
        }
        design
    }
}
