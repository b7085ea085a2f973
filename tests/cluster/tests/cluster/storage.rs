//! Logs of several segments: reading them, and dropping their oldest part.

use klamm_cluster_tests::librdkafka::{self, Producer};
use klamm_cluster_tests::{Cluster, Settings, Topic, batch, wait};
use klamm_wire::ErrorCode;
use klamm_wire::batch::Batch;
use klamm_wire::messages::offset_spec::{EARLIEST, LATEST};

pub(crate) const SMALL_SEGMENTS: (&str, &str) = ("segment.bytes", "1048576");
const EAGER_RETENTION: Settings = &[("log.retention.check.interval.ms", "50")];

/// Writes about 4 MB in batches small and large, and returns the values.
pub(crate) fn fill(cluster: &Cluster, topic: &Topic) -> Vec<String> {
    let sizes = [10, 900_000, 100, 20_000, 3000, 100_000].into_iter().cycle().take(24);
    let values: Vec<_> =
        (0..).zip(sizes).map(|(number, size)| format!("{number}{}", "x".repeat(size))).collect();
    let settings = [("enable.idempotence", "true"), ("batch.num.messages", "1")];
    Producer::new(&cluster.bootstrap(), &settings).write(&topic.name, &values);
    values
}

#[test]
fn large_batches_are_read_across_segments_from_the_cache_and_from_the_disk() {
    let mut cluster = Cluster::start(1, &[]);
    let topic = cluster.create_topic("orders", &[&[0]], &[SMALL_SEGMENTS]);
    let (values, log) = (fill(&cluster, &topic), cluster[0].stored(&topic, 0));
    assert!(log.files("log").len() >= 4);
    assert!(librdkafka::values(&cluster.bootstrap(), "orders") == values);

    for (offset, header) in (0..).zip(log.headers()) {
        log.evict_from_page_cache();
        let records = cluster.connect().fetch(&topic, offset).records.into_bytes();
        let first = Batch::parse(&records).unwrap();
        assert_eq!((first.header, first.check_crc()), (header, Ok(())));
    }
    cluster[0].stop();
    log.evict_from_page_cache();
    cluster[0].start();
    assert!(librdkafka::values(&cluster.bootstrap(), "orders") == values);
}

#[test]
fn a_consumer_that_does_not_read_its_reply_holds_up_no_one() {
    let cluster = Cluster::start(1, &[]);
    let topic = cluster.create_topic("orders", &[&[0]], &[]);
    let values = fill(&cluster, &topic);
    let mut slow = cluster.connect();
    let fetches: Vec<_> = (0..30).map(|_| slow.send(&topic.fetch(0))).collect();

    assert!(librdkafka::values(&cluster.bootstrap(), "orders") == values);
    let stored = cluster[0].stored(&topic, 0).contents();
    for fetch in fetches {
        let records =
            slow.receive(fetch).responses.remove(0).partitions.remove(0).records.into_bytes();
        assert!(records.len() > 900_000 && stored.starts_with(&records));
    }
}

#[test]
fn retention_by_size_drops_whole_segments() {
    let cluster = Cluster::start(1, EAGER_RETENTION);
    let topic = cluster.create_topic("orders", &[&[0]], &[SMALL_SEGMENTS]);
    let (values, log) = (fill(&cluster, &topic), cluster[0].stored(&topic, 0));
    let mut broker = cluster.connect();

    broker.configure(&topic, "retention.bytes", "1500000");
    wait::until("two segments", || log.files("log"), |files| files.len() == 2);
    let start = broker.offset(&topic, EARLIEST).unwrap();
    assert_eq!(start, log.headers()[0].base_offset.0);
    assert_eq!(broker.fetch(&topic, start - 1).error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
    assert!(librdkafka::values(&cluster.bootstrap(), "orders") == values[start as usize..]);
}

#[test]
fn retention_by_time_empties_a_log_and_its_offsets_go_on() {
    let mut cluster = Cluster::start(1, EAGER_RETENTION);
    let topic = cluster.create_topic("orders", &[&[0]], &[SMALL_SEGMENTS]);
    let end = fill(&cluster, &topic).len() as i64;

    cluster.connect().configure(&topic, "retention.ms", "1");
    wait::until(
        "an empty log",
        || cluster[0].stored(&topic, 0).contents().len(),
        |&size| size == 0,
    );
    cluster.connect().configure(&topic, "retention.ms", "-1");
    cluster[0].kill();
    cluster[0].start();
    cluster.await_partitions(&topic, "a leader", |partition| partition.leader.is_some());

    let mut broker = cluster.connect();
    assert_eq!([EARLIEST, LATEST].map(|spec| broker.offset(&topic, spec)), [Ok(end); 2]);
    assert_eq!(broker.produce(&topic, -1, batch(&["next"])), Ok(end));
}

#[test]
fn a_follower_behind_the_leaders_log_start_begins_there() {
    let mut cluster = Cluster::with_dedicated_controller(2, EAGER_RETENTION);
    let topic = cluster.create_topic("orders", &[&[0, 1]], &[SMALL_SEGMENTS]);
    assert_eq!(cluster[0].connect().produce(&topic, -1, batch(&["early"])), Ok(0));
    cluster[1].stop();
    let values = fill(&cluster, &topic);
    cluster.connect().configure(&topic, "retention.bytes", "1500000");
    wait::until(
        "two segments",
        || cluster[0].stored(&topic, 0).files("log"),
        |files| files.len() == 2,
    );
    let start = cluster.connect().offset(&topic, EARLIEST).unwrap();

    cluster[1].start();
    cluster.await_identical_replicas(&topic);
    cluster[0].stop();
    cluster.await_partitions(&topic, "1 to lead", |partition| partition.leader == Some(1));
    assert_eq!(cluster.connect().offset(&topic, EARLIEST), Ok(start));
    assert!(librdkafka::values(&cluster.bootstrap(), "orders") == values[start as usize - 1..]);
}
