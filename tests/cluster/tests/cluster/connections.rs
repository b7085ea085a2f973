//! Order on a connection, and what a bad request costs.

use klamm_cluster_tests::{Cluster, Topic, batch, librdkafka, wait};
use klamm_wire::messages::*;
use klamm_wire::{Api, ErrorCode, decode_response};

use crate::isr::NO_FENCING;

/// A request with the correlation id 1 and no client id.
fn frame(api_key: i16, version: i16, body: &[u8]) -> Vec<u8> {
    let request =
        [&api_key.to_be_bytes()[..], &version.to_be_bytes(), &[0, 0, 0, 1, 255, 255], body];
    let request = request.concat();
    [&(request.len() as i32).to_be_bytes()[..], &request].concat()
}

#[test]
fn a_bad_request_costs_only_its_connection() {
    let cluster = Cluster::start(1, &[("socket.request.max.bytes", "1000000")]);
    let topic = cluster.create_topic("orders", &[&[0]], &[]);
    let mut bystander = cluster.connect();
    let (produce, metadata) = (Api::Produce.key(), Api::Metadata.key());
    let cases = [
        ("a size above the limit", 1_000_001i32.to_be_bytes().to_vec()),
        ("a negative size", (-1i32).to_be_bytes().to_vec()),
        ("an empty request", vec![0; 4]),
        ("half a header", vec![0, 0, 0, 3, 0, 3, 0]),
        ("HTTP", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
        ("an unknown API", frame(9999, 0, &[])),
        ("an API that is not served", frame(11, 0, &[])),
        ("a version too new", frame(metadata, 99, &[])),
        ("a version too old", frame(produce, 2, &[])),
        ("a negative version", frame(metadata, -1, &[])),
        ("no body", frame(produce, 3, &[])),
        ("a claim of two billion topics", frame(metadata, 1, &i32::MAX.to_be_bytes())),
        ("a name longer than its request", frame(metadata, 1, &[0, 0, 0, 1, 0x7f, 0xff, b'a'])),
        ("an endless varint", frame(metadata, 9, &[0xff; 20])),
    ];
    for (offset, (fault, bytes)) in (0..).zip(cases) {
        let mut culprit = cluster.connect();
        culprit.send_bytes(&bytes);
        assert_eq!(culprit.receive_frame(), None, "{fault}");
        assert_eq!(bystander.produce(&topic, -1, batch(&[fault])), Ok(offset));
    }
}

#[test]
fn the_requests_before_a_bad_one_are_answered() {
    let mut cluster = Cluster::with_dedicated_controller(2, &[NO_FENCING]);
    let topic = cluster.create_topic("orders", &[&[0, 1]], &[]);
    let mut connection = cluster[0].connect();
    cluster[1].pause();
    let good = connection.send(&topic.produce(-1, batch(&["good"])));
    connection.send_bytes(&frame(Api::Produce.key(), 3, &[]));
    wait::until("the write", || cluster[0].stored(&topic, 0).end(), |&end| end == 1);
    cluster[1].resume();

    assert_eq!(Topic::produced(&connection.receive(good)), Ok(0));
    assert_eq!(connection.receive_frame(), None);
}

#[test]
fn a_request_may_arrive_a_byte_at_a_time_while_others_are_served() {
    let cluster = Cluster::start(1, &[]);
    let (mut slow, mut other) = (cluster.connect(), cluster.connect());
    for byte in frame(Api::ApiVersions.key(), 0, &[]) {
        assert_eq!(other.cluster_metadata().brokers.len(), 1);
        slow.send_bytes(&[byte]);
    }
    let reply = decode_response::<ApiVersionsRequest>(slow.receive_frame().unwrap(), 0);
    assert_eq!(reply.unwrap().1.error_code, ErrorCode::NONE);
}

#[test]
fn api_versions_of_the_future_is_answered_in_version_0() {
    let cluster = Cluster::start(1, &[]);
    let mut connection = cluster.connect();
    connection.send_bytes(&frame(Api::ApiVersions.key(), 99, b"a body of the future"));
    let reply = connection.receive_frame().unwrap();
    // The correlation id, UNSUPPORTED_VERSION, and one API: this one, from version 0 to 4.
    assert_eq!(reply[..], [0, 0, 0, 1, 0, 35, 0, 0, 0, 1, 0, 18, 0, 0, 0, 4]);
    assert_eq!(connection.cluster_metadata().brokers.len(), 1);
}

#[test]
fn pipelined_requests_take_effect_and_are_answered_in_order() {
    let mut cluster = Cluster::with_dedicated_controller(2, &[NO_FENCING]);
    let topic = cluster.create_topic("orders", &[&[0, 1]], &[]);
    let mut connection = cluster[0].connect();

    // The first reply is held up, and there are more behind it than the broker takes in at once.
    cluster[1].pause();
    let acks = (0..201).map(|number| if number % 100 == 0 { -1 } else { 1 });
    let writes: Vec<_> =
        acks.map(|acks| connection.send(&topic.produce(acks, batch(&["v"])))).collect();
    let latest = connection.send(&topic.list_offset(offset_spec::LATEST));
    let last_write = connection.send(&topic.produce(1, batch(&["v"])));
    cluster[1].resume();

    for (offset, write) in (0..).zip(writes) {
        assert_eq!(Topic::produced(&connection.receive(write)), Ok(offset));
    }
    assert_eq!(connection.receive(latest).topics[0].partitions[0].offset.unwrap().0, 201);
    assert_eq!(Topic::produced(&connection.receive(last_write)), Ok(201));
}

#[test]
fn acks_0_gets_no_reply_and_its_error_closes_the_connection() {
    let cluster = Cluster::start(1, &[]);
    let topic = cluster.create_topic("orders", &[&[0]], &[]);
    let mut connection = cluster.connect();
    connection.send(&topic.produce(0, batch(&["quiet"])));
    assert_eq!(connection.offset(&topic, offset_spec::LATEST), Ok(1));

    connection.send(&topic.produce(0, batch(&["cut short"]).slice(..65)));
    assert_eq!(connection.receive_frame(), None);
    assert_eq!(librdkafka::values(&cluster.bootstrap(), "orders"), ["quiet"]);
}

#[test]
fn writes_with_acks_0_outlast_their_connection() {
    let cluster = Cluster::start(1, &[]);
    let topic = cluster.create_topic("orders", &[&[0]], &[]);
    let mut connection = cluster.connect();
    for _ in 0..100 {
        connection.send(&topic.produce(0, batch(&["v"])));
    }
    drop(connection);
    let latest = || cluster.connect().offset(&topic, offset_spec::LATEST).unwrap();
    wait::until("every write", latest, |&latest| latest == 100);
}
