//! A leader that clients can reach, but that has not heard of its successor.

use klamm_cluster_tests::{Protocol, RawProducer, Routed, Topic};
use klamm_wire::{Api, ErrorCode};

use crate::lab::{Lab, NODES};
use crate::network::{Cut, Host};
use crate::sandbox;

/// It does not vote, and leads the partition of its number.
const DEPOSED: usize = NODES - 1;

#[test]
fn a_producer_that_heeds_epochs_never_returns_to_the_leader_that_would_refuse_it() {
    sandbox::run(|| {
        let lab = Lab::start(&[]);
        let (topic, deposed) = (lab.create_topic("orders", &[]), &lab.cluster[DEPOSED]);
        let partition = (&topic, DEPOSED as i32);
        let mut producer = RawProducer::new(&lab.cluster.bootstrap(), Protocol::Classic, "till");
        assert_eq!(producer.write(partition, "before the cut"), Ok(0));

        let (alone, others) = ([Host::Node(DEPOSED)], Vec::from_iter((0..DEPOSED).map(Host::Node)));
        lab.network.cut(&alone, &others, Cut::Packets);
        lab.network.cut(&others, &alone, Cut::Packets);
        lab.await_fenced(DEPOSED, &topic);
        assert_eq!(producer.write(partition, "to the old leader, and then the new"), Ok(1));
        assert_eq!(producer.write(partition, "to the new leader alone"), Ok(2));

        let next = producer.prepare_write(partition, b"next").unwrap();
        let version = Protocol::Classic.version(Api::Produce);
        let refusal = deposed.connect().try_call_version(&next, version).unwrap();
        assert_eq!(Topic::produced(&refusal), Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
        // Each node is asked once.
        for _ in 0..NODES {
            assert_ne!(producer.router.find(&next.destination()).ok(), Some(deposed.address()));
        }
        assert_eq!(producer.send_write(&next), Ok(3));
    });
}
