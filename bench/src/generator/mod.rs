//! A client that costs less than the broker that it loads.
//!
//! It speaks the protocol as an idempotent producer with `acks=all` does, on one thread, and never
//! handles a single record. It keeps count of what is acknowledged, and its reads fail unless they
//! find exactly that.

mod batches;
mod reading;
mod writing;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use klamm_client::TopicDescription;
use klamm_wire::{NodeId, PartitionId, ProducerId};
use tokio::runtime::{self, Runtime};

use self::batches::Batches;
pub(crate) use self::batches::{BatchShape, Content};
use self::writing::Producer;
use crate::cluster::{Cluster, Entrance};

pub(crate) struct Generator {
    runtime: Runtime,
    entrance: Entrance,
    batches: Batches,
    leaders: BTreeMap<PartitionId, NodeId>,
    producers: Vec<Producer>,
}

/// How many records each producer has in each partition.
type Tally = BTreeMap<(PartitionId, ProducerId), i32>;

impl Generator {
    /// Gives each producer a connection and an id. They are dealt in turn to the leaders, and each
    /// writes to all the partitions of its own.
    pub(crate) fn new(
        cluster: &mut Cluster,
        entrance: Entrance,
        topics: &[TopicDescription],
        shape: BatchShape,
        producers: usize,
    ) -> Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let leaders = leaders(topics)?;
        let shares = by_leader(&leaders);
        let producer = |(&leader, partitions): (_, &Vec<_>)| {
            cluster.wait_until("a producer id", |_| {
                runtime.block_on(Producer::new(&entrance, leader, partitions.clone()))
            })
        };
        let producers =
            shares.iter().cycle().take(producers).map(producer).collect::<Result<_>>()?;
        Ok(Self { runtime, entrance, batches: Batches::new(shape), leaders, producers })
    }

    /// Of all that has been acknowledged.
    pub(crate) fn records(&self) -> usize {
        self.acknowledged().values().map(|&records| records as usize).sum()
    }

    pub(crate) fn value_bytes(&self) -> usize {
        self.records() / self.batches.records * self.batches.value_bytes
    }

    /// Of one batch as it is sent, roughly.
    pub(crate) fn batch_bytes(&self) -> usize {
        self.batches.size()
    }

    fn acknowledged(&self) -> Tally {
        self.producers.iter().flat_map(Producer::acknowledged).collect()
    }

    /// Asks who leads its partitions now.
    pub(crate) fn find_leaders(&mut self, cluster: &Cluster) -> Result<()> {
        let mut topics = cluster.ask(async |admin| admin.describe_topics(None).await)?;
        topics.retain(|it| self.leaders.contains_key(&PartitionId { topic: it.id, index: 0 }));
        self.leaders.extend(leaders(&topics)?);
        Ok(())
    }
}

fn leaders(topics: &[TopicDescription]) -> Result<BTreeMap<PartitionId, NodeId>> {
    let mut leaders = BTreeMap::new();
    for topic in topics {
        for partition in &topic.partitions {
            let id = PartitionId { topic: topic.id, index: partition.partition_index };
            leaders.insert(id, partition.leader_id.context("a partition has no leader")?);
        }
    }
    Ok(leaders)
}

fn by_leader<'a>(
    leaders: impl IntoIterator<Item = (&'a PartitionId, &'a NodeId)>,
) -> BTreeMap<NodeId, Vec<PartitionId>> {
    let mut shares = BTreeMap::<_, Vec<_>>::new();
    for (&partition, &leader) in leaders {
        shares.entry(leader).or_default().push(partition);
    }
    shares
}
