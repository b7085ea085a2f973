//! What stops a copy says so, and changes no record.

use klamm_cluster_tests::librdkafka::{Producer, values};
use klamm_cluster_tests::process::Signal;
use klamm_cluster_tests::{Cluster, Protocol, RawProducer, tool, wait};
use klamm_wire::ErrorCode;
use rdkafka::producer::BaseRecord;

use super::failover::{assert_read_only, await_copy, write};
use super::{Mirror, ONE_BROKER, small_clusters};
use crate::deletion::delete_records;
use crate::tools::assert_contains;

#[test]
fn a_topic_with_other_data_is_never_overwritten() {
    let [a, b] = small_clusters();
    for (cluster, value) in [(&a, "theirs"), (&b, "ours")] {
        cluster.create_topic("t", &[&[0]], &[]);
        write(cluster, "t", &[value]);
    }
    let mirror = Mirror::between(&a, &b, &["on.divergence=Truncate"]);
    mirror.await_problem("Conflict", "t");
    write(&b, "t", &["still ours"]);
    assert_eq!(values(&b.bootstrap(), "t"), ["ours", "still ours"]);
    assert_eq!(mirror.scrape().matching("klamm_mirror_stopped").sum(), 1.0);
}

#[test]
fn a_leader_that_has_heard_from_no_worker_does_not_call_its_copy_current() {
    let [a, mut b] = small_clusters();
    a.create_topic("t", &[&[0]], &[]);
    write(&a, "t", &["1"]);
    let mut mirror = Mirror::between(&a, &b, &[]);
    await_copy(&a, &b, "t");
    mirror.end_worker(Signal::KILL);
    b.stop_all();
    b.start_all();
    b.await_topic("t");
    mirror.run("status").failed_with("t-0 is not being copied");
}

#[test]
fn a_source_that_is_deleted_or_made_again_leaves_the_copy() {
    let [a, b] = small_clusters();
    let original = a.create_topic("t", &[&[0]], &[]);
    write(&a, "t", &["1"]);
    let mirror = Mirror::between(&a, &b, &[]);
    let copy = await_copy(&a, &b, "t");
    a.connect().delete_topic(&original);
    mirror.await_problem("SourceDeleted", "t");
    mirror.run("promote --timeout=0").failed_with("it takes a failover");
    a.create_topic("t", &[&[0]], &[]);
    write(&a, "t", &["another", "topic"]);
    mirror.await_problem("SourceRecreated", "t");
    assert_eq!(values(&b.bootstrap(), "t"), ["1"]);
    assert_read_only(&b, &copy);
    assert_eq!(delete_records(&mut b.connect(), &copy, 1), Err(ErrorCode::POLICY_VIOLATION));
    let status = || mirror.run("status");
    wait::until("the leader to be told", status, |it| it.stdout.contains("SourceRecreated"))
        .failed_with("t-0");

    b.connect().delete_topic(&copy);
    await_copy(&a, &b, "t");
    mirror.await_no_problem();
}

#[test]
fn records_that_the_source_has_lost_or_dropped_stop_their_partitions_alone() {
    let [mut a, b] = small_clusters();
    let [lost, dropped, _] =
        ["lost", "dropped", "sound"].map(|it| a.create_topic(it, &[&[0]], &[]));
    let mut mirror = Mirror::between(&a, &b, &[]);
    for topic in ["lost", "dropped", "sound"] {
        write(&a, topic, &["1"]);
        write(&a, topic, &["2"]);
        await_copy(&a, &b, topic);
    }
    mirror.end_worker(Signal::TERM);
    // The log is longer than the copy again, so only its epochs tell.
    a[0].kill();
    a[0].stored(&lost, 0).cut_tail(1);
    a[0].start();
    for topic in ["lost", "dropped", "sound"] {
        write(&a, topic, &["3", "4", "5"]);
    }
    assert_eq!(delete_records(&mut a.connect(), &dropped, 4), Ok(4));

    mirror.add_worker();
    assert_contains(&mirror.await_problem("SourceTruncated", "lost-0"), "from offset 1");
    assert_contains(&mirror.await_problem("RecordsDropped", "dropped-0"), "offsets 2 to 3");
    await_copy(&a, &b, "sound");
    assert_eq!(["lost", "dropped"].map(|it| values(&b.bootstrap(), it)), [["1", "2"]; 2]);
    wait::until(
        "the leaders to be told",
        || mirror.run("status").stdout,
        |it| it.matches("Stopped").count() == 2,
    );
    mirror.end_worker(Signal::TERM);

    let _cutting = Mirror::between(&a, &b, &["on.divergence=Truncate"]);
    for topic in ["lost", "dropped"] {
        await_copy(&a, &b, topic);
    }
}

