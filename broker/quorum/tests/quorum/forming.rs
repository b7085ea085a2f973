//! Forming a cluster, joining one, and finding it again.

use klamm_quorum::QuorumError;

use crate::rig::*;

#[tokio::test]
async fn a_lone_node_forms_a_cluster_and_keeps_it_at_another_port() {
    let mut node = Node::new(1);
    node.start().await;
    let (cluster, before) = (node.cluster().await, node.write().await);
    assert_eq!(node.quorum().controller(), Some(node.id));
    node.kill().await;

    node.move_to_another_port();
    node.start().await;
    assert!(node.write().await > before);
    assert_eq!(node.cluster().await, cluster);
}

#[tokio::test]
async fn voters_form_one_cluster_once_the_last_is_there() {
    let mut nodes = voters(3);
    nodes[2].start().await;
    nodes[0].start().await;
    nodes[1].start().await;
    converge(&nodes).await;
    controller(&nodes).await;
}

#[tokio::test]
async fn a_learner_joins_through_any_member_and_holds_the_whole_image() {
    let mut nodes = formed(3).await;
    let follower = (controller(&nodes).await + 1) % 3;
    nodes.push(Node::joining(3, &nodes[follower]));
    nodes.push(Node::joining(4, &nodes[3]));
    nodes[4].start().await;
    nodes[3].start().await;
    converge(&nodes).await;

    // Learners do not count: two of five nodes are a majority of the voters.
    for index in [follower, 3, 4] {
        nodes[index].kill().await;
    }
    converge(&nodes).await;
}

#[tokio::test]
async fn a_cluster_that_is_killed_all_at_once_comes_back_with_its_metadata() {
    let mut nodes = formed(3).await;
    nodes[0].register().await;
    nodes[1].create_topic("orders", 3).await;
    for node in &mut nodes {
        node.kill().await;
    }
    for node in &mut nodes[1..] {
        node.start().await;
    }
    converge(&nodes).await;
    assert!(nodes[2].image().topic_named("orders").is_some());
}

#[tokio::test]
async fn a_learner_that_moves_finds_the_cluster_through_the_members_it_remembers() {
    let mut nodes = formed(3).await;
    nodes.push(Node::joining(3, &nodes[0]));
    nodes[3].start().await;
    converge(&nodes).await;
    nodes[3].kill().await;
    nodes[0].kill().await;

    nodes[3].move_to_another_port();
    nodes[3].start().await;
    converge(&nodes).await;
}

#[tokio::test]
async fn voters_that_have_all_moved_find_each_other_through_their_seeds() {
    let mut nodes = formed(3).await;
    for node in &mut nodes {
        node.kill().await;
        node.move_to_another_port();
    }
    list_as_voters(&mut nodes);
    for node in &mut nodes {
        node.start().await;
    }
    converge(&nodes).await;
}

#[tokio::test]
async fn a_founder_that_crashed_before_it_recorded_the_cluster_id_goes_on() {
    // A directory where the next identity file goes makes that step fail.
    let mut nodes = voters(3);
    nodes[0].start().await;
    let obstacle = nodes[0].path().join("identity.next");
    std::fs::create_dir(&obstacle).unwrap();
    nodes[1].start().await;
    nodes[2].start().await;
    assert!(matches!(nodes[0].failure().await, QuorumError::Directory(_)));
    nodes[0].kill().await;

    std::fs::remove_dir(obstacle).unwrap();
    nodes[0].start().await;
    converge(&nodes).await;
}

#[tokio::test]
async fn a_node_whose_seeds_are_of_another_cluster_stops() {
    let (mut stranger, mut node) = (Node::new(1), Node::new(2));
    stranger.start().await;
    node.start().await;
    let clusters = (stranger.cluster().await, node.cluster().await);
    node.stop().await;

    node.set("controller.quorum.bootstrap.servers", stranger.address());
    node.start().await;
    let failure = node.failure().await;
    assert!(
        matches!(failure, QuorumError::OtherCluster { theirs, ours, .. } if (theirs, ours) == clusters)
    );
}

#[tokio::test]
async fn an_empty_node_joins_only_the_cluster_that_its_configuration_names() {
    let (mut ours, mut stranger) = (Node::new(1), Node::new(1));
    ours.start().await;
    stranger.start().await;
    let mut node = Node::joining(2, &stranger);
    node.set("cluster.id", ours.cluster().await);
    node.start().await;
    assert!(matches!(node.failure().await, QuorumError::OtherCluster { .. }));
    node.stop().await;

    node.set("controller.quorum.bootstrap.servers", ours.address());
    node.start().await;
    assert_eq!(node.cluster().await, ours.cluster().await);
}

#[tokio::test]
async fn a_node_of_another_cluster_at_a_voters_address_is_left_alone() {
    let mut nodes = formed(3).await;
    let mut stranger = Node::new(2);
    stranger.start().await;
    let cluster = stranger.cluster().await;
    stranger.stop().await;
    nodes[2].kill().await;
    stranger.swap_ports(&mut nodes[2]);
    stranger.start().await;

    for _ in 0..20 {
        converge(&nodes).await;
    }
    assert_eq!(stranger.write().await, 0);
    assert_eq!(stranger.cluster().await, cluster);
}
