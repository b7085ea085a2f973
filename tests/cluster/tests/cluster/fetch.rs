//! Limits, waiting and sessions.

use std::time::{Duration, Instant};

use klamm_cluster_tests::{Cluster, Connection, Topic, batch};
use klamm_wire::batch::Batch;
use klamm_wire::messages::*;
use klamm_wire::{BrokerEpoch, ErrorCode, Offset};

/// For each partition in the reply, the offsets at which its batches start.
fn batches(response: FetchResponse) -> Vec<Vec<i64>> {
    let partitions = response.responses.into_iter().flat_map(|topic| topic.partitions);
    let offsets = partitions.map(|partition| {
        assert_eq!(partition.error_code, ErrorCode::NONE);
        let records = partition.records.into_bytes();
        Batch::all(&records).map(|batch| batch.unwrap().header.base_offset.0).collect()
    });
    offsets.collect()
}

fn from_the_start(topics: &[Topic]) -> FetchRequest {
    let topics = topics.iter().flat_map(|topic| topic.fetch(0).topics).collect();
    FetchRequest { topics, ..Default::default() }
}

#[test]
fn only_the_first_partition_with_records_may_exceed_the_limit() {
    let cluster = Cluster::start(1, &[]);
    let topics = ["empty", "first", "second"].map(|name| cluster.create_topic(name, &[&[0]], &[]));
    let mut connection = cluster.connect();
    for topic in [&topics[1], &topics[1], &topics[2]] {
        connection.produce(topic, -1, batch(&[&"x".repeat(50_000)])).unwrap();
    }
    let response = connection.call(&FetchRequest { max_bytes: 100, ..from_the_start(&topics) });
    assert_eq!(batches(response), [vec![], vec![0], vec![]]);
}

#[test]
fn a_fetch_waits_until_appends_make_up_min_bytes() {
    let cluster = Cluster::start(1, &[]);
    let topic = cluster.create_topic("orders", &[&[0]], &[]);
    let (mut consumer, mut producer) = (cluster.connect(), cluster.connect());
    let waiting =
        consumer.send(&FetchRequest { min_bytes: 2500, max_wait_ms: i32::MAX, ..topic.fetch(0) });
    for _ in 0..3 {
        producer.produce(&topic, -1, batch(&[&"x".repeat(1000)])).unwrap();
    }
    assert_eq!(batches(consumer.receive(waiting)), [[0, 1, 2]]);
}

#[test]
fn a_fetch_that_gets_too_little_ends_after_max_wait() {
    let cluster = Cluster::start(1, &[]);
    let topic = cluster.create_topic("orders", &[&[0]], &[]);
    let mut connection = cluster.connect();
    connection.produce(&topic, -1, batch(&["little"])).unwrap();

    let started = Instant::now();
    let response =
        connection.call(&FetchRequest { min_bytes: 2500, max_wait_ms: 200, ..topic.fetch(0) });
    assert!(started.elapsed() >= Duration::from_millis(200));
    assert_eq!(batches(response), [[0]]);
}

#[test]
fn a_request_behind_a_fetch_ends_a_followers_wait_and_not_a_consumers() {
    let cluster = Cluster::start(1, &[]);
    let topic = cluster.create_topic("orders", &[&[0]], &[]);
    let mut connection = cluster.connect();
    let mut nudged = |request: &FetchRequest, pause| {
        let waiting = connection.send(request);
        std::thread::sleep(pause);
        let nudge = connection.send(&ApiVersionsRequest::default());
        connection.receive(waiting);
        connection.receive(nudge);
    };

    let replica_state = ReplicaState { replica_id: 7, replica_epoch: Some(BrokerEpoch(1)) };
    let small =
        FetchRequest { replica_state, min_bytes: 1, max_wait_ms: i32::MAX, ..topic.fetch(0) };
    // It holds on to its buffer, so nothing more is read while it waits.
    let large = FetchRequest { rack_id: "x".repeat(10_000).into(), ..small.clone() };
    for request in [small, large] {
        // The two may arrive together, or one after the other.
        [0, 50].into_iter().for_each(|millis| nudged(&request, Duration::from_millis(millis)));
    }

    let started = Instant::now();
    nudged(&FetchRequest { min_bytes: 1, max_wait_ms: 200, ..topic.fetch(0) }, Duration::ZERO);
    assert!(started.elapsed() >= Duration::from_millis(200));
}

