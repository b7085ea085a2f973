//! Large batches, through librdkafka: written as fast as they are taken, and read from the page
//! cache, from the disk, and as they arrive.

use anyhow::Result;

use super::cost::Cost;
use super::{PARTITIONS, Scale, beside};
use crate::ballast::Ballast;
use crate::clients::{Reader, Writer};
use crate::cluster::Cluster;
use crate::figures::{Metric, Sample, Target};
use crate::records::{RECORD_BYTES, Records};

const fn cpu(name: &'static str) -> Metric {
    Metric::new(name, 3).with_target(Target::AtMostKafka)
}

pub(crate) const PRODUCE_CPU: Metric = cpu("Produce, broker CPU (s/GB)").near_floor(1.25);
pub(crate) const WARM_CPU: Metric = cpu("Consume, warm, broker CPU (s/GB)").near_floor(1.5);
pub(crate) const COLD_CPU: Metric = cpu("Consume, cold, broker CPU (s/GB)");
pub(crate) const TAIL_CPU: Metric = cpu("Consume, at the tail, broker CPU (s/GB)").near_floor(1.5);
const PRODUCE_RATE: Metric = Metric::new("Produce, throughput (MB/s)", 0);
const WARM_RATE: Metric = Metric::new("Consume, warm, throughput (MB/s)", 0);
const COLD_RATE: Metric = Metric::new("Consume, cold, throughput (MB/s)", 0);
pub(crate) const REPLICATED_RATE: Metric =
    Metric::new("Produce, throughput (MB/s)", 0).with_target(Target::AtLeastTimesKafka(1.3));

pub(super) const SETTINGS: &[(&str, &str)] = &[("batch.size", "1000000"), ("linger.ms", "20")];
/// One warm read costs a broker only a few of the 10 ms ticks in which its CPU is counted.
const READS: usize = 3;
/// How many records' worth of ballast is released at a time.
const BALLAST_STEP: usize = 1 << 14;

pub(crate) fn on_one_broker(cluster: &mut Cluster, scale: &Scale) -> Result<Vec<Sample>> {
    let bytes = scale.bulk_records * RECORD_BYTES;
    let topic = cluster.create_topic(PARTITIONS)?;
    let records = Records::new(&topic.name, 0..PARTITIONS, scale.bulk_records);
    let produce = produce(cluster, &records, false)?;
    let warm = consume(cluster, &records, READS)?;
    let cold = {
        cluster.evict(&topic)?;
        consume_cold(cluster, &records)?
    };
    cluster.delete_topic(&topic)?;

    let topic = cluster.create_topic(PARTITIONS)?;
    let records = Records::new(&topic.name, 0..PARTITIONS, scale.bulk_records);
    let tail = self::produce(cluster, &records, true)?;
    cluster.delete_topic(&topic)?;
    Ok(vec![
        (&PRODUCE_CPU, produce.cpu_per_gb(bytes)),
        (&WARM_CPU, warm.cpu_per_gb(READS * bytes)),
        (&COLD_CPU, cold.cpu_per_gb(bytes)),
        (&TAIL_CPU, tail.cpu_per_gb(bytes) - produce.cpu_per_gb(bytes)),
        (&PRODUCE_RATE, produce.mb_per_second(bytes)),
        (&WARM_RATE, warm.mb_per_second(READS * bytes)),
        (&COLD_RATE, cold.mb_per_second(bytes)),
    ])
}

pub(crate) fn replicated(cluster: &mut Cluster, scale: &Scale) -> Result<Vec<Sample>> {
    let bytes = scale.bulk_records * RECORD_BYTES;
    let topic = cluster.create_topic(PARTITIONS)?;
    let records = Records::new(&topic.name, 0..PARTITIONS, scale.bulk_records);
    let produce = produce(cluster, &records, false)?;
    consume(cluster, &records, 1)?;
    cluster.delete_topic(&topic)?;
    Ok(vec![
        (&REPLICATED_RATE, produce.mb_per_second(bytes)),
        (&PRODUCE_CPU, produce.cpu_per_gb(bytes)),
    ])
}

fn produce(cluster: &Cluster, records: &Records, is_tailed: bool) -> Result<Cost> {
    let writer = Writer::new(cluster, records, SETTINGS)?;
    // A first record to each partition opens the connections.
    let first = records.partitions.len();
    writer.write(0..first)?;
    let mut reader = is_tailed.then(|| Reader::new(cluster, records, first)).transpose()?;
    let stored_bytes = cluster.size() * RECORD_BYTES;
    let mut ballast = Ballast::new(cluster.site(), records.count * stored_bytes)?;
    let write = || {
        for (sent, number) in (first..records.count).enumerate() {
            if sent % BALLAST_STEP == 0 {
                ballast.release(BALLAST_STEP * stored_bytes)?;
            }
            writer.send(number)?;
        }
        writer.flush()
    };
    let read = || reader.iter_mut().try_for_each(Reader::read_all);
    let cost = Cost::of(cluster, || beside(read, write).map(drop))?;
    Reader::check_count(cluster, records)?;
    Ok(cost)
}

fn consume(cluster: &Cluster, records: &Records, reads: usize) -> Result<Cost> {
    let readers = (0..reads).map(|_| Reader::new(cluster, records, records.count));
    let mut readers: Vec<_> = readers.collect::<Result<_>>()?;
    Cost::of(cluster, || readers.iter_mut().try_for_each(Reader::read_all))
}

/// These reads fill the page cache, as writes do.
fn consume_cold(cluster: &Cluster, records: &Records) -> Result<Cost> {
    let mut reader = Reader::new(cluster, records, records.count)?;
    let mut ballast = Ballast::new(cluster.site(), records.count * RECORD_BYTES)?;
    Cost::of(cluster, || {
        // The consumer fetches ahead.
        ballast.release(4 * BALLAST_STEP * RECORD_BYTES)?;
        reader.start()?;
        for read in (0..records.count).step_by(BALLAST_STEP) {
            ballast.release(BALLAST_STEP * RECORD_BYTES)?;
            reader.read(BALLAST_STEP.min(records.count - read))?;
        }
        Ok(())
    })
}
