//! The requests about the metadata quorum. Any broker takes them, and passes them to its leader.

use std::time::Duration;

use klamm_quorum::{MemberStatus, Order, QuorumStatus};
use klamm_wire::messages::*;
use klamm_wire::{ApiError, DirectoryId, ErrorCode, NodeId, topic_name};

use super::admin::timed_out;
use super::{Caller, features, millis};

/// For a request that sets none. Clients give up after 30 s, and should hear the cause before that.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);

impl Caller {
    /// On success, this broker's next reply reflects the change.
    async fn administer(&self, order: Order, timeout_ms: i32) -> Result<QuorumStatus, ApiError> {
        let forwarded = async {
            let status = self.broker.quorum.administer(order).await?;
            self.views.clone().wait_for(|view| view.image.version() >= status.version).await.ok();
            Ok(status)
        };
        let timeout = if timeout_ms > 0 { millis(timeout_ms) } else { DEFAULT_TIMEOUT };
        tokio::time::timeout(timeout, forwarded).await.unwrap_or_else(|_| match order {
            Order::Describe => {
                let message = "No controller answered in time. Are most voters running?";
                Err(ApiError::new(ErrorCode::REQUEST_TIMED_OUT, message))
            }
            _ => Err(timed_out()),
        })
    }

    pub(super) async fn describe_quorum(
        &self,
        request: DescribeQuorumRequest,
    ) -> DescribeQuorumResponse {
        let partitions = vec![QuorumPartition { partition_index: 0 }];
        if request.topics != [QuorumTopic { topic_name: topic_name::METADATA.into(), partitions }] {
            let topics = request.topics.into_iter().map(unknown_quorum).collect();
            return DescribeQuorumResponse { topics, ..Default::default() };
        }
        match self.administer(Order::Describe, 0).await {
            Ok(status) => {
                let image = &self.view().image;
                DescribeQuorumResponse {
                    klamm_level: image.level().0,
                    klamm_releases: features::releases(image),
                    ..described(&status, &self.broker.config.listeners.controller.name)
                }
            }
            Err(error) => DescribeQuorumResponse {
                error_code: error.code,
                error_message: error.wire_message(),
                ..Default::default()
            },
        }
    }

    /// The node has told the quorum its address, so the one in the request is not used.
    pub(super) async fn add_voter(&self, request: AddRaftVoterRequest) -> MembershipResponse {
        let added = async {
            self.check_cluster(request.cluster_id.as_deref())?;
            let directory = valid_voter(request.voter_id, request.voter_directory_id)?;
            let name = &self.broker.config.listeners.controller.name;
            if !request.listeners.iter().any(|listener| listener.name.eq_ignore_ascii_case(name)) {
                let message = format!("A voter needs a listener called {name}.");
                return Err(ApiError::new(ErrorCode::INVALID_REQUEST, message));
            }
            self.administer(Order::AddVoter(request.voter_id, directory), request.timeout_ms).await
        };
        added.await.map(drop).into()
    }

    pub(super) async fn remove_voter(&self, request: RemoveRaftVoterRequest) -> MembershipResponse {
        let removed = async {
            self.check_cluster(request.cluster_id.as_deref())?;
            let directory = valid_voter(request.voter_id, request.voter_directory_id)?;
            self.administer(Order::RemoveVoter(request.voter_id, directory), 0).await
        };
        removed.await.map(drop).into()
    }

    pub(super) async fn unregister(&self, request: UnregisterBrokerRequest) -> MembershipResponse {
        self.administer(Order::Unregister(request.broker_id), 0).await.map(drop).into()
    }

    /// `None` unless this is a preferred election for the metadata log alone, which Kafka would take
    /// for an unknown topic.
    pub(super) async fn move_controller(
        &self,
        request: &ElectLeadersRequest,
    ) -> Option<ElectLeadersResponse> {
        let log = NamedPartitions { topic: topic_name::METADATA.into(), partitions: vec![0] };
        if request.election_type != election_type::PREFERRED
            || request.topic_partitions.as_deref() != Some(std::slice::from_ref(&log))
        {
            return None;
        }
        let moved = async {
            let leader = self.administer(Order::Describe, request.timeout_ms).await?.leader;
            let order = match request.klamm_controller {
                Some(node) if node == leader => return Err(ErrorCode::ELECTION_NOT_NEEDED.into()),
                Some(node) => Order::MoveControllerTo(node),
                None => Order::MoveControllerFrom(leader),
            };
            self.administer(order, request.timeout_ms).await.map(drop)
        };
        let (error_code, error_message) = ApiError::to_wire(moved.await);
        let partition_result =
            vec![PartitionElection { partition_id: 0, error_code, error_message }];
        Some(ElectLeadersResponse {
            replica_election_results: vec![TopicElections { topic: log.topic, partition_result }],
            ..Default::default()
        })
    }

    fn check_cluster(&self, given: Option<&str>) -> Result<(), ApiError> {
        let ours = self.view().image.cluster().id.to_string();
        if given.is_some_and(|given| given != ours) {
            let message = format!("The request is for another cluster than this one, {ours}.");
            return Err(ApiError::new(ErrorCode::INCONSISTENT_CLUSTER_ID, message));
        }
        Ok(())
    }
}

fn valid_voter(node: NodeId, directory: Option<DirectoryId>) -> Result<DirectoryId, ApiError> {
    let message = "A voter needs a node id from 0 up, and a directory id.";
    directory
        .filter(|_| node.0 >= 0)
        .ok_or_else(|| ApiError::new(ErrorCode::INVALID_REQUEST, message))
}

fn unknown_quorum(QuorumTopic { topic_name, partitions }: QuorumTopic) -> DescribedQuorumTopic {
    let unknown = |QuorumPartition { partition_index }| DescribedQuorum {
        partition_index,
        error_code: ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        error_message: Some("Ask for partition 0 of __cluster_metadata alone.".into()),
        ..Default::default()
    };
    DescribedQuorumTopic { topic_name, partitions: partitions.into_iter().map(unknown).collect() }
}

/// Kafka's offsets are Raft's indexes, and its observers are the learners.
fn described(status: &QuorumStatus, listener: &str) -> DescribeQuorumResponse {
    let members = |votes| status.members.iter().filter(move |member| member.votes == votes);
    let progress = |member: &MemberStatus| QuorumMember {
        replica_id: member.node,
        replica_directory_id: Some(member.directory),
        log_end_offset: member.end.map_or(-1, |end| end as i64),
        last_fetch_timestamp: member.heard,
        last_caught_up_timestamp: member.caught_up,
    };
    let endpoint = |MemberStatus { node, address, .. }: &MemberStatus| {
        let (name, host) = (listener.into(), address.host.as_str().into());
        QuorumNode {
            node_id: *node,
            listeners: vec![QuorumListener { name, host, port: address.port }],
        }
    };
    let quorum = DescribedQuorum {
        leader_id: Some(status.leader),
        leader_epoch: status.term.try_into().unwrap_or(i32::MAX),
        high_watermark: status.committed as i64,
        current_voters: members(true).map(progress).collect(),
        observers: members(false).map(progress).collect(),
        ..Default::default()
    };
    let topic =
        DescribedQuorumTopic { topic_name: topic_name::METADATA.into(), partitions: vec![quorum] };
    let mut nodes: Vec<_> = members(true).map(endpoint).collect();
    // For a moment, a voter that heals votes beside its former self. Clients index these by id.
    nodes.dedup_by_key(|node| node.node_id);
    DescribeQuorumResponse { topics: vec![topic], nodes, ..Default::default() }
}
