//! Losing volumes, and keeping them.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::clients::Clients;
use crate::namespace::{CLUSTER, Namespace};
use crate::operator::Operator;
use crate::producer::{History, Producer};
use crate::wait;

/// Broker 0 is the one that forms a cluster, and so the one that could form another.
pub(super) fn a_broker_whose_volume_is_wiped_rejoins(
    namespace: &Namespace,
    _: &Operator,
) -> Result<()> {
    namespace.quickstart()?;
    let (id, before) = (cluster_id(namespace)?, namespace.processes()?);
    let clients = Clients::new(namespace)?;
    let history = fill(&clients)?;

    wipe_broker_0(namespace)?;
    namespace.await_ready(CLUSTER)?;
    ensure!(cluster_id(namespace)? == id);
    ensure!(namespace.processes()?[1..] == before[1..]);

    // Once it leads again, its own copy is what is read.
    wait::until(|| {
        ensure!(clients.partitions("orders")?.iter().any(|partition| partition.leader == 0));
        Ok(())
    })?;
    history.check(&clients.consume("orders")?)
}

pub(super) fn a_wiped_cluster_founds_no_second_one(
    namespace: &Namespace,
    _: &Operator,
) -> Result<()> {
    let lone = json!({ "replicas": 1, "storage": { "deleteWithCluster": true } });
    namespace.declare("KafkaCluster", "demo", lone.clone())?;
    namespace.await_ready(CLUSTER)?;
    let id = cluster_id(namespace)?;

    wipe_broker_0(namespace)?;
    let waits = || namespace.check_condition(CLUSTER, "Reconciling", "PodNotReady", "not joined");
    wait::until(waits)?;
    wait::throughout(Duration::from_secs(6), waits)?;
    ensure!(cluster_id(namespace)? == id);

    // Deleting it with its claims is how to start afresh.
    namespace.delete(&[CLUSTER])?;
    namespace.declare("KafkaCluster", "demo", lone)?;
    namespace.await_ready(CLUSTER)?;
    ensure!(cluster_id(namespace)? != id);
    Ok(())
}

pub(super) fn a_cluster_made_again_takes_back_its_data(
    namespace: &Namespace,
    _: &Operator,
) -> Result<()> {
    namespace.quickstart()?;
    let (id, claims) = (cluster_id(namespace)?, namespace.each("pvc", ".metadata.uid")?);
    let history = fill(&Clients::new(namespace)?)?;

    namespace.delete(&[CLUSTER, "--cascade=foreground"])?;
    namespace.declare("KafkaCluster", "demo", json!({ "replicas": 2 }))?;
    namespace.await_condition(CLUSTER, "Stalled", "CannotShrink", "a cluster of 3 brokers")?;

    namespace.quickstart()?;
    ensure!(cluster_id(namespace)? == id);
    ensure!(namespace.each("pvc", ".metadata.uid")? == claims);
    history.check(&Clients::new(namespace)?.consume("orders")?)
}

fn fill(clients: &Clients) -> Result<History> {
    const RECORDS: usize = 50_000;
    let mut producer = Producer::burst(clients, "orders", RECORDS)?;
    producer.write(RECORDS)?;
    Ok(producer.stop())
}

fn cluster_id(namespace: &Namespace) -> Result<Value> {
    let id = namespace.get(CLUSTER)?["status"]["clusterId"].take();
    ensure!(id.is_string());
    Ok(id)
}

/// Returns once the broker has a new claim, and the operator has written the cluster's id on it.
fn wipe_broker_0(namespace: &Namespace) -> Result<()> {
    const CLAIM: &str = "pvc/data-demo-kafka-0";
    let (id, old) = (cluster_id(namespace)?, namespace.get(CLAIM)?);
    namespace.delete(&[CLAIM, "pod/demo-kafka-0", "--wait=false"])?;
    wait::until(|| {
        let new = namespace.get(CLAIM)?["metadata"].take();
        ensure!(new["uid"] != old["metadata"]["uid"]);
        ensure!(new["annotations"]["klamm.dev/cluster-id"] == id);
        Ok(())
    })
}
