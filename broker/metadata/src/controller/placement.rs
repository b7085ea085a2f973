//! Where new partitions go.
//!
//! Each replica goes to the broker that is best by these measures, in this order: it is active; its
//! rack holds the fewest of the partition's replicas; it holds the fewest of the topic's; it holds the
//! fewest in the cluster. Leaders are spread the same way, and so are the replicas that take over
//! from each leader, so that a failed broker's load does not fall on one neighbour.

use std::collections::BTreeMap;

use klamm_wire::{NodeId, TopicId};

use crate::Image;

/// Compares by the count in the topic, then by the count in the cluster.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Load {
    topic: u32,
    cluster: u32,
}

impl Load {
    fn add(&mut self, in_topic: bool) {
        self.topic += u32::from(in_topic);
        self.cluster += 1;
    }
}

#[derive(Default)]
struct Broker<'a> {
    fenced: bool,
    rack: Option<&'a str>,
    replicas: Load,
    leaders: Load,
    /// How many partitions it is second in line for, by their preferred leader.
    seconds: BTreeMap<NodeId, Load>,
}

/// The replicas of `count` more partitions of `topic`, preferred leader first.
///
/// The cluster must have `replication_factor` brokers or more.
pub(super) fn place(
    image: &Image,
    topic: TopicId,
    count: usize,
    replication_factor: usize,
) -> Vec<Vec<NodeId>> {
    let mut brokers = current_load(image, topic);
    // All leaders come first, so that followers can even out what the leaders leave uneven.
    let mut partitions: Vec<_> = (0..count).map(|_| vec![add_leader(&mut brokers)]).collect();
    for replicas in &mut partitions {
        while replicas.len() < replication_factor {
            replicas.push(add_follower(&mut brokers, replicas));
        }
        let leader = replicas[0];
        let followers = &mut replicas[1..];
        followers.sort_by_key(|node| {
            (brokers[node].fenced, brokers[node].seconds.get(&leader).copied())
        });
        if let Some(second) = followers.first().and_then(|node| brokers.get_mut(node)) {
            second.seconds.entry(leader).or_default().add(true);
        }
    }
    partitions
}

fn current_load(image: &Image, topic: TopicId) -> BTreeMap<NodeId, Broker<'_>> {
    let mut brokers = BTreeMap::new();
    for node in image.brokers() {
        let rack = node.registration.rack.as_deref();
        brokers.insert(node.id(), Broker { fenced: !node.is_active(), rack, ..Broker::default() });
    }
    for (id, partition) in image.partitions() {
        let in_topic = id.topic == topic;
        for (position, node) in partition.nodes().enumerate() {
            let Some(broker) = brokers.get_mut(&node) else { continue };
            broker.replicas.add(in_topic);
            match position {
                0 => broker.leaders.add(in_topic),
                1 => broker.seconds.entry(partition.replicas[0].node).or_default().add(in_topic),
                _ => {}
            }
        }
    }
    brokers
}

fn add_leader(brokers: &mut BTreeMap<NodeId, Broker>) -> NodeId {
    let (&node, broker) = (brokers.iter_mut())
        .min_by_key(|(_, broker)| (broker.fenced, broker.leaders, broker.replicas))
        .expect("the cluster has a broker");
    broker.leaders.add(true);
    broker.replicas.add(true);
    node
}

fn add_follower(brokers: &mut BTreeMap<NodeId, Broker>, chosen: &[NodeId]) -> NodeId {
    let racks: Vec<_> = chosen.iter().filter_map(|node| brokers[node].rack).collect();
    let (&node, broker) = (brokers.iter_mut().filter(|(node, _)| !chosen.contains(node)))
        .min_by_key(|(_, broker)| {
            let in_rack = racks.iter().filter(|&&rack| Some(rack) == broker.rack).count();
            (broker.fenced, in_rack, broker.replicas, broker.seconds.get(&chosen[0]).copied())
        })
        .expect("the cluster has as many brokers as a partition has replicas");
    broker.replicas.add(true);
    node
}
