//! Many partitions of three replicas: making them, keeping them, and losing a broker.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use klamm_wire::batch::Compression;

use super::Scale;
use crate::cluster::{Cluster, Setup};
use crate::figures::{Metric, Sample, Target};
use crate::generator::{BatchShape, Content, Generator};
use crate::process::Process;

pub(crate) const SETUP: Setup = Setup { poll_interval: Duration::from_millis(50), ..Setup::THREE };
pub(crate) const FEW_DESCRIPTORS: Setup = Setup { descriptors: Some(4096), ..SETUP };
const PARTITIONS_PER_TOPIC: i32 = 100;
const RECORD: BatchShape =
    BatchShape { records: 1, content: Content::Random(100), compression: Compression::None };
/// Before a cluster counts as idle.
const REST: Duration = Duration::from_secs(3);

const STEPS: [Metric; 4] = [
    Metric::new("Create, and write to each (s)", 2),
    Metric::new("Failover after `kill -9`, and write to each (s)", 2),
    Metric::new("Start after that, until in sync (s)", 2),
    Metric::new("Clean stop and start, until in sync (s)", 2),
];
const GROWTH: [Metric; 4] = [
    linear("Create ÷ that of 1,000"),
    linear("Failover ÷ that of 1,000"),
    linear("Start after `kill -9` ÷ that of 1,000"),
    linear("Clean stop and start ÷ that of 1,000"),
];
const IDLE_CPU: Metric =
    Metric::new("Idle, a broker's CPU (% of a core)", 1).with_target(Target::Under(2.0));
const IDLE_MEMORY: Metric =
    Metric::new("Idle, resident memory (MB)", 0).with_target(Target::Under(200.0));
const PEAK_MEMORY: Metric = Metric::new("Resident memory, peak (MB)", 0);

const fn linear(name: &'static str) -> Metric {
    Metric::new(name, 1).with_target(Target::Under(10.0))
}

/// Takes a cluster with no topics. The first samples are those of `STEPS`.
pub(crate) fn run(cluster: &mut Cluster, partitions: i32, scale: &Scale) -> Result<Vec<Sample>> {
    let (create, mut generator) = timed(|| {
        let count = (partitions / PARTITIONS_PER_TOPIC) as usize;
        let topics = cluster.create_topics(count, PARTITIONS_PER_TOPIC.into())?;
        let mut generator = Generator::new(cluster, cluster.entrance(), &topics, RECORD, 1)?;
        generator.write_everywhere(cluster)?;
        Ok(generator)
    })?;
    let (idle_cpu, idle) = (idle_cpu(cluster, scale.tail_span)?, cluster.usage()?);

    let controller = cluster.controller()?;
    let others = Vec::from_iter(cluster.running().filter(|&id| id != controller));
    let [killed, stopped] = others.try_into().ok().context("it takes three brokers")?;
    let (failover, ()) = timed(|| {
        cluster.kill(killed);
        generator.write_everywhere(cluster)
    })?;
    let (recovery, ()) = timed(|| cluster.start())?;
    let (restart, ()) = timed(|| cluster.stop(stopped).and_then(|()| cluster.start()))?;
    generator.write_everywhere(cluster)?;
    generator.read()?;

    let mut samples = Vec::from_iter(STEPS.iter().zip([create, failover, recovery, restart]));
    let peak = cluster.usage()?.peak_mb;
    samples.extend([(&IDLE_CPU, idle_cpu), (&IDLE_MEMORY, idle.resident_mb), (&PEAK_MEMORY, peak)]);
    Ok(samples)
}

/// Compares two runs, of which the second has ten times the partitions.
pub(crate) fn growth(few: &[Sample], many: &[Sample]) -> Vec<Sample> {
    GROWTH.iter().zip(few.iter().zip(many).map(|((_, few), (_, many))| many / few)).collect()
}

/// That of the busiest broker, in percent.
fn idle_cpu(cluster: &Cluster, span: Duration) -> Result<f64> {
    let spent = || cluster.processes().map(Process::cpu).collect::<Result<Vec<_>>>();
    sleep(REST);
    let before = spent()?;
    sleep(span);
    let most = spent()?.into_iter().zip(before).map(|(after, before)| after - before).max();
    Ok(100.0 * most.unwrap_or_default().div_duration_f64(span))
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    work().map(|outcome| (start.elapsed().as_secs_f64(), outcome))
}
