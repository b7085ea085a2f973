//! The generator's consumer.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use klamm_client::Connection;
use klamm_wire::batch::Batch;
use klamm_wire::messages::{FetchPartition, FetchRequest, FetchTopic};
use klamm_wire::{Offset, PartitionId};
use tokio::time::{Instant, sleep_until};

use super::{Generator, Tally, by_leader};

/// The defaults of Java's consumer and librdkafka's.
const FETCH_BYTES: i32 = 50 << 20;
const PARTITION_BYTES: i32 = 1 << 20;

/// The partitions that have more, and where that starts.
type Positions = BTreeMap<PartitionId, Offset>;

impl Generator {
    /// Reads every partition to its end. Fails unless that gives each acknowledged batch once, in
    /// its producer's order and byte for byte, and no other.
    pub(crate) fn read(&self) -> Result<()> {
        self.read_at(f64::INFINITY)
    }

    pub(crate) fn read_at(&self, bytes_per_second: f64) -> Result<()> {
        let mut found = Tally::new();
        self.runtime.block_on(async {
            let mut due = Instant::now();
            for (leader, partitions) in by_leader(&self.leaders) {
                let mut connection = self.entrance.connect(leader).await?;
                let mut positions = partitions.into_iter().map(|id| (id, Offset(0))).collect();
                while let Some(bytes) =
                    self.fetch(&mut connection, &mut positions, &mut found).await?
                {
                    due += Duration::from_secs_f64(bytes as f64 / bytes_per_second);
                    if Instant::now() < due {
                        sleep_until(due).await;
                    }
                }
            }
            anyhow::Ok(())
        })?;
        ensure!(
            found == self.acknowledged(),
            "the topics hold other batches than were acknowledged"
        );
        Ok(())
    }

    /// Returns how many bytes it got, or `None` at the end.
    async fn fetch(
        &self,
        connection: &mut Connection,
        positions: &mut Positions,
        found: &mut Tally,
    ) -> Result<Option<usize>> {
        if positions.is_empty() {
            return Ok(None);
        }
        let response = connection.call(&request(positions)).await?;
        response.error_code.check(None)?;
        let mut bytes = 0;
        for topic in response.responses {
            for partition in topic.partitions {
                partition.error_code.check(None)?;
                let id = PartitionId { topic: topic.topic_id, index: partition.partition_index };
                let position = positions.get_mut(&id).context("a partition came unasked")?;
                for batch in Batch::all(&partition.records.into_bytes()) {
                    let batch = batch?;
                    self.check(id, *position, &batch, found)?;
                    (*position, bytes) = (batch.header.end_offset(), bytes + batch.bytes.len());
                }
                if Some(*position) == partition.high_watermark {
                    positions.remove(&id);
                }
            }
        }
        Ok(Some(bytes))
    }

    fn check(&self, id: PartitionId, at: Offset, batch: &Batch, found: &mut Tally) -> Result<()> {
        let stamp = batch.header.producer.context("a batch has no producer")?;
        let sequence = found.entry((id, stamp.id)).or_default();
        ensure!(
            (batch.header.base_offset, stamp.base_sequence) == (at, *sequence)
                && self.batches.has_made(id.index, stamp, batch),
            "{id} gave a wrong batch for offset {at}"
        );
        *sequence += batch.header.record_count;
        Ok(())
    }
}

fn request(positions: &Positions) -> FetchRequest {
    let partition = |&(id, &fetch_offset): &(&PartitionId, &Offset)| FetchPartition {
        partition: id.index,
        fetch_offset,
        partition_max_bytes: PARTITION_BYTES,
        ..Default::default()
    };
    let topic = |positions: &[(&PartitionId, &Offset)]| FetchTopic {
        topic_id: positions[0].0.topic,
        partitions: positions.iter().map(partition).collect(),
        ..Default::default()
    };
    let positions = Vec::from_iter(positions);
    let topics = positions.chunk_by(|(a, _), (b, _)| a.topic == b.topic).map(topic).collect();
    FetchRequest { max_bytes: FETCH_BYTES, topics, ..Default::default() }
}