#[test]
fn an_outage_is_reported_and_outlasted() {
    let [mut a, b] = small_clusters();
    a.create_topic("t", &[&[0]], &[]);
    write(&a, "t", &["1"]);
    let mirror = Mirror::between(&a, &b, &[]);
    await_copy(&a, &b, "t");
    a[0].kill();
    mirror.await_problem("Unavailable", "");
    let scrape = mirror.scrape();
    assert_eq!(scrape.matching("klamm_mirror_failing").sum(), 1.0);
    assert!(scrape.matching("klamm_mirror_staleness_seconds").sum() >= 10.0);
    a[0].start();
    write(&a, "t", &["2"]);
    await_copy(&a, &b, "t");
    mirror.await_no_problem();
}

#[test]
fn a_target_at_level_1_refuses_and_gets_no_topic() {
    let pinned = [ONE_BROKER, &[("inter.broker.protocol.version", "1")]].concat();
    let ([a], b) = (small_clusters(), Cluster::start(1, &pinned));
    a.create_topic("t", &[&[0]], &[]);
    let mirror = Mirror::between(&a, &b, &[]);
    assert_contains(&mirror.await_problem("UnsupportedProtocol", ""), "level 2");
    let listed = tool::run(&format!(
        "topics --list --exclude-internal --bootstrap-server {}",
        b.bootstrap()
    ));
    assert_eq!(listed.succeeded().trim(), "");
}

#[test]
fn a_cap_on_bandwidth_holds_the_copy_back() {
    let [a, b] = small_clusters();
    a.create_topic("t", &[&[0]], &[]);
    let (value, started) = ("x".repeat(100_000), std::time::Instant::now());
    (0..10).for_each(|_| write(&a, "t", &[&value]));
    let _mirror = Mirror::between(&a, &b, &["bytes.per.second=200000"]);
    await_copy(&a, &b, "t");
    assert!(started.elapsed().as_secs() >= 3, "a megabyte took {:?}", started.elapsed());
}

#[test]
fn a_copy_that_goes_on_after_dropped_records_keeps_no_transaction_open() {
    let [a, b] = small_clusters();
    let topic = a.create_topic("t", &[&[0]], &[]);
    let mut producer = RawProducer::new(&a.bootstrap(), Protocol::Version2, "shop");
    producer.write((&topic, 0), "dropped").unwrap();
    let mut mirror = Mirror::between(&a, &b, &[]);
    await_copy(&a, &b, "t");
    mirror.end_worker(Signal::TERM);
    producer.commit().unwrap();
    wait::until("the marker", || values(&a.bootstrap(), "t"), |read| !read.is_empty());
    write(&a, "t", &["kept"]);
    assert_eq!(delete_records(&mut a.connect(), &topic, 2), Ok(2));
    let _cutting = Mirror::between(&a, &b, &["on.divergence=Truncate"]);
    await_copy(&a, &b, "t");
    assert_eq!(values(&b.bootstrap(), "t"), ["kept"]);
}

#[test]
fn a_copy_that_is_too_slow_for_the_sources_tombstones_is_begun_afresh_once() {
    let [a, b] = [(); 2]
        .map(|()| Cluster::start(1, &[ONE_BROKER, &[("log.cleaner.backoff.ms", "50")]].concat()));
    let eager =
        [("segment.ms", "50"), ("min.cleanable.dirty.ratio", "0"), ("delete.retention.ms", "1")];
    a.create_topic("t", &[&[0]], &[&eager[..], &[("cleanup.policy", "compact")]].concat());
    let (producer, large) = (Producer::new(&a.bootstrap(), &[]), "x".repeat(100_000));
    let put = |key: &str, value: &str| {
        producer.send(BaseRecord::to("t").key(key.as_bytes()).payload(value.as_bytes()));
        producer.flush();
    };
    [("a", &*large), ("b", &large), ("c", "old"), ("c", "new")]
        .into_iter()
        .for_each(|(key, it)| put(key, it));
    let churn = || {
        put("d", "any");
        values(&a.bootstrap(), "t").contains(&"old".to_owned())
    };
    wait::until("compaction", churn, |&has_old| !has_old);

    let mirror = Mirror::between(&a, &b, &["on.divergence=Truncate", "bytes.per.second=100000"]);
    let cuts = || b[0].log().matches("as a mirror has asked").count();
    wait::until("a fresh copy", cuts, |&cuts| cuts > 0);
    wait::until("a stop", || mirror.run("status").stdout, |it| it.contains("DeletesMissed"));
    mirror.await_problem("DeletesMissed", "t-0");
    assert_eq!(cuts(), 1);
}
