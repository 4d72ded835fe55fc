//! The CPUs and memory that are free beside enough GPUs, so that many jobs can be checked against
//! one scan of the nodes.

use smallvec::SmallVec;

use super::{Cluster, Host, Portion, Shape};

/// None of them holds another.
#[derive(Clone, Default)]
pub(crate) struct FreeHosts(SmallVec<[Host; 8]>);

impl FreeHosts {
    pub fn hold(&self, host: Host) -> bool {
        self.0.iter().any(|free| free.holds(host))
    }

    fn add(&mut self, host: Host) {
        if !self.hold(host) {
            self.0.retain(|free| !host.holds(*free));
            self.0.push(host);
        }
    }
}

impl Cluster<'_> {
    /// A need of one of these shapes fits just if they hold its host. None unless all are of whole
    /// GPUs on one node.
    pub fn free_hosts<'s>(&self, shapes: impl Iterator<Item = &'s Shape>) -> Option<FreeHosts> {
        let mut hosts = FreeHosts::default();
        for shape in shapes {
            let Shape::OneNode(ways) = shape else {
                return None;
            };
            for &(pool, portion) in ways {
                let Portion::Whole(gpus) = portion else {
                    return None;
                };
                let index = &self.indexes[pool];
                for node in index
                    .free_counts(gpus)
                    .flat_map(|free| index.with_whole(free))
                {
                    hosts.add(self.nodes[node].room.host);
                }
            }
        }
        Some(hosts)
    }
}
