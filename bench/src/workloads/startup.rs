//! A new cluster's first write, and its memory at rest after that.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::clients::{Reader, Writer};
use crate::cluster::Cluster;
use crate::figures::{Metric, Sample, Target};
use crate::records::Records;

pub(crate) const START: Metric = Metric::new("Start to first acknowledged write (s)", 2)
    .with_target(Target::AtMostTimesKafka(0.1));
pub(crate) const IDLE_MEMORY: Metric =
    Metric::new("Resident memory, idle (MB)", 0).with_target(Target::AtMostTimesKafka(0.05));

const REST: Duration = Duration::from_secs(1);
/// An idempotent librdkafka may wait 500 ms before it asks for a producer id.
const SETTINGS: &[(&str, &str)] = &[("enable.idempotence", "false"), ("linger.ms", "0")];

/// Takes a cluster that has never run.
pub(crate) fn run(cluster: &mut Cluster) -> Result<[Sample; 2]> {
    let start = Instant::now();
    cluster.start()?;
    let topic = cluster.create_topic(1)?;
    let records = Records::new(&topic.name, [0], 1);
    let writer = Writer::new(cluster, &records, SETTINGS)?;
    writer.write(0..1)?;
    let elapsed = start.elapsed();

    sleep(REST);
    let resident = cluster.usage()?.resident_mb;
    drop(writer);
    Reader::new(cluster, &records, records.count)?.read_all()?;
    cluster.delete_topic(&topic)?;
    Ok([(&START, elapsed.as_secs_f64()), (&IDLE_MEMORY, resident)])
}
