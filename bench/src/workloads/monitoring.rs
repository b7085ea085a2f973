//! What Klamm's metrics cost: in counting, and in a scrape of many partitions.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use klamm_client::{TopicDescription, TopicPartition};
use klamm_wire::Offset;

use super::{MB, PARTITIONS, Scale, beside, latency};
use crate::clients::{Reader, Writer};
use crate::cluster::{Cluster, scrape};
use crate::figures::{Metric, Sample, Target};
use crate::records::Records;

const fn loss(name: &'static str) -> Metric {
    Metric::new(name, 1).with_target(Target::Under(2.0))
}

struct Case {
    loss: Metric,
    settings: &'static [(&'static str, &'static str)],
    /// A turn writes this share of a bulk workload's records.
    turns_per_bulk: usize,
}

const CASES: &[Case] = &[
    Case {
        loss: loss("Throughput lost to metrics, large batches (%)"),
        settings: &[("batch.size", "1000000"), ("linger.ms", "1")],
        turns_per_bulk: 2 * TURNS,
    },
    Case {
        loss: loss("Throughput lost to metrics, one record a request (%)"),
        settings: &[("batch.num.messages", "1"), ("linger.ms", "0")],
        turns_per_bulk: 8 * TURNS,
    },
];
/// Two brokers write in short turns, so that the machine's moods meet both alike.
const TURNS: usize = 40;
/// Thirty times as often as the chart has Prometheus do it.
const SCRAPE_INTERVAL: Duration = Duration::from_secs(1);

const WIDE_PARTITIONS: i32 = 10_000;
const GROUP: &str = "behind";
const SCRAPE: Metric = Metric::new("Scrape of 10,000 partitions, all with lag (ms)", 0)
    .with_target(Target::Under(200.0));
const PAGE: Metric = Metric::new("Its size (MB)", 1);
const P99_QUIET: Metric = Metric::new("End-to-end latency on that broker, p99 (ms)", 2);
const P99_SCRAPED: Metric = Metric::new("The same, while it is scraped without a pause (ms)", 2);

/// Compares a broker that counts and is scraped with one that has no metrics listener.
pub(crate) fn cost(
    plain: &mut Cluster,
    watched: &mut Cluster,
    scale: &Scale,
) -> Result<Vec<Sample>> {
    let measure = |case: &'static Case| {
        let per_turn = scale.bulk_records / case.turns_per_bulk;
        let topics = [plain.create_topic(PARTITIONS)?, watched.create_topic(PARTITIONS)?];
        let count = per_turn * (TURNS + 1);
        let records = topics.each_ref().map(|it| Records::new(&it.name, 0..PARTITIONS, count));
        let writers = [
            Writer::new(plain, &records[0], case.settings)?,
            Writer::new(watched, &records[1], case.settings)?,
        ];
        let times = while_scraped(watched, SCRAPE_INTERVAL, |_| take_turns(&writers, per_turn))?;
        drop(writers);
        for ((cluster, topic), records) in
            [&mut *plain, watched].into_iter().zip(&topics).zip(&records)
        {
            Reader::new(cluster, records, count)?.read_all()?;
            cluster.delete_topic(topic)?;
        }
        Ok((&case.loss, 100.0 * (1.0 - times[0].div_duration_f64(times[1]))))
    };
    CASES.iter().map(measure).collect()
}

/// The time that each writer takes in all.
fn take_turns(writers: &[Writer; 2], per_turn: usize) -> Result<[Duration; 2]> {
    // The first turn opens the connections.
    writers.iter().try_for_each(|writer| writer.write(0..per_turn))?;
    let mut times = [Duration::ZERO; 2];
    for turn in 1..=TURNS {
        for side in [turn % 2, 1 - turn % 2] {
            let start = Instant::now();
            writers[side].write(turn * per_turn..(turn + 1) * per_turn)?;
            times[side] += start.elapsed();
        }
    }
    Ok(times)
}

/// A topic with two batches in each of its many partitions.
pub(crate) fn prepare(cluster: &mut Cluster) -> Result<TopicDescription> {
    let topic = cluster.create_topic(WIDE_PARTITIONS)?;
    let round = WIDE_PARTITIONS as usize;
    let records = Records::new(&topic.name, 0..WIDE_PARTITIONS, 2 * round);
    let writer = Writer::new(cluster, &records, &[])?;
    writer.write(0..round)?;
    writer.write(round..2 * round)?;
    Ok(topic)
}

pub(crate) fn wide_scrape(
    cluster: &mut Cluster,
    topic: &TopicDescription,
    scale: &Scale,
) -> Result<[Sample; 4]> {
    // Every offset moves before the scrape that is timed, so the broker must read the age of each.
    let mut time_scrape = |offset| {
        let partitions = (0..WIDE_PARTITIONS).map(|index| TopicPartition::new(&*topic.name, index));
        let offsets = BTreeMap::from_iter(partitions.map(|partition| (partition, Offset(offset))));
        cluster.wait_until("a commit", |cluster| {
            let refusals =
                cluster.ask(async |admin| admin.commit_offsets(GROUP, &offsets).await)?;
            ensure!(refusals.is_empty(), "{:?}", refusals.first_key_value());
            Ok(())
        })?;
        let start = Instant::now();
        anyhow::Ok((scrape(&cluster.metrics_addresses()[0])?, start.elapsed()))
    };
    time_scrape(0)?;
    let (page, time) = time_scrape(1)?;
    let ages = page.matches("\nkafka_consumergroup_lag_seconds{").count();
    ensure!(ages == WIDE_PARTITIONS as usize, "the page has the age of {ages} partitions");

    let p99 = |cluster: &mut Cluster| {
        Ok(latency::run(cluster, latency::RATE, scale.latency_span)?.percentile(99.0))
    };
    Ok([
        (&SCRAPE, time.as_secs_f64() * 1e3),
        (&PAGE, page.len() as f64 / MB),
        (&P99_QUIET, p99(cluster)?),
        (&P99_SCRAPED, while_scraped(cluster, Duration::ZERO, p99)?),
    ])
}

fn while_scraped<T>(
    cluster: &mut Cluster,
    pause: Duration,
    work: impl FnOnce(&mut Cluster) -> Result<T>,
) -> Result<T> {
    let (address, is_done) = (&cluster.metrics_addresses()[0], AtomicBool::new(false));
    let keep_scraping = || {
        while !is_done.load(Relaxed) {
            scrape(address)?;
            thread::sleep(pause);
        }
        Ok(())
    };
    let work = || {
        let outcome = work(cluster);
        is_done.store(true, Relaxed);
        outcome
    };
    Ok(beside(keep_scraping, work)?.1)
}
