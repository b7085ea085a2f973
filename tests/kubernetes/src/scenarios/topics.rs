//! `Topic` resources.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::clients::Clients;
use crate::namespace::{CLUSTER, Namespace, TOPIC};
use crate::operator::Operator;

pub(super) fn a_topic_follows_its_spec(namespace: &Namespace, _: &Operator) -> Result<()> {
    namespace.quickstart()?;
    let clients = Clients::new(namespace)?;

    let config = json!({ "retention.ms": "8.64e+07", "unclean.leader.election.enable": true });
    namespace.change(TOPIC, json!({ "partitions": 15, "config": config }))?;
    namespace.await_ready(TOPIC)?;
    clients.await_shape("orders", 15, 3)?;
    let config = clients.config("orders")?;
    ensure!(config["retention.ms"] == "86400000");
    ensure!(config["unclean.leader.election.enable"] == "true");

    namespace.change(TOPIC, json!({ "config": { "unclean.leader.election.enable": null } }))?;
    namespace.await_ready(TOPIC)?;
    ensure!(clients.config("orders")?["unclean.leader.election.enable"] == "false");

    namespace.change(TOPIC, json!({ "partitions": 16, "replicationFactor": 2 }))?;
    namespace.await_condition(TOPIC, "Stalled", "CannotReassign", "is 3, and cannot become 2")?;
    clients.await_shape("orders", 15, 3)?;

    let cluster = json!({ "name": "demo" });
    namespace.declare("Topic", "twin", json!({ "cluster": cluster, "topicName": "orders" }))?;
    namespace.await_condition("klt/twin", "Stalled", "Conflict", "older Topic orders")?;
    namespace.declare("Topic", "wide", json!({ "cluster": cluster, "replicationFactor": 4 }))?;
    namespace.await_condition("klt/wide", "Stalled", "TooFewBrokers", "the cluster has 3")
}

pub(super) fn deleting_a_topic_obeys_its_policy(namespace: &Namespace, _: &Operator) -> Result<()> {
    namespace.quickstart()?;
    let clients = Clients::new(namespace)?;
    namespace.delete(&[TOPIC])?;

    // The topic was retained, with a setting that this resource does not list yet.
    let spec = json!({ "cluster": { "name": "demo" }, "deletionPolicy": "Delete" });
    namespace.declare("Topic", "orders", spec.clone())?;
    namespace.await_condition(TOPIC, "Stalled", "UnlistedConfig", "retention.ms=604800000")?;
    namespace.change(TOPIC, json!({ "config": { "retention.ms": 1_000_000 } }))?;
    namespace.await_ready(TOPIC)?;
    clients.await_shape("orders", 12, 3)?;

    namespace.delete(&[TOPIC])?;
    clients.await_absence("orders")?;

    // With its cluster gone, a resource has nothing to wait for.
    namespace.declare("Topic", "orders", spec)?;
    namespace.await_ready(TOPIC)?;
    namespace.delete(&[CLUSTER])?;
    namespace.delete(&[TOPIC])
}
