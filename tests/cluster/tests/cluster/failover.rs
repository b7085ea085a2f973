//! A producer writes on while brokers die, freeze and come back.
//!
//! Each test ends in [`Workload::verify`]. Those that have a target for how long writes may pause
//! print the figure, which `--nocapture` shows.

use std::time::Instant;

use klamm_cluster_tests::{Cluster, Node, Settings, Topic, Workload, wait};
use klamm_wire::ErrorCode;
use klamm_wire::messages::InitProducerIdRequest;

const TWO_COPIES: Settings = &[("min.insync.replicas", "2")];
/// Only a timeout tells a client that its leader is frozen.
const IMPATIENT_CLIENT: Settings = &[("request.timeout.ms", "1000"), ("socket.timeout.ms", "1000")];

#[derive(Clone, Copy, Debug)]
enum Victim {
    Leader,
    LeaderAndController,
}

/// Takes a partition's leader away with `fault`, and once writes have resumed, `repair`s it.
fn lose_the_leader(
    victim: Victim,
    (name, client): (&str, Settings),
    fault: impl FnOnce(&mut Node),
    repair: impl FnOnce(&mut Node),
) {
    let mut cluster = Cluster::start(3, TWO_COPIES);
    let mut replicas = cluster.controller_last();
    if let Victim::LeaderAndController = victim {
        replicas.reverse();
    }
    let (leader, topic) = (replicas[0], cluster.create_topic("orders", &[&replicas], &[]));
    let workload = Workload::start(&cluster, &topic, client);

    let struck = Instant::now();
    fault(&mut cluster[leader]);
    cluster.await_partitions(&topic, "a smaller ISR", |partition| !partition.isr.contains(&leader));
    let replaced = struck.elapsed().as_millis();
    workload.await_progress();
    repair(&mut cluster[leader]);

    let pause = workload.verify(&cluster).as_millis();
    println!("{name} of a {victim:?}: replaced in {replaced} ms, writes paused for {pause} ms");
}

#[test]
fn a_killed_leader_is_replaced() {
    lose_the_leader(Victim::Leader, ("kill -9", &[]), Node::kill, Node::start);
}

#[test]
fn a_killed_leader_that_is_the_controller_is_replaced() {
    lose_the_leader(Victim::LeaderAndController, ("kill -9", &[]), Node::kill, Node::start);
}

#[test]
fn a_frozen_leader_is_replaced() {
    lose_the_leader(Victim::Leader, ("SIGSTOP", IMPATIENT_CLIENT), Node::pause, Node::resume);
}

#[test]
fn a_frozen_leader_that_is_the_controller_is_replaced() {
    let fault = ("SIGSTOP", IMPATIENT_CLIENT);
    lose_the_leader(Victim::LeaderAndController, fault, Node::pause, Node::resume);
}

#[test]
fn a_stopping_leader_hands_over() {
    lose_the_leader(Victim::Leader, ("SIGTERM", &[]), stop_with_handover, Node::start);
}

#[test]
fn a_stopping_leader_that_is_the_controller_hands_over() {
    lose_the_leader(Victim::LeaderAndController, ("SIGTERM", &[]), stop_with_handover, Node::start);
}

fn stop_with_handover(node: &mut Node) {
    node.stop();
    assert!(!node.log().contains("without handing over"));
}

#[test]
fn a_leader_that_returns_with_an_empty_disk_is_refilled() {
    let wipe_and_start = |node: &mut Node| {
        node.wipe();
        node.start();
    };
    lose_the_leader(Victim::LeaderAndController, ("a wipe", &[]), Node::kill, wipe_and_start);
}

/// A busy topic of which each broker leads a partition.
fn busy_cluster(settings: Settings) -> (Cluster, Topic, Workload) {
    let cluster = Cluster::start(3, TWO_COPIES);
    let topic = cluster.create_topic("orders", &[&[0, 1, 2], &[1, 2, 0], &[2, 0, 1]], settings);
    let workload = Workload::start(&cluster, &topic, &[("reconnect.backoff.max.ms", "200")]);
    (cluster, topic, workload)
}

#[test]
fn a_cluster_survives_the_death_of_all_its_nodes() {
    let (mut cluster, _, workload) = busy_cluster(&[]);
    cluster.kill_all();
    cluster.start_all();
    workload.verify(&cluster);
}

#[test]
fn a_cluster_survives_a_clean_restart_and_recovers_nothing() {
    let (mut cluster, _, workload) = busy_cluster(&[]);
    cluster.stop_all();
    cluster.start_all();
    workload.verify(&cluster);
    for id in 0..3 {
        assert!(cluster[id].log().contains("logs=3 clean=true"));
    }
}

#[test]
fn a_topic_that_syncs_every_write_survives_the_death_of_all_nodes() {
    let (mut cluster, _, workload) = busy_cluster(&[("flush.messages", "1")]);
    cluster.kill_all();
    cluster.start_all();
    workload.verify(&cluster);
}

#[test]
fn a_leader_that_lost_its_page_cache_and_is_back_at_once_does_not_lead_with_less() {
    let (mut cluster, topic, workload) = busy_cluster(&[]);
    cluster.kill_all();
    for id in 0..3 {
        cluster[id].stored(&topic, id).cut_tail(500);
    }
    cluster.start_all();
    workload.verify(&cluster);
}

#[test]
fn every_disk_can_be_replaced_in_turn() {
    let (mut cluster, topic, workload) = busy_cluster(&[]);
    for id in 0..3 {
        cluster[id].stop();
        cluster[id].wipe();
        cluster[id].start();
        cluster.await_partitions(&topic, "a whole ISR", |partition| partition.isr.len() == 3);
        workload.await_progress();
    }
    workload.verify(&cluster);
}

#[test]
fn brokers_serve_without_the_quorum_even_to_a_new_producer() {
    let mut cluster = Cluster::with_dedicated_controller(2, TWO_COPIES);
    let topic = cluster.create_topic("orders", &[&[0, 1], &[1, 0]], &[]);
    for id in 0..2 {
        let code = || cluster[id].connect().call(&InitProducerIdRequest::default()).error_code;
        wait::until("a stock of producer ids", code, |&code| code == ErrorCode::NONE);
    }
    cluster[2].kill();
    Workload::start(&cluster, &topic, &[]).verify(&cluster);
}
