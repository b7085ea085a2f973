//! Changes that restart brokers, and changes that must not.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::clients::Clients;
use crate::namespace::{CLUSTER, Namespace};
use crate::operator::Operator;
use crate::producer::Producer;
use crate::wait;

pub(super) fn a_config_change_rolls_the_brokers_under_load(
    namespace: &Namespace,
    operator: &Operator,
) -> Result<()> {
    namespace.quickstart()?;
    let clients = Clients::new(namespace)?;
    let before = namespace.processes()?;

    let mut producer = Producer::steady(&clients, "orders")?;
    producer.write(1000)?;
    producer.write_during(usize::MAX, || {
        namespace.change(CLUSTER, json!({ "config": { "num.partitions": 5 } }))?;
        // The next operator has only the cluster to tell it how far the roll has come.
        wait::until(|| {
            ensure!(namespace.processes()? != before);
            Ok(())
        })?;
        operator.restart()?;
        namespace.await_ready(CLUSTER)
    })?;
    producer.write(1000)?;
    producer.stop().check(&clients.consume("orders")?)?;

    ensure!(namespace.processes()?.iter().all(|process| !before.contains(process)));
    namespace.declare("Topic", "plain", json!({ "cluster": { "name": "demo" } }))?;
    namespace.await_ready("klt/plain")?;
    clients.await_shape("plain", 5, 3)
}

pub(super) fn a_bad_image_stops_at_the_first_pod(
    namespace: &Namespace,
    _: &Operator,
) -> Result<()> {
    namespace.quickstart()?;
    let before = namespace.processes()?;
    let untouched = || {
        anyhow::Ok(namespace.processes()?.iter().filter(|process| before.contains(process)).count())
    };
    let evictions =
        || anyhow::Ok(namespace.get("pdb/demo-kafka")?["spec"]["maxUnavailable"].take());

    // A name that is not valid, so that no registry is asked for it.
    namespace.change(CLUSTER, json!({ "image": "NO/SUCH/IMAGE" }))?;
    namespace.await_condition(CLUSTER, "Reconciling", "PodNotReady", "InvalidImageName")?;
    ensure!(untouched()? == 2);
    ensure!(evictions()? == 0);

    namespace.change(CLUSTER, json!({ "image": null }))?;
    namespace.await_ready(CLUSTER)?;
    ensure!(untouched()? == 2);
    ensure!(evictions()? == 1);
    Ok(())
}

pub(super) fn growing_and_live_settings_restart_no_broker(
    namespace: &Namespace,
    _: &Operator,
) -> Result<()> {
    namespace.declare("KafkaCluster", "demo", json!({ "replicas": 1 }))?;
    namespace.await_ready(CLUSTER)?;
    let (clients, before) = (Clients::new(namespace)?, namespace.processes()?);

    namespace.kubectl(&["scale", CLUSTER, "--replicas=3"])?;
    // Before the new brokers are there, as when both changes come in one commit.
    namespace.declare("Topic", "plain", json!({ "cluster": { "name": "demo" } }))?;
    namespace.change(CLUSTER, json!({ "config": { "log.retention.hours": 1 } }))?;
    namespace.await_ready(CLUSTER)?;
    namespace.await_ready("klt/plain")?;
    clients.await_shape("plain", 1, 3)?;
    let config = clients.config("plain")?;
    ensure!(config["retention.ms"] == "3600000" && config["min.insync.replicas"] == "2");

    namespace.change(CLUSTER, json!({ "config": null }))?;
    namespace.await_ready(CLUSTER)?;
    ensure!(clients.config("plain")?["retention.ms"] == "604800000");
    ensure!(namespace.processes()?.starts_with(&before));
    Ok(())
}
