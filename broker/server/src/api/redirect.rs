//! Tells a client that came to the wrong broker where the leader is (KIP-951).

use klamm_metadata::Partition;
use klamm_wire::ErrorCode;
use klamm_wire::messages::{CurrentLeader, NodeEndpoint};

use super::Caller;
use crate::replicas::{TopicRef, View};

impl Caller {
    /// The leader to name beside `error`, if any. Its address is added to `endpoints`.
    pub(super) fn redirect(
        &self,
        view: &View,
        (topic, index): (&TopicRef, i32),
        error: ErrorCode,
        endpoints: &mut Vec<NodeEndpoint>,
    ) -> CurrentLeader {
        if !matches!(error, ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::FENCED_LEADER_EPOCH) {
            return CurrentLeader::default();
        }
        let leader_of = |partition: &Partition| CurrentLeader {
            leader_id: partition.leader,
            leader_epoch: Some(partition.leader_epoch),
        };
        // A replica learns of a new leader, and fails its waiting requests, just before the view does.
        let leader = match view.replica(topic, index) {
            Ok((hosted, _)) => Some(hosted.inspect(|replica| leader_of(replica.partition()))),
            Err(_) => view
                .topic(topic)
                .ok()
                .and_then(|topic| topic.partition(index))
                .map(|partition| leader_of(partition)),
        };
        let reachable = leader.and_then(|leader| {
            self.reachable(&view.image)
                .find(|(node, _)| Some(node.id()) == leader.leader_id)
                .map(|found| (leader, found))
        });
        let Some((leader, (node, address))) = reachable else { return CurrentLeader::default() };
        if endpoints.iter().all(|endpoint| endpoint.node_id != node.id()) {
            endpoints.push(NodeEndpoint {
                node_id: node.id(),
                host: address.host.as_str().into(),
                port: address.port.into(),
                rack: node.registration.rack.as_deref().map(Into::into),
            });
        }
        leader
    }
}
