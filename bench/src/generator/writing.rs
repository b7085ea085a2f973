//! The generator's producers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use futures::stream::{FuturesUnordered, TryStreamExt};
use klamm_client::{Connection, millis};
use klamm_wire::batch::ProducerStamp;
use klamm_wire::messages::{InitProducerIdRequest, ProducePartition, ProduceRequest, ProduceTopic};
use klamm_wire::{ErrorCode, NodeId, PartitionId, ProducerId, Records};

use super::{Batches, Generator, by_leader};
use crate::clients::PATIENCE;
use crate::cluster::{Cluster, Entrance};

pub(super) struct Producer {
    connection: Connection,
    partitions: Vec<PartitionId>,
    /// Where in `partitions` its next request starts.
    turn: usize,
    sequences: Sequences,
}

/// What makes a producer idempotent.
struct Sequences {
    id: ProducerId,
    epoch: i16,
    next: BTreeMap<PartitionId, i32>,
}

impl Generator {
    /// Sends so many requests in all, each producer its next as soon as its last is answered.
    pub(crate) fn write(&mut self, requests: usize, batches_per_request: usize) -> Result<()> {
        let (each, batches) = (requests / self.producers.len(), &self.batches);
        let writes = self.producers.iter_mut().map(async |producer| {
            for _ in 0..each {
                let partitions = producer.next_partitions(batches_per_request);
                let refused = producer
                    .sequences
                    .write(&mut producer.connection, batches, &partitions)
                    .await?;
                ensure!(refused.is_empty(), "a write failed: {:?}", refused.first_key_value());
            }
            Ok(())
        });
        self.runtime.block_on(FuturesUnordered::from_iter(writes).try_collect())
    }

    /// Writes a batch to every partition, at whichever broker comes to lead it.
    pub(crate) fn write_everywhere(&mut self, cluster: &mut Cluster) -> Result<()> {
        let mut pending = BTreeSet::from_iter(self.leaders.keys().copied());
        cluster.wait_until("a write to every partition", |cluster| {
            self.find_leaders(cluster)?;
            let Self { runtime, entrance, batches, leaders, producers } = self;
            let producer = producers.first_mut().context("there is no producer")?;
            let mut shares = by_leader(leaders.iter().filter(|(id, _)| pending.contains(id)));
            shares.retain(|&leader, _| cluster.running().any(|id| id == leader));
            for (leader, partitions) in shares {
                let connection = &mut runtime.block_on(entrance.connect(leader))?;
                let refused =
                    runtime.block_on(producer.sequences.write(connection, batches, &partitions))?;
                for written in partitions.iter().filter(|id| !refused.contains_key(id)) {
                    pending.remove(written);
                }
            }
            ensure!(pending.is_empty(), "{} partitions have taken none", pending.len());
            Ok(())
        })
    }
}

impl Producer {
    pub(super) async fn new(
        entrance: &Entrance,
        leader: NodeId,
        partitions: Vec<PartitionId>,
    ) -> Result<Self> {
        let mut connection = entrance.connect(leader).await?;
        let granted = connection.call(&InitProducerIdRequest::default()).await?;
        granted.error_code.check(None)?;
        let id = granted.producer_id.context("no producer id")?;
        let sequences = Sequences { id, epoch: granted.producer_epoch, next: BTreeMap::new() };
        Ok(Self {
            connection,
            turn: rand::random_range(0..partitions.len()),
            partitions,
            sequences,
        })
    }

    pub(super) fn acknowledged(&self) -> impl Iterator<Item = ((PartitionId, ProducerId), i32)> {
        let Sequences { id, next, .. } = &self.sequences;
        next.iter().map(|(&partition, &records)| ((partition, *id), records))
    }

    fn next_partitions(&mut self, count: usize) -> Vec<PartitionId> {
        let turns = self.turn..self.turn + count;
        self.turn = turns.end;
        turns.map(|turn| self.partitions[turn % self.partitions.len()]).collect()
    }
}

impl Sequences {
    /// Sends each partition its next batch. Returns those that refused it.
    async fn write(
        &mut self,
        connection: &mut Connection,
        batches: &Batches,
        partitions: &[PartitionId],
    ) -> Result<BTreeMap<PartitionId, ErrorCode>> {
        let partition = |id: &PartitionId| {
            let base_sequence = self.next.get(id).copied().unwrap_or(0);
            let stamp = ProducerStamp { id: self.id, epoch: self.epoch, base_sequence };
            ProducePartition {
                index: id.index,
                records: Records::Loaded(batches.make(id.index, stamp)),
            }
        };
        let topic = |ids: &[PartitionId]| ProduceTopic {
            topic_id: ids[0].topic,
            partition_data: ids.iter().map(partition).collect(),
            ..Default::default()
        };
        let topic_data = partitions.chunk_by(|a, b| a.topic == b.topic).map(topic).collect();
        let request = ProduceRequest {
            acks: -1,
            timeout_ms: millis(PATIENCE),
            topic_data,
            ..Default::default()
        };

        let mut refused = BTreeMap::new();
        for topic in connection.call(&request).await?.responses {
            for outcome in topic.partition_responses {
                let id = PartitionId { topic: topic.topic_id, index: outcome.index };
                match outcome.error_code {
                    ErrorCode::NONE => *self.next.entry(id).or_default() += batches.records as i32,
                    code => drop(refused.insert(id, code)),
                }
            }
        }
        Ok(refused)
    }
}
