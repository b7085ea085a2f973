//! Single records at a fixed rate, timed from producer to consumer.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{PARTITIONS, beside};
use crate::clients::{Reader, Writer};
use crate::cluster::Cluster;
use crate::records::Records;

/// Records per second: few enough that two cores can serve three JVMs and the clients.
pub(crate) const RATE: u32 = 500;

/// In rising order.
pub(crate) struct Latencies(Vec<Duration>);

impl Latencies {
    /// In milliseconds.
    pub(super) fn percentile(&self, rank: f64) -> f64 {
        self.0[(self.0.len() as f64 * rank / 100.0) as usize].as_secs_f64() * 1e3
    }
}

/// A producer and a consumer that are connected, and ready to go.
pub(super) struct Probe<'a> {
    records: &'a Records,
    writer: Writer<'a>,
    reader: Reader<'a>,
}

pub(crate) fn run(cluster: &mut Cluster, rate: u32, span: Duration) -> Result<Latencies> {
    let topic = cluster.create_topic(PARTITIONS)?;
    let records = records(&topic.name, rate, span);
    let latencies = Probe::new(cluster, &records)?.run(rate)?;
    Reader::check_count(cluster, &records)?;
    cluster.delete_topic(&topic)?;
    Ok(latencies)
}

pub(super) fn records(topic: &str, rate: u32, span: Duration) -> Records {
    Records::new(topic, 0..PARTITIONS, (span * rate).as_secs() as usize)
}

impl<'a> Probe<'a> {
    pub(super) fn new(cluster: &Cluster, records: &'a Records) -> Result<Self> {
        // A first record through each partition opens the connections.
        let first = records.partitions.len();
        let writer = Writer::new(cluster, records, &[("linger.ms", "0")])?;
        writer.write(0..first)?;
        let mut reader = Reader::new(cluster, records, first)?;
        reader.start()?;
        reader.read(first)?;
        Ok(Self { records, writer, reader })
    }

    pub(super) fn run(self, rate: u32) -> Result<Latencies> {
        let Self { records, writer, mut reader } = self;
        let numbers = records.partitions.len()..records.count;
        // A record's clock starts when it is due, so a stall counts against every record that it delays.
        let (start, interval) = (Instant::now(), Duration::from_secs(1) / rate);
        let due = |number| start + interval * (number - numbers.start) as u32;
        let receive = || {
            let arrivals = numbers.clone().map(|_| reader.receive());
            arrivals.map(|arrival| arrival.map(|(number, time)| time - due(number))).collect()
        };
        let send = || {
            for number in numbers.clone() {
                thread::sleep(due(number) - Instant::now());
                writer.send(number)?;
            }
            writer.flush()
        };
        let (mut latencies, ()): (Vec<_>, _) = beside(receive, send)?;
        latencies.sort();
        Ok(Latencies(latencies))
    }
}
