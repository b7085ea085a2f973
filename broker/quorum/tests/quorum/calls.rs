//! What a caller of the controller can rely on.

use std::collections::BTreeSet;

use futures::future::join_all;
use klamm_metadata::control::Refusal;

use crate::rig::*;

#[tokio::test]
async fn the_callers_image_reflects_the_answer_even_a_refusal() {
    let nodes = formed(3).await;
    for (node, other) in nodes.iter().zip(nodes.iter().cycle().skip(1)) {
        let (first, late) = (node.registration(), node.registration());
        let epoch = node.call(first).await.unwrap();
        assert_eq!(node.image().node(node.id).unwrap().epoch, epoch);

        assert_eq!(other.call(late).await, Err(Refusal::Outdated));
        assert_eq!(other.image().node(node.id).unwrap().epoch, epoch);
    }
}

#[tokio::test]
async fn more_calls_than_the_queue_holds_share_batches_and_each_gets_its_own_answer() {
    let nodes = formed(3).await;
    let before = nodes[0].image().version();
    let blocks = join_all(nodes.iter().cycle().take(1500).map(Node::write)).await;
    assert_eq!(BTreeSet::from_iter(blocks).len(), 1500);
    assert!(nodes[0].image().version() - before < 1500);
}

#[tokio::test]
async fn a_call_made_before_there_is_a_cluster_waits_for_one() {
    let mut voter = Node::new(1);
    let mut learner = Node::joining(2, &voter);
    learner.start().await;
    let (block, ()) = tokio::join!(learner.write(), voter.start());
    assert!(learner.image().cluster().next_producer_id.0 > block);
}
