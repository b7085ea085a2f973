//! Keeps `docs/compatibility.md` true.

use klamm_cluster_tests::Cluster;
use klamm_wire::Api;
use klamm_wire::messages::ApiVersionsRequest;

const PAGE: &str = include_str!("../../../../docs/compatibility.md");

#[test]
fn the_table_of_apis_is_what_a_broker_advertises() {
    let cluster = Cluster::start(1, &[]);
    let mut broker = cluster.connect();
    let sent = broker.send_version(&ApiVersionsRequest::default(), 0);
    let rows = broker.receive(sent).api_keys.into_iter().map(|advertised| {
        let api = Api::from_key(advertised.api_key).unwrap();
        let (key, min, max) = (api.key(), advertised.min_version, advertised.max_version);
        format!("| {api:?} | {key} | {min} | {max} |\n")
    });
    let table = format!("|---|---|---|---|\n{}\n", rows.collect::<String>());
    assert!(PAGE.contains(&table), "the table should be:\n{table}");
}
