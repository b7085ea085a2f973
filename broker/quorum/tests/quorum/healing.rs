//! Nodes that come back with less than they had.

use std::fs;

use klamm_quorum::QuorumError;

use crate::rig::*;

#[tokio::test]
async fn every_voter_can_lose_its_disk_in_turn_the_lowest_first() {
    let mut nodes = formed(3).await;
    let cluster = nodes[0].cluster().await;
    for node in &mut nodes {
        let before = node.write().await;
        node.kill().await;
        node.wipe();
        node.start().await;
        assert!(node.write().await > before);
        assert_eq!(node.cluster().await, cluster);
        votes_again(node).await;
    }
    // None of the founders is left, and any two of their successors are a majority.
    let old = controller(&nodes).await;
    nodes[old].kill().await;
    converge(&nodes).await;
}

async fn votes_again(node: &Node) {
    until("the node votes", || node.quorum().is_voter().then_some(())).await;
}

#[tokio::test]
async fn a_wiped_lowest_voter_waits_for_its_cluster() {
    let mut nodes = formed(3).await;
    let cluster = nodes[0].cluster().await;
    for node in &mut nodes {
        node.kill().await;
    }
    nodes[0].wipe();
    for node in &mut nodes {
        node.start().await;
    }
    assert_eq!(nodes[0].cluster().await, cluster);
}

#[tokio::test]
async fn a_wiped_learner_takes_its_old_place_at_another_address() {
    let mut voter = Node::new(1);
    let mut learner = Node::joining(2, &voter);
    voter.start().await;
    learner.start().await;
    let epoch = learner.register().await;
    learner.kill().await;

    learner.wipe();
    learner.move_to_another_port();
    learner.start().await;
    assert!(learner.register().await > epoch);
    assert!(!learner.quorum().is_voter());
}

#[tokio::test]
async fn a_second_process_cannot_take_the_place_of_a_running_member() {
    let mut nodes = formed(3).await;
    nodes.push(Node::joining(3, &nodes[0]));
    nodes[3].start().await;
    converge(&nodes).await;
    for id in 0..4 {
        let mut twin = Node::joining(id, &nodes[0]);
        twin.start().await;
        let failure = twin.failure().await;
        assert!(matches!(failure, QuorumError::Duplicate { node, .. } if node == twin.id));
        assert_eq!(twin.image().version(), 0);
    }
    converge(&nodes).await;
}

#[tokio::test]
async fn a_copy_of_a_running_members_directory_cannot_take_its_place() {
    let mut nodes = formed(3).await;
    for index in 0..3 {
        let mut copy = Node::joining(nodes[index].id.0, &nodes[(index + 1) % 3]);
        nodes[index].stop().await;
        fs::create_dir(copy.path().join("quorum")).unwrap();
        for file in ["identity", "quorum/log.redb"] {
            fs::copy(nodes[index].path().join(file), copy.path().join(file)).unwrap();
        }
        nodes[index].start().await;
        converge(&nodes).await;

        copy.start().await;
        assert!(matches!(copy.failure().await, QuorumError::Duplicate { .. }));
        copy.stop().await;
    }
    converge(&nodes).await;
}

#[tokio::test]
async fn a_node_that_is_behind_the_purged_log_catches_up_from_a_snapshot() {
    let mut nodes = formed(3).await;
    nodes[0].register().await;
    nodes[2].kill().await;
    // Together far more than the log keeps.
    for topic in 0..10 {
        nodes[0].create_topic(&format!("topic-{topic}"), 10_000).await;
    }
    // One batch that changes every partition, and is larger than gRPC's default limit.
    nodes[0].call(nodes[0].registration()).await.unwrap();

    nodes[2].start().await;
    nodes.push(Node::joining(3, &nodes[0]));
    nodes[3].start().await;
    converge(&nodes).await;

    // The snapshots on disk, built and received, are enough for a start.
    for node in &mut nodes {
        node.stop().await;
    }
    for index in [0, 3] {
        nodes[index].start().await;
        assert_eq!(nodes[index].image().partitions().count(), 100_000);
        nodes[index].stop().await;
    }
}

#[tokio::test]
async fn a_member_whose_log_is_missing_does_not_start() {
    let mut node = Node::new(1);
    node.start().await;
    node.cluster().await;
    node.stop().await;
    fs::remove_dir_all(node.path().join("quorum")).unwrap();
    assert!(matches!(node.try_start().await, Err(QuorumError::MissingLog { .. })));
}
