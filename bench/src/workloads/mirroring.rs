//! A worker between two Klamm brokers: Klamm's, or for Kafka, MirrorMaker 2's.

use std::fs;
use std::ops::Range;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use tempfile::TempDir;

use super::{GB, MB, PARTITIONS, Scale, bulk};
use crate::clients::{Reader, Writer, consumer_config};
use crate::cluster::{Cluster, Setup, Side};
use crate::distance::sleep_until;
use crate::figures::{Metric, Sample, Target};
use crate::process::Process;
use crate::records::{RECORD_BYTES, Records};
use crate::site::Site;
use crate::system::System;

const CPU: Metric = Metric::new("Worker CPU (s/GB)", 2).with_target(Target::AtMostTimesKafka(0.2));
const RATE: Metric = Metric::new("Written and copied (MB/s)", 0);
const MEMORY: Metric =
    Metric::new("Worker's resident memory, peak (MB)", 0).with_target(Target::Under(64.0));
const BEHIND: Metric =
    Metric::new("100 ms away, behind after 5 s of 50 MB/s (s)", 2).with_target(Target::Under(1.0));
const FAR_MEMORY: Metric =
    Metric::new("100 ms away, resident memory, peak (MB)", 0).with_target(Target::Under(64.0));

const ROUND_TRIP: Duration = Duration::from_millis(100);
const STEADY_SPAN: Duration = Duration::from_secs(5);
const STEADY_BYTES_PER_SECOND: f64 = 50e6;
const WARM_UP_ROUNDS: usize = 3;
const PATIENCE: Duration = Duration::from_secs(180);

/// Both read the same file. Klamm has no use for the lines from `tasks.max` on.
const SETTINGS: &str = "
clusters=source,target
source->target.enabled=true
replication.policy.class=org.apache.kafka.connect.mirror.IdentityReplicationPolicy
replication.factor=1
tasks.max=2
target->source.emit.heartbeats.enabled=false
checkpoints.topic.replication.factor=1
heartbeats.topic.replication.factor=1
offset-syncs.topic.replication.factor=1
offset.storage.replication.factor=1
status.storage.replication.factor=1
config.storage.replication.factor=1
target.producer.batch.size=1000000
target.producer.linger.ms=20
source.consumer.max.poll.records=5000
source.consumer.receive.buffer.bytes=-1
";

pub(crate) fn run(site: &Site, system: System, scale: &Scale) -> Result<Vec<Sample>> {
    let near =
        measure(site, system, scale, None, scale.bulk_records / 2, |pair, writer, numbers| {
            let (bytes, cpu, began) =
                ((numbers.len() * RECORD_BYTES) as f64, pair.worker.cpu()?, Instant::now());
            writer.write(numbers.clone())?;
            pair.await_copies(numbers.end)?;
            Ok(vec![
                (&CPU, (pair.worker.cpu()? - cpu).as_secs_f64() / (bytes / GB)),
                (&RATE, bytes / MB / began.elapsed().as_secs_f64()),
                (&MEMORY, pair.worker.usage()?.peak_mb),
            ])
        })?;
    let count = (STEADY_BYTES_PER_SECOND * STEADY_SPAN.as_secs_f64()) as usize / RECORD_BYTES;
    let far = measure(site, system, scale, Some(ROUND_TRIP), count, |pair, writer, numbers| {
        let began = Instant::now();
        for (sent, number) in numbers.clone().enumerate() {
            if sent % 500 == 0 {
                sleep_until(began + STEADY_SPAN.mul_f64(sent as f64 / count as f64));
            }
            writer.send(number)?;
        }
        writer.flush()?;
        pair.await_copies(numbers.end)?;
        Ok(vec![
            (&BEHIND, (began.elapsed() - STEADY_SPAN).as_secs_f64()),
            (&FAR_MEMORY, pair.worker.usage()?.peak_mb),
        ])
    })?;
    Ok([near, far].concat())
}

struct Pair<'a> {
    worker: Process,
    records: &'a Records,
    /// Of the target.
    consumer: BaseConsumer,
}

/// Has `round` write `count` records, again and again, and then checks the whole copy.
fn measure(
    site: &Site,
    system: System,
    scale: &Scale,
    round_trip: Option<Duration>,
    count: usize,
    round: impl Fn(&Pair, &Writer, Range<usize>) -> Result<Vec<Sample>>,
) -> Result<Vec<Sample>> {
    let distant = Setup { side_listener: round_trip.map(Side::Distant), ..Setup::ONE };
    let mut source = Cluster::started(site, System::Klamm, distant)?;
    let target = Cluster::started(site, System::Klamm, Setup::ONE)?;
    let from = if round_trip.is_some() { source.side_entrance() } else { source.entrance() };
    let from = from.bootstrap_servers();
    let (topic, first) = (source.create_topic(PARTITIONS)?, PARTITIONS as usize);
    let warm_up = if scale.warms_up { WARM_UP_ROUNDS } else { 0 };
    let records = Records::new(&topic.name, 0..PARTITIONS, first + (warm_up + scale.runs) * count);

    let (directory, to) = (TempDir::new_in(&site.scratch)?, target.entrance().bootstrap_servers());
    let file = directory.path().join("mirror.properties");
    fs::write(
        &file,
        format!("{SETTINGS}source.bootstrap.servers={from}\ntarget.bootstrap.servers={to}\n"),
    )?;
    let worker = Process::spawn(system.mirror(site, &file), &directory.path().join("worker.log"))?;
    let pair = Pair { worker, records: &records, consumer: consumer_config(&target).create()? };
    let writer = Writer::new(&source, &records, bulk::SETTINGS)?;
    writer.write(0..first)?;
    pair.await_copies(first)?;

    let mut samples = Vec::new();
    for (number, start) in (first..records.count).step_by(count).enumerate() {
        let taken = round(&pair, &writer, start..start + count)?;
        samples.extend(taken.into_iter().filter(|_| number >= warm_up));
    }
    drop(pair.worker);
    Reader::new(&target, &records, records.count)?.read_all()?;
    Ok(samples)
}

impl Pair<'_> {
    fn await_copies(&self, count: usize) -> Result<()> {
        let (deadline, Records { topic, partitions, .. }) =
            (Instant::now() + PATIENCE, self.records);
        let end = |&partition: &i32| {
            let bounds = self.consumer.fetch_watermarks(topic, partition, Duration::from_secs(1));
            bounds.map_or(0, |(_, end)| end)
        };
        while partitions.iter().map(end).sum::<i64>() < count as i64 {
            ensure!(Instant::now() < deadline, "the copy never got {count} records");
            sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}
