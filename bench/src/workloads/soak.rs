//! Half an hour of steady writes under retention, while topics and clients come and go.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use klamm_client::TopicDescription;

use super::latency::{self, Probe, RATE};
use super::neighbours::KEYED_BATCHES;
use super::{PARTITIONS, Scale, beside};
use crate::clients::{Reader, Writer};
use crate::cluster::{Cluster, NewTopic, Setup, scrape};
use crate::figures::{Metric, Sample, Target};
use crate::generator::Generator;
use crate::process::Usage;
use crate::records::Records;

/// At their defaults, what a client leaves behind is kept for days. Here it expires many times over.
pub(crate) const SETUP: Setup = Setup {
    serves_metrics: true,
    settings: &[
        "log.retention.check.interval.ms=5000",
        "producer.id.expiration.ms=60000",
        "transactional.id.expiration.ms=60000",
        "offsets.retention.minutes=1",
        "offsets.retention.check.interval.ms=5000",
        "group.initial.rebalance.delay.ms=0",
    ],
    ..Setup::THREE
};
const RETAINED: NewTopic = NewTopic {
    partitions: PARTITIONS,
    replicas: None,
    config: &[("segment.bytes", "4194304"), ("retention.ms", "30000")],
};
const COMPACTED: NewTopic =
    NewTopic { config: &[("segment.bytes", "1048576"), ("cleanup.policy", "compact")], ..RETAINED };
const ROUND: Duration = Duration::from_secs(1);
const RECORDS_PER_ROUND: usize = 600;
const BATCHES_PER_ROUND: usize = 12;
const GROUP_PROTOCOLS: [&str; 2] = ["classic", "consumer"];
/// The second of so many stretches is compared with the last. The first is for filling up.
const STRETCHES: usize = 6;

const FLAT: Target = Target::Under(1.1);
const ROUNDS: Metric = Metric::new("Rounds, each with a new topic, producers and group", 0);
const MEMORY: [Metric; 3] = [
    Metric::new("Resident memory, second sixth of the run (MB)", 1),
    Metric::new("Resident memory, last sixth (MB)", 1),
    Metric::new("Memory, last ÷ second", 2).with_target(FLAT),
];
const DESCRIPTORS: [Metric; 3] = [
    Metric::new("Open descriptors, second sixth", 0),
    Metric::new("Open descriptors, last sixth", 0),
    Metric::new("Descriptors, last ÷ second", 2).with_target(FLAT),
];

pub(crate) fn run(cluster: &mut Cluster, scale: &Scale) -> Result<Vec<Sample>> {
    let steady = cluster.create_topic(RETAINED)?;
    let lasting = [cluster.create_topic(RETAINED)?, cluster.create_topic(COMPACTED)?];
    let records = latency::records(&steady.name, RATE, scale.soak_span);
    let probe = Probe::new(cluster, &records)?;
    let (_, usage) = beside(|| probe.run(RATE), || churn(cluster, &lasting, scale.soak_span))?;

    let mut samples = vec![(&ROUNDS, usage.len() as f64)];
    samples.extend(MEMORY.iter().zip(trend(&usage, |it| it.resident_mb)));
    samples.extend(DESCRIPTORS.iter().zip(trend(&usage, |it| it.descriptors as f64)));
    Ok(samples)
}

/// Returns what the brokers held after each round.
fn churn(
    cluster: &mut Cluster,
    lasting: &[TopicDescription],
    span: Duration,
) -> Result<Vec<Usage>> {
    let (start, mut usage) = (Instant::now(), Vec::new());
    while start.elapsed() < span {
        let next = Instant::now() + ROUND;
        visit(cluster, GROUP_PROTOCOLS[usage.len() % GROUP_PROTOCOLS.len()])?;
        let (entrance, shape) = (cluster.entrance(), KEYED_BATCHES);
        Generator::new(cluster, entrance, lasting, shape, cluster.size())?
            .write(BATCHES_PER_ROUND, 1)?;
        cluster.metrics_addresses().iter().try_for_each(|address| scrape(address).map(drop))?;

        let now @ Usage { resident_mb, descriptors, .. } = cluster.usage()?;
        if usage.len() % 60 == 0 {
            let seconds = start.elapsed().as_secs();
            eprintln!("Soak, after {seconds} s: {resident_mb:.1} MB, {descriptors} descriptors");
        }
        usage.push(now);
        sleep(next - Instant::now());
    }
    Ok(usage)
}

/// A topic's whole life: one transaction, which one group reads and commits.
fn visit(cluster: &mut Cluster, group_protocol: &str) -> Result<()> {
    let topic = cluster.create_topic(PARTITIONS)?;
    let records = Records::new(&topic.name, 0..PARTITIONS, RECORDS_PER_ROUND);
    let settings = [("transactional.id", &*topic.name), ("client.id", &topic.name)];
    Writer::new(cluster, &records, &settings)?.write_in_transaction()?;
    Reader::read_as_group(cluster, &records, group_protocol)?;
    cluster.delete_topic(&topic)
}

/// The means of the second stretch and of the last, and their ratio.
fn trend(usage: &[Usage], figure: impl Fn(&Usage) -> f64) -> [f64; 3] {
    let length = usage.len() / STRETCHES;
    let mean =
        |start: usize| usage[start..][..length].iter().map(&figure).sum::<f64>() / length as f64;
    let (second, last) = (mean(length), mean(usage.len() - length));
    [second, last, last / second]
}
