//! Single records at a fixed rate, timed from producer to consumer.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::PARTITIONS;
use crate::clients::{Reader, Writer};
use crate::cluster::Cluster;
use crate::figures::{Metric, Sample};
use crate::records::Records;

const P50: Metric = Metric::new("End-to-end latency, p50 (ms)", 2);
const P99: Metric = Metric::new("End-to-end latency, p99 (ms)", 2);

/// Records per second: few enough that two cores can serve three JVMs and the clients.
pub(super) const RATE: u32 = 1000;

pub(super) fn run(cluster: &mut Cluster, rate: u32, span: Duration) -> Result<[Sample; 2]> {
    let topic = cluster.create_topic(PARTITIONS)?;
    let interval = Duration::from_secs(1) / rate;
    let records =
        Records::new(&topic.name, 0..PARTITIONS, span.div_duration_f64(interval) as usize);
    let mut latencies = measure(cluster, &records, interval)?;
    cluster.delete_topic(&topic)?;

    latencies.sort();
    let percentile = |rank: usize| latencies[latencies.len() * rank / 100].as_secs_f64() * 1e3;
    Ok([(&P50, percentile(50)), (&P99, percentile(99))])
}

fn measure(cluster: &Cluster, records: &Records, interval: Duration) -> Result<Vec<Duration>> {
    // A first record through each partition opens the connections.
    let first = records.partitions.len();
    let writer = Writer::new(cluster, records, &[("linger.ms", "0")])?;
    writer.write(0..first)?;
    let mut reader = Reader::new(cluster, records, first)?;
    reader.start()?;
    reader.read(first)?;

    // A record's clock starts when it is due, so a stall counts against every record that it delays.
    let start = Instant::now();
    let due = |number| start + interval * (number - first) as u32;
    thread::scope(|scope| {
        let receiving = scope.spawn(|| {
            let arrivals = (first..records.count).map(|_| reader.receive());
            arrivals.map(|arrival| arrival.map(|(number, time)| time - due(number))).collect()
        });
        for number in first..records.count {
            thread::sleep(due(number) - Instant::now());
            writer.send(number)?;
        }
        writer.flush()?;
        receiving.join().expect("the reader does not panic")
    })
}
