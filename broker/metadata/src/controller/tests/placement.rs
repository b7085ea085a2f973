use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;

/// How many more partitions the busiest broker has than the least busy, counting those at `positions`.
fn spread(image: &Image, positions: std::ops::Range<usize>) -> usize {
    let load = |node: &Node| {
        let holds = |partition: &Partition| partition.nodes().position(|id| id == node.id());
        image
            .partitions()
            .filter(|(_, partition)| holds(partition).is_some_and(|at| positions.contains(&at)))
            .count()
    };
    image.brokers().map(load).max().unwrap() - image.brokers().map(load).min().unwrap()
}

proptest! {
    #[test]
    fn replicas_and_leaders_are_spread_evenly(brokers in 3..8usize, replicas in 1..=3i16, partitions in 1..50i32) {
        let mut story = Story::with_racks(&vec![None; brokers], "");
        story.create(topic("t", partitions, replicas));
        prop_assert!(spread(&story.image, 0..1) <= 1);
        prop_assert!(spread(&story.image, 0..3) <= 2);
    }

    #[test]
    fn replicas_are_in_different_racks(extra in prop::collection::vec(0..3usize, 0..5), partitions in 1..30i32) {
        let racks: Vec<_> = [0, 1, 2].iter().chain(&extra).map(|&rack| Some(["a", "b", "c"][rack])).collect();
        let mut story = Story::with_racks(&racks, "");
        story.create(topic("t", partitions, 3));
        for (_, partition) in story.image.partitions() {
            let used: BTreeSet<_> = partition.nodes().map(|node| racks[node.0 as usize - 1]).collect();
            prop_assert_eq!(used.len(), 3);
        }
    }
}

#[test]
fn small_topics_even_out_across_the_cluster() {
    let mut story = Story::with_racks(&[None; 5], "");
    for number in 0..20 {
        story.create(topic(&format!("t{number}"), 1, 2));
    }
    assert_eq!(spread(&story.image, 0..1), 0);
    assert!(spread(&story.image, 0..2) <= 2);
}

#[test]
fn a_failed_brokers_partitions_go_to_all_the_others() {
    let mut story = Story::with_racks(&[None; 3], "");
    story.create(topic("t", 12, 3));
    story.kill(1);
    let led_by = |node| {
        story
            .image
            .partitions()
            .filter(|(_, partition)| partition.leader == Some(NodeId(node)))
            .count()
    };
    assert_eq!([led_by(1), led_by(2), led_by(3)], [0, 6, 6]);
}

#[test]
fn a_fenced_broker_gets_replicas_only_when_the_others_are_too_few() {
    let mut story = Story::with_racks(&[None; 3], "");
    story.kill(1);
    story.create(topic("pairs", 6, 2));
    assert!(story.image.partitions().all(|(_, partition)| !partition.is_on(NodeId(1))));
    story.create(topic("t", 1, 3));
    assert_eq!(story.state(), "leader 2, isr 2 3");
    assert!(story.partition().1.is_on(NodeId(1)));
}
