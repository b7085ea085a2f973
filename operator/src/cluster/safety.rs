//! When a broker may stop. Restarts and evictions both obey these rules.

use std::collections::BTreeSet;

use klamm_wire::NodeId;

use super::nodes;
use super::observe::{Brokers, Partition};

/// With fewer, no voter could ever stop.
const MIN_SAFE_VOTERS: i32 = 3;
const MAX_NAMED_TOPICS: usize = 5;

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub(super) enum Hazard {
    #[error("{topic}-{index} would fall below its min.insync.replicas of {min_isr}")]
    MinIsr { topic: String, index: i32, min_isr: usize },
    #[error("the quorum would lose its majority")]
    Majority,
}

pub(super) fn may_stop(node: NodeId, brokers: &Brokers, voters: i32) -> Result<(), Hazard> {
    let needs_node = |partition: &&Partition| {
        partition.has_spare_replica()
            && partition.isr.contains(&node)
            && partition.isr.len() <= partition.min_isr
    };
    if let Some(partition) = brokers.partitions.iter().find(needs_node) {
        let Partition { topic, index, min_isr, .. } = partition.clone();
        return Err(Hazard::MinIsr { topic, index, min_isr });
    }
    // A broker is unfenced only once it has caught up with the metadata log.
    let others = nodes(voters).filter(|voter| *voter != node && brokers.unfenced.contains(voter));
    let votes = voters >= MIN_SAFE_VOTERS && node.0 < voters;
    if votes && others.count() as i32 <= voters / 2 {
        return Err(Hazard::Majority);
    }
    Ok(())
}

/// A partition whose ISR `node` has yet to join.
pub(super) fn lagging(node: NodeId, brokers: &Brokers) -> Option<&Partition> {
    (brokers.partitions.iter())
        .find(|partition| partition.replicas.contains(&node) && !partition.isr.contains(&node))
}

/// What no waiting could make safe, and so does not hold up a restart.
pub(super) fn warnings(brokers: &Brokers, voters: i32) -> Vec<String> {
    let mut warnings = Vec::new();
    if voters < MIN_SAFE_VOTERS {
        warnings.push(
            "Only broker 0 votes: while it is down, no topic can change and no leader is elected."
                .to_owned(),
        );
    }
    let fragile = brokers.partitions.iter().filter(|partition| !partition.has_spare_replica());
    let topics = BTreeSet::from_iter(fragile.map(|partition| partition.topic.as_str()));
    if !topics.is_empty() {
        let named = Vec::from_iter(topics.iter().copied().take(MAX_NAMED_TOPICS)).join(", ");
        let more = if topics.len() > MAX_NAMED_TOPICS { " and others" } else { "" };
        warnings.push(format!(
            "Restarting a broker interrupts writes to topics with no more replicas than their \
            min.insync.replicas: {named}{more}."
        ));
    }
    warnings
}

impl Partition {
    fn has_spare_replica(&self) -> bool {
        self.replicas.len() > self.min_isr
    }
}
