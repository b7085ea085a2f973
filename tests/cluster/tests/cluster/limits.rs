//! What one client can take from a broker.

use std::net::TcpStream;

use klamm_cluster_tests::{Cluster, Connection, Topic, batch, now, wait};
use klamm_wire::ErrorCode;
use klamm_wire::batch::{BatchBuilder, Compression};
use klamm_wire::messages::{ApiVersionsRequest, CreateTopicsRequest, FetchRequest};

const OPEN_FILES: usize = 256;

fn with_few_descriptors() -> Cluster {
    let mut cluster = Cluster::start(1, &[]);
    cluster[0].stop();
    cluster[0].max_open_files = Some(OPEN_FILES);
    cluster[0].start();
    cluster
}

fn is_served(connection: &mut Connection) -> bool {
    let sent = connection.send_version(&ApiVersionsRequest::default(), 0);
    connection.try_receive(sent).is_some()
}

#[test]
fn neither_connections_nor_partitions_can_use_up_the_descriptors() {
    let cluster = with_few_descriptors();
    let mut connection = cluster.connect();
    let _crowd: Vec<_> =
        (0..OPEN_FILES).map(|_| TcpStream::connect(cluster[0].address()).unwrap()).collect();
    assert!(!is_served(&mut Connection::open(cluster[0].address())));

    for number in 0..OPEN_FILES {
        let definition = Topic::definition(&format!("t{number}"), &[&[0]], &[]);
        let created = connection
            .call(&CreateTopicsRequest { topics: vec![definition], ..Default::default() });
        let topic = Topic { name: format!("t{number}"), id: created.topics[0].topic_id.unwrap() };
        assert_eq!(connection.produce(&topic, -1, batch(&["v"])), Ok(0));
    }
}

#[test]
fn a_client_that_hangs_up_during_a_fetch_frees_its_place() {
    let cluster = with_few_descriptors();
    let topic = cluster.create_topic("orders", &[&[0]], &[]);
    for _ in 0..OPEN_FILES {
        let mut connection = wait::for_ok("a place", || {
            let mut connection = Connection::open(cluster[0].address());
            if is_served(&mut connection) { Ok(connection) } else { Err("refused") }
        });
        connection.send(&FetchRequest { min_bytes: 1, max_wait_ms: i32::MAX, ..topic.fetch(0) });
    }
}

#[test]
fn a_resource_is_described_once_however_often_it_is_asked_for() {
    let cluster = Cluster::start(1, &[]);
    let mut request = cluster.create_topic("orders", &[&[0]], &[]).describe_configs();
    request.resources = vec![request.resources[0].clone(); 100_000];
    assert_eq!(cluster.connect().call(&request).results.len(), 1);
}

#[test]
fn a_batch_may_decompress_to_much_but_not_to_anything() {
    let cluster = Cluster::start(1, &[]);
    let topic = cluster.create_topic("orders", &[&[0]], &[]);
    let produce = |mebibytes: usize| {
        let builder = BatchBuilder::default().compression(Compression::Zstd);
        let batch = builder.record(now(), None, Some(&vec![0; mebibytes << 20]), &[]).build();
        cluster.connect().produce(&topic, -1, batch)
    };
    assert_eq!([produce(129), produce(8)], [Err(ErrorCode::MESSAGE_TOO_LARGE), Ok(0)]);
}

#[test]
fn a_log_that_cannot_be_made_costs_only_its_partition() {
    let cluster = Cluster::start(1, &[]);
    std::fs::write(cluster[0].data().join("blocked-0"), "").unwrap();
    let topics = vec![Topic::definition("blocked", &[&[0]], &[])];
    cluster.connect().call(&CreateTopicsRequest { topics, ..Default::default() });

    let topic = cluster.create_topic("orders", &[&[0]], &[]);
    assert_eq!(cluster.connect().produce(&topic, -1, batch(&["v"])), Ok(0));
    assert!(cluster[0].log().contains("cannot create a log"));
}