#[test]
fn a_waiting_fetch_ends_when_its_topic_is_deleted() {
    let cluster = Cluster::start(1, &[]);
    let topic = cluster.create_topic("orders", &[&[0]], &[]);
    let mut consumer = cluster.connect();
    let waiting =
        consumer.send(&FetchRequest { min_bytes: 1, max_wait_ms: i32::MAX, ..topic.fetch(0) });
    cluster.connect().delete_topic(&topic);
    assert!(consumer.receive(waiting).responses[0].partitions[0].error_code.is_retriable());
}

#[test]
fn a_session_reports_only_what_has_changed() {
    let cluster = Cluster::start(1, &[]);
    let topics = ["busy", "idle"].map(|name| cluster.create_topic(name, &[&[0]], &[]));
    let (mut consumer, mut producer) = (cluster.connect(), cluster.connect());
    let opened = consumer.call(&FetchRequest { session_epoch: 0, ..from_the_start(&topics) });
    assert_eq!(opened.responses.len(), 2);
    let step = |session_epoch| FetchRequest {
        session_id: opened.session_id,
        session_epoch,
        ..Default::default()
    };

    let waiting = consumer.send(&FetchRequest { min_bytes: 1, max_wait_ms: i32::MAX, ..step(1) });
    producer.produce(&topics[0], -1, batch(&["news"])).unwrap();
    let news = consumer.receive(waiting);
    assert_eq!(news.responses[0].topic_id, topics[0].id);
    assert_eq!(news.responses[0].partitions[0].high_watermark, Some(Offset(1)));
    assert_eq!(batches(news), [[0]]);

    let forgotten =
        ForgottenTopic { topic_id: topics[0].id, partitions: vec![0], ..Default::default() };
    let quiet = consumer.call(&FetchRequest { forgotten_topics_data: vec![forgotten], ..step(2) });
    assert_eq!((quiet.error_code, quiet.responses), (ErrorCode::NONE, vec![]));
}

/// Deleting wakes the waiting fetch, which may then meet the old replica once more. It is a race, so
/// it gets several chances.
#[test]
fn a_session_by_name_follows_a_topic_that_is_made_again() {
    const LAST_VERSION_WITH_NAMES: i16 = 12;
    let cluster = Cluster::start(1, &[]);
    let (mut consumer, mut admin) = (cluster.connect(), cluster.connect());
    let mut topic = cluster.create_topic("orders", &[&[0]], &[]);
    for _ in 0..10 {
        let open = consumer.send_version(
            &FetchRequest { session_epoch: 0, ..topic.fetch(0) },
            LAST_VERSION_WITH_NAMES,
        );
        let session_id = consumer.receive(open).session_id;
        let step = |consumer: &mut Connection, session_epoch, max_wait_ms| {
            let request = FetchRequest {
                session_id,
                session_epoch,
                min_bytes: 1,
                max_wait_ms,
                ..Default::default()
            };
            consumer.send_version(&request, LAST_VERSION_WITH_NAMES)
        };

        let interrupted = step(&mut consumer, 1, i32::MAX);
        admin.delete_topic(&topic);
        consumer.receive(interrupted);
        topic = cluster.create_topic("orders", &[&[0]], &[]);
        let empty = step(&mut consumer, 2, 0);
        consumer.receive(empty);

        admin.produce(&topic, -1, batch(&["new"])).unwrap();
        let news = step(&mut consumer, 3, 0);
        assert_eq!(batches(consumer.receive(news)), [[0]]);
        admin.delete_topic(&topic);
        topic = cluster.create_topic("orders", &[&[0]], &[]);
    }
}
