//! The workloads. Each has a topic of its own, and checks what it reads back.

pub(crate) mod bulk;
pub(crate) mod commits;
mod cost;
pub(crate) mod latency;
pub(crate) mod mirroring;
pub(crate) mod monitoring;
pub(crate) mod neighbours;
pub(crate) mod outage;
pub(crate) mod partitions;
pub(crate) mod quotas;
pub(crate) mod saturation;
pub(crate) mod settling;
pub(crate) mod soak;
pub(crate) mod startup;
pub(crate) mod takeover;

use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::cluster::Cluster;
use crate::figures::{Metric, Sample, Target};

/// Enough that each of three brokers leads two.
const PARTITIONS: i32 = 6;
const MB: f64 = 1e6;
const GB: f64 = 1e9;

pub(crate) const PEAK_MEMORY: Metric = Metric::new("Resident memory, peak under load (MB)", 0)
    .with_target(Target::AtMostTimesKafka(0.1));

/// How much work a benchmark does.
pub(crate) struct Scale {
    pub(crate) description: &'static str,
    /// Odd, so that the median is a figure that was measured.
    pub(crate) runs: usize,
    pub(crate) warms_up: bool,
    bulk_records: usize,
    /// What the generator's loads are divided by.
    divisor: usize,
    pub(crate) latency_span: Duration,
    /// For what is rare: the highest latencies, and an idle broker's chores.
    tail_span: Duration,
    commit_span: Duration,
    soak_span: Duration,
}

impl Scale {
    pub(crate) const FULL: Self = Self {
        description: "the median of three runs, with the lowest and highest in brackets",
        runs: 3,
        warms_up: true,
        bulk_records: 1_000_000,
        divisor: 1,
        latency_span: Duration::from_secs(5),
        tail_span: Duration::from_secs(20),
        commit_span: Duration::from_secs(2),
        soak_span: Duration::from_mins(30),
    };

    pub(crate) const QUICK: Self = Self {
        description: "one small run with no warm-up (`--quick`), which is unfair to Kafka",
        runs: 1,
        warms_up: false,
        bulk_records: 200_000,
        divisor: 4,
        latency_span: Duration::from_secs(2),
        tail_span: Duration::from_secs(5),
        commit_span: Duration::from_secs(1),
        soak_span: Duration::from_secs(30),
    };
}

/// The samples of `work`, and the most memory that a broker held meanwhile.
pub(crate) fn with_peak_memory(
    cluster: &mut Cluster,
    work: impl FnOnce(&mut Cluster) -> Result<Vec<Sample>>,
) -> Result<Vec<Sample>> {
    cluster.reset_peak()?;
    let mut samples = work(cluster)?;
    samples.push((&PEAK_MEMORY, cluster.usage()?.peak_mb));
    Ok(samples)
}

/// Runs both at once, the first on a thread of its own.
fn beside<A: Send, B>(
    first: impl FnOnce() -> Result<A> + Send,
    second: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        Ok((first.join().expect("no workload panics")?, second?))
    })
}
