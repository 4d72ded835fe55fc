//! The hardware that a replica could have, each at its lowest price.

use std::sync::Arc;

use super::results::ReplicaPrice;
use crate::catalog::{Gpu, NodeType};
use crate::perf::{Device, DevicePart};
use crate::units::Money;

const TENSOR_PARALLEL_SIZES: [u32; 4] = [1, 2, 4, 8];

pub(crate) struct Offer {
    pub device: Device,
    pub price: Option<ReplicaPrice>,
}

/// What an hour of a node costs, if it can be had.
pub(crate) type NodePrice<'a> = &'a dyn Fn(&NodeType) -> Option<Money>;

impl Offer {
    pub fn cpus(node: &Arc<NodeType>, node_price: NodePrice) -> Self {
        Self::on(node, DevicePart::Cpu, 1, node_price)
    }

    fn on(node: &Arc<NodeType>, part: DevicePart, replicas: u32, node_price: NodePrice) -> Self {
        let price = node_price(node).map(|hourly| ReplicaPrice {
            node: node.name.clone(),
            replicas_per_node: replicas,
            per_replica_hour: hourly * f64::from(replicas).recip(),
            priced_on: node.priced_on.map(|date| date.to_string()),
        });
        Self {
            device: Device {
                node: node.clone(),
                part,
            },
            price,
        }
    }

    /// Every slice and tensor-parallel size of a GPU. A slice that takes all of the GPU could only
    /// be slower than it.
    pub fn parts_of(gpu: &Arc<Gpu>, nodes: &[&Arc<NodeType>], node_price: NodePrice) -> Vec<Self> {
        let slices = gpu.mig.iter().flat_map(|mig| {
            let smaller = (0..)
                .zip(&mig.profiles)
                .filter(|(_, profile)| profile.compute < mig.compute_slices);
            smaller.map(|(id, _)| (DevicePart::Slice(id), mig.most(id), 1))
        });
        let parts =
            slices.chain(TENSOR_PARALLEL_SIZES.map(|gpus| (DevicePart::Whole(gpus), 1, gpus)));
        let offer = |(part, replicas, for_gpus): (DevicePart, u32, u32)| {
            let holds_it = |node: &&&Arc<NodeType>| {
                node.gpu.as_ref().is_some_and(|held| held.name == gpu.name) && node.gpus >= for_gpus
            };
            let offers = nodes.iter().filter(holds_it);
            let offers = offers
                .map(|node| Self::on(node, part, node.gpus / for_gpus * replicas, node_price));
            let priced =
                offers.filter_map(|offer| Some((offer.price.as_ref()?.per_replica_hour, offer)));
            if let Some((_, cheapest)) = priced.min_by(|(a, _), (b, _)| a.total_cmp(b)) {
                return Some(cheapest);
            }
            let node = Arc::new(NodeType::holding(gpu, for_gpus).ok()?);
            Some(Self {
                device: Device { node, part },
                price: None,
            })
        };
        parts.filter_map(offer).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Catalog;

    #[test]
    fn replica_pays_its_share_of_the_cheapest_node_that_holds_it() {
        let catalog = Catalog::builtin();
        let nodes =
            ["aws-p4de.24xlarge", "gcp-a2-ultragpu-1g"].map(|name| catalog.node(name).unwrap());
        let price = |node: &NodeType| Some(Money::new(if node.gpus == 8 { 56.0 } else { 3.5 }));
        let offers = Offer::parts_of(catalog.gpu("a100-80gb-sxm").unwrap(), &nodes, &price);
        let hourly: Vec<f64> = offers
            .iter()
            .map(|offer| offer.price.as_ref().unwrap().per_replica_hour.amount())
            .collect();
        // 7, 4, 3, 2 and 1 slices fit on the lone GPU. Two GPUs or more need the large node.
        let expected = [0.5, 0.875, 3.5 / 3.0, 1.75, 3.5, 3.5, 14.0, 28.0, 56.0];
        assert_eq!(hourly.len(), expected.len());
        assert!(
            hourly
                .iter()
                .zip(expected)
                .all(|(found, expected)| (found - expected).abs() < 1e-9),
            "{hourly:?}"
        );
    }
}
