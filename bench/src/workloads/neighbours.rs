//! Latency on a quiet cluster, and beside a reader of cold records and compaction.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use klamm_client::TopicDescription;
use klamm_wire::batch::Compression;

use super::latency::{self, Probe, RATE};
use super::saturation::LARGE_BATCHES;
use super::{PARTITIONS, Scale, beside};
use crate::clients::Reader;
use crate::cluster::{Cluster, NewTopic, Setup};
use crate::figures::{Metric, Sample, Target};
use crate::generator::{BatchShape, Content, Generator};

const HALF: Target = Target::AtMostTimesKafka(0.5);
const P50: Metric = Metric::new("End-to-end, p50 (ms)", 2);
pub(crate) const P99: Metric = Metric::new("End-to-end, p99 (ms)", 2).with_target(HALF);
const P999: Metric = Metric::new("End-to-end, p99.9 (ms)", 2).with_target(HALF);
const P99_BESIDE: Metric = Metric::new("Beside a cold reader and compaction, p99 (ms)", 2);
const GROWTH: Metric = Metric::new("That p99 ÷ the one alone", 2).with_target(Target::Under(2.0));

/// The cleaner would otherwise start at any time within 15 s.
pub(crate) const SETUP: Setup = Setup { settings: &["log.cleaner.backoff.ms=100"], ..Setup::THREE };
const COLD_BYTES_PER_SECOND: f64 = 50e6;
/// This often, every broker gets a log of so many bytes to compact.
const COMPACTION_INTERVAL: Duration = Duration::from_secs(2);
const DIRTY_BYTES: f64 = 20e6;
const DIRTY: NewTopic =
    NewTopic { partitions: 1, replicas: None, config: &[("segment.bytes", "4194304")] };
pub(super) const KEYED_BATCHES: BatchShape =
    BatchShape { records: 1000, content: Content::KeyedJson, compression: Compression::None };

pub(crate) fn run(cluster: &mut Cluster, scale: &Scale) -> Result<[Sample; 5]> {
    let alone = latency::run(cluster, RATE, scale.tail_span)?;
    let crowded = crowded(cluster, scale.tail_span)?.percentile(99.0);
    Ok([
        (&P50, alone.percentile(50.0)),
        (&P99, alone.percentile(99.0)),
        (&P999, alone.percentile(99.9)),
        (&P99_BESIDE, crowded),
        (&GROWTH, crowded / alone.percentile(99.0)),
    ])
}

fn crowded(cluster: &mut Cluster, span: Duration) -> Result<latency::Latencies> {
    let dirty = (0..span.as_secs() / COMPACTION_INTERVAL.as_secs())
        .map(|_| Ok(fill(cluster, DIRTY, KEYED_BATCHES, DIRTY_BYTES)?.0));
    let dirty: Vec<_> = dirty.collect::<Result<_>>()?;
    let cold_bytes = COLD_BYTES_PER_SECOND * span.as_secs_f64();
    let (cold, reader) = fill(cluster, PARTITIONS.into(), LARGE_BATCHES, cold_bytes)?;
    let topic = cluster.create_topic(PARTITIONS)?;
    let records = latency::records(&topic.name, RATE, span);
    let probe = Probe::new(cluster, &records)?;

    let compact = || {
        let start = Instant::now();
        dirty.iter().zip(0..).try_for_each(|(topic, turn)| {
            sleep(start + COMPACTION_INTERVAL * turn - Instant::now());
            cluster.configure(topic, "cleanup.policy", "compact")
        })
    };
    let neighbours = || beside(|| reader.read_at(COLD_BYTES_PER_SECOND), compact);
    let (latencies, _) = beside(|| probe.run(RATE), neighbours)?;

    Reader::check_count(cluster, &records)?;
    cluster.wait_until("compaction", |cluster| {
        dirty.iter().try_for_each(|topic| {
            let left = cluster.stored_bytes(topic)? as f64 / cluster.size() as f64;
            ensure!(left < DIRTY_BYTES / 2.0, "{} still has {left} bytes", topic.name);
            Ok(())
        })
    })?;
    [topic, cold].iter().chain(&dirty).try_for_each(|topic| cluster.delete_topic(topic))?;
    Ok(latencies)
}

/// A new topic that holds so many bytes, and none in the page cache.
fn fill(
    cluster: &mut Cluster,
    topic: NewTopic,
    shape: BatchShape,
    bytes: f64,
) -> Result<(TopicDescription, Generator)> {
    let topics = [cluster.create_topic(topic)?];
    let mut generator =
        Generator::new(cluster, cluster.entrance(), &topics, shape, cluster.size())?;
    generator.write_everywhere(cluster)?;
    generator.write(bytes as usize / generator.batch_bytes(), 1)?;
    let [topic] = topics;
    cluster.evict(&topic)?;
    Ok((topic, generator))
}
