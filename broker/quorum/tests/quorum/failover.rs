//! Nodes that end, fall silent or stop.

use crate::rig::*;

#[tokio::test]
async fn a_killed_controller_is_replaced_and_fenced_without_waiting_for_its_session() {
    let mut nodes = formed(3).await;
    for node in &nodes {
        node.register().await;
    }
    let old = controller(&nodes).await;
    let (dead, survivor) = (nodes[old].id, (old + 1) % 3);
    let before = nodes[old].write().await;
    nodes[old].kill().await;

    assert!(nodes[survivor].write().await > before);
    nodes[survivor].sees("it is fenced", |image| !image.is_active(dead)).await;
    assert_eq!(nodes[survivor].image().nodes().filter(|node| node.is_active()).count(), 2);

    nodes[old].start().await;
    nodes[old].register().await;
    converge(&nodes).await;
    assert!(nodes[survivor].image().is_active(dead));
}

#[tokio::test]
async fn a_killed_learner_is_fenced_without_waiting_for_its_session() {
    let mut voter = Node::new(1);
    let mut learner = Node::joining(2, &voter);
    voter.start().await;
    learner.start().await;
    learner.register().await;
    learner.kill().await;
    voter.sees("it is fenced", |image| !image.is_active(learner.id)).await;
}

#[tokio::test]
async fn calls_leave_a_silent_controller_which_is_fenced_and_later_follows() {
    let mut nodes = voters(3);
    for node in &mut nodes {
        node.set("broker.session.timeout.ms", 3000);
        node.start().await;
    }
    let old = &nodes[controller(&nodes).await];
    let survivor = nodes.iter().find(|node| node.id != old.id).unwrap();
    old.register().await;

    let paused = old.pause().await;
    survivor.write().await;
    survivor.sees("it is fenced", |image| !image.is_active(old.id)).await;
    drop(paused);
    converge(&nodes).await;
}

#[tokio::test]
async fn a_controller_without_a_majority_stops_acting_until_it_has_one_again() {
    let mut nodes = formed(3).await;
    let alone = controller(&nodes).await;
    let (second, third) = ((alone + 1) % 3, (alone + 2) % 3);
    nodes[second].kill().await;
    nodes[third].kill().await;
    let has_given_up =
        || (nodes[alone].quorum().controller() != Some(nodes[alone].id)).then_some(());
    until("it is no longer the controller", has_given_up).await;

    nodes[second].start().await;
    converge(&nodes).await;
}

#[tokio::test]
async fn a_stopping_controller_hands_over() {
    // Of two voters, neither can be elected once the other has gone.
    let mut nodes = formed(2).await;
    nodes.push(Node::joining(2, &nodes[0]));
    nodes[2].start().await;
    converge(&nodes).await;
    let old = controller(&nodes).await;
    let successor = nodes[1 - old].id;

    nodes[old].stop().await;
    let learner = nodes[2].quorum();
    until("the other voter leads", || learner.controller().filter(|&id| id == successor)).await;
}

#[tokio::test]
async fn a_controller_stops_though_no_voter_can_take_over() {
    let mut nodes = formed(3).await;
    let old = controller(&nodes).await;
    nodes[(old + 1) % 3].kill().await;
    let _paused = nodes[(old + 2) % 3].pause().await;
    nodes[old].stop().await;
}
