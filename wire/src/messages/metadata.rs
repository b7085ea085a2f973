//! Metadata and DescribeCluster: the brokers, and who leads what.

use klamm_wire_derive::Wire;

use crate::{ErrorCode, LeaderEpoch, NodeId, Str, TopicId};

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct MetadataRequest {
    /// `None` asks for every topic, as does an empty list in version 0.
    #[wire(nullable_since = 1)]
    pub topics: Option<Vec<MetadataRequestTopic>>,
    #[wire(since = 4, default = true)]
    pub allow_auto_topic_creation: bool,
    #[wire(since = 8, until = 10)]
    pub include_cluster_authorized_operations: bool,
    #[wire(since = 8)]
    pub include_topic_authorized_operations: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct MetadataRequestTopic {
    #[wire(since = 10)]
    pub topic_id: Option<TopicId>,
    #[wire(nullable_since = 10)]
    pub name: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct MetadataResponse {
    #[wire(since = 3)]
    pub throttle_time_ms: i32,
    pub brokers: Vec<MetadataBroker>,
    #[wire(since = 2)]
    pub cluster_id: Option<Str>,
    #[wire(since = 1)]
    pub controller_id: Option<NodeId>,
    pub topics: Vec<MetadataTopic>,
    #[wire(since = 8, until = 10, default = i32::MIN)]
    pub cluster_authorized_operations: i32,
    #[wire(since = 13)]
    pub error_code: ErrorCode,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct MetadataBroker {
    pub node_id: NodeId,
    pub host: Str,
    pub port: i32,
    #[wire(since = 1)]
    pub rack: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct MetadataTopic {
    pub error_code: ErrorCode,
    #[wire(nullable_since = 12)]
    pub name: Option<Str>,
    #[wire(since = 10)]
    pub topic_id: Option<TopicId>,
    #[wire(since = 1)]
    pub is_internal: bool,
    pub partitions: Vec<MetadataPartition>,
    #[wire(since = 8, default = i32::MIN)]
    pub topic_authorized_operations: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct MetadataPartition {
    pub error_code: ErrorCode,
    pub partition_index: i32,
    pub leader_id: Option<NodeId>,
    #[wire(since = 7)]
    pub leader_epoch: Option<LeaderEpoch>,
    pub replica_nodes: Vec<NodeId>,
    pub isr_nodes: Vec<NodeId>,
    #[wire(since = 5)]
    pub offline_replicas: Vec<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct DescribeClusterRequest {
    pub include_cluster_authorized_operations: bool,
    #[wire(since = 1, default = BROKER_ENDPOINTS)]
    pub endpoint_type: i8,
    #[wire(since = 2)]
    pub include_fenced_brokers: bool,
}

/// The `endpoint_type` of brokers' listeners.
pub const BROKER_ENDPOINTS: i8 = 1;
/// The `endpoint_type` of controllers' listeners.
pub const CONTROLLER_ENDPOINTS: i8 = 2;

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct DescribeClusterResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    #[wire(since = 1, default = BROKER_ENDPOINTS)]
    pub endpoint_type: i8,
    pub cluster_id: Str,
    pub controller_id: Option<NodeId>,
    pub brokers: Vec<DescribedBroker>,
    #[wire(default = i32::MIN)]
    pub cluster_authorized_operations: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct DescribedBroker {
    pub broker_id: NodeId,
    pub host: Str,
    pub port: i32,
    pub rack: Option<Str>,
    #[wire(since = 2)]
    pub is_fenced: bool,
}

/// Sent with a not-leader error, so that the client can go straight to the new leader.
#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct CurrentLeader {
    pub leader_id: Option<NodeId>,
    pub leader_epoch: Option<LeaderEpoch>,
}

/// The address of a [`CurrentLeader`], on the listener that the client used.
#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct NodeEndpoint {
    pub node_id: NodeId,
    pub host: Str,
    pub port: i32,
    pub rack: Option<Str>,
}
