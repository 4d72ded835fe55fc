//! The hardware that a replica could have, each at its lowest price.

use std::sync::Arc;

use super::results::ReplicaPrice;
use crate::catalog::{Catalog, Gpu, NodeType};
use crate::perf::{Device, DevicePart, Engine, Layout, Roofline};
use crate::units::Money;

const TENSOR_PARALLEL_SIZES: [u32; 4] = [1, 2, 4, 8];

#[derive(Clone)]
pub(crate) struct Offer {
    pub device: Device,
    pub layout: Layout,
    pub price: Option<ReplicaPrice>,
}

/// What an hour of a node costs, if it can be had.
pub(crate) type NodePrice<'a> = &'a dyn Fn(&NodeType) -> Option<Money>;

impl Offer {
    pub fn cpus(node: &Arc<NodeType>, node_price: NodePrice) -> Self {
        Self::on(node, DevicePart::Cpu, 1, node_price)
    }

    fn on(node: &Arc<NodeType>, part: DevicePart, replicas: u32, node_price: NodePrice) -> Self {
        let device = Device {
            node: node.clone(),
            part,
        };
        let price = node_price(node).map(|hourly| ReplicaPrice {
            node: node.name.clone(),
            replicas_per_node: replicas,
            nodes_per_replica: device.nodes(),
            per_replica_hour: hourly * (f64::from(device.nodes()) / f64::from(replicas)),
            priced_on: node.priced_on.map(|date| date.to_string()),
        });
        Self {
            device,
            layout: Layout::default(),
            price,
        }
    }

    pub fn name(&self) -> String {
        match self.layout == Layout::default() {
            true => self.device.to_string(),
            false => format!("{}, {}", self.device, self.layout),
        }
    }

    pub fn engine(&self, engine: &Engine) -> Engine {
        Engine {
            layout: self.layout,
            ..engine.clone()
        }
    }

    /// For the offers of one GPU: adds those over several nodes where the model calls for them, and
    /// gives each the engine's layout or, if that is left open, each that is worth a try.
    pub fn for_engine(
        mut offers: Vec<Self>,
        engine: &Engine,
        is_open: bool,
        catalog: &Catalog,
        node_price: NodePrice,
    ) -> Vec<Self> {
        let model = catalog.model(&engine.model).ok();
        let fits = |offer: &&Self| {
            Roofline::new(catalog, engine, &offer.device)
                .is_some_and(|roofline| roofline.kv_tokens().is_ok())
        };
        let fewest = offers
            .iter()
            .filter(fits)
            .map(|offer| offer.device.part.gpus())
            .min();
        if let Some((model, largest)) = model.zip(offers.last()) {
            let node = largest.device.node.clone();
            for gpus in Layout::sizes_beyond_a_node(model, &node, fewest) {
                offers.push(Self::on(&node, DevicePart::Whole(gpus), 1, node_price));
            }
        }
        let in_layouts = |offer: Self| {
            let layouts = match model.filter(|_| is_open) {
                Some(model) => Layout::worth_trying(model, &offer.device),
                None => vec![engine.layout],
            };
            layouts.into_iter().map(move |layout| Self {
                layout,
                ..offer.clone()
            })
        };
        offers.into_iter().flat_map(in_layouts).collect()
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
                layout: Layout::default(),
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
