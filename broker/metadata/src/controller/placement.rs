//! Where new partitions go.
//!
//! Each replica goes to the broker that is best by these measures, in this order: it is active; its
//! rack holds the fewest of the partition's replicas; it holds the fewest of the topic's; it holds the
//! fewest in the cluster. Leaders are spread the same way, and so are the replicas that take over
//! from each leader, so that a failed broker's load does not fall on one neighbour.

use std::collections::BTreeMap;

use klamm_wire::{ApiError, ErrorCode, NodeId};

use crate::{Image, Partition, Topic};

/// Each partition's replicas, preferred leader first.
pub(super) type Assignment = Vec<Vec<NodeId>>;

/// Compares by the count in the topic being placed, then by the count in the cluster.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Load {
    topic: u32,
    cluster: u32,
}

impl Load {
    fn add(&mut self) {
        self.topic += 1;
        self.cluster += 1;
    }
}

#[derive(Default)]
struct Broker {
    fenced: bool,
    rack: Option<String>,
    replicas: Load,
    leaders: Load,
    /// How many partitions it is second in line for, by their preferred leader.
    seconds: BTreeMap<NodeId, Load>,
}

/// The brokers' loads. Counting them takes a pass over the cluster, so a request does it once.
pub(super) struct Placement {
    brokers: BTreeMap<NodeId, Broker>,
}

impl Placement {
    pub(super) fn new(image: &Image) -> Self {
        let brokers = image.brokers().map(|node| {
            let rack = node.registration.rack.clone();
            (node.id(), Broker { fenced: !node.is_active(), rack, ..Broker::default() })
        });
        let mut placement = Self { brokers: brokers.collect() };
        for (_, partition) in image.partitions() {
            placement.count(partition, |load| load.cluster += 1);
        }
        placement
    }

    /// Places `count` partitions of a new topic, or more of `topic`.
    pub(super) fn place(
        &mut self,
        topic: Option<&Topic>,
        count: usize,
        replication_factor: usize,
    ) -> Result<Assignment, ApiError> {
        self.check_brokers(replication_factor)?;
        for Broker { replicas, leaders, seconds, .. } in self.brokers.values_mut() {
            seconds.values_mut().chain([replicas, leaders]).for_each(|load| load.topic = 0);
        }
        for partition in topic.into_iter().flat_map(|topic| &topic.partitions) {
            self.count(partition, |load| load.topic += 1);
        }

        // All leaders come first, so that followers can even out what the leaders leave uneven.
        let mut partitions: Assignment = (0..count).map(|_| vec![self.add_leader()]).collect();
        for replicas in &mut partitions {
            while replicas.len() < replication_factor {
                replicas.push(self.add_follower(replicas));
            }
            let (leader, followers) = (replicas[0], &mut replicas[1..]);
            followers.sort_by_key(|node| {
                let broker = &self.brokers[node];
                (broker.fenced, broker.seconds.get(&leader).copied())
            });
            if let Some(second) = followers.first().and_then(|node| self.brokers.get_mut(node)) {
                second.seconds.entry(leader).or_default().add();
            }
        }
        Ok(partitions)
    }

    fn check_brokers(&self, replication_factor: usize) -> Result<(), ApiError> {
        let brokers = self.brokers.len();
        let problem = if brokers < replication_factor {
            format!(
                "A replication factor of {replication_factor} needs as many brokers; the cluster has {brokers}."
            )
        } else if self.brokers.values().all(|broker| broker.fenced) {
            "Every broker is fenced.".to_owned()
        } else {
            return Ok(());
        };
        Err(ApiError::new(ErrorCode::INVALID_REPLICATION_FACTOR, problem))
    }

    fn count(&mut self, partition: &Partition, add: fn(&mut Load)) {
        for (position, node) in partition.nodes().enumerate() {
            let Some(broker) = self.brokers.get_mut(&node) else { continue };
            add(&mut broker.replicas);
            match position {
                0 => add(&mut broker.leaders),
                1 => add(broker.seconds.entry(partition.replicas[0].node).or_default()),
                _ => {}
            }
        }
    }

    fn add_leader(&mut self) -> NodeId {
        let (&node, broker) = (self.brokers.iter_mut())
            .min_by_key(|(_, broker)| (broker.fenced, broker.leaders, broker.replicas))
            .expect("the cluster has a broker");
        broker.leaders.add();
        broker.replicas.add();
        node
    }

    fn add_follower(&mut self, chosen: &[NodeId]) -> NodeId {
        let racks: Vec<_> =
            chosen.iter().filter_map(|node| self.brokers[node].rack.clone()).collect();
        let (&node, broker) = (self.brokers.iter_mut().filter(|(node, _)| !chosen.contains(node)))
            .min_by_key(|(_, broker)| {
                let in_rack =
                    racks.iter().filter(|&rack| Some(rack) == broker.rack.as_ref()).count();
                (broker.fenced, in_rack, broker.replicas, broker.seconds.get(&chosen[0]).copied())
            })
            .expect("the cluster has as many brokers as a partition has replicas");
        broker.replicas.add();
        node
    }
}
