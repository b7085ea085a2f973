//! Produce and InitProducerId.

use klamm_wire_derive::Wire;

use super::{CurrentLeader, NodeEndpoint};
use crate::{ErrorCode, Offset, ProducerId, Records, Str, Timestamp, TopicId};

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct ProduceRequest {
    pub transactional_id: Option<Str>,
    pub acks: i16,
    pub timeout_ms: i32,
    pub topic_data: Vec<ProduceTopic>,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct ProduceTopic {
    #[wire(until = 12)]
    pub name: Str,
    #[wire(since = 13)]
    pub topic_id: TopicId,
    pub partition_data: Vec<ProducePartition>,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct ProducePartition {
    pub index: i32,
    pub records: Records,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct ProduceResponse {
    pub responses: Vec<ProducedTopic>,
    pub throttle_time_ms: i32,
    #[wire(since = 10, tag = 0)]
    pub node_endpoints: Vec<NodeEndpoint>,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct ProducedTopic {
    #[wire(until = 12)]
    pub name: Str,
    #[wire(since = 13)]
    pub topic_id: TopicId,
    pub partition_responses: Vec<ProducedPartition>,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct ProducedPartition {
    pub index: i32,
    pub error_code: ErrorCode,
    pub base_offset: Option<Offset>,
    pub log_append_time_ms: Option<Timestamp>,
    #[wire(since = 5)]
    pub log_start_offset: Option<Offset>,
    #[wire(since = 8)]
    pub record_errors: Vec<RecordError>,
    #[wire(since = 8)]
    pub error_message: Option<Str>,
    #[wire(since = 10, tag = 0)]
    pub current_leader: CurrentLeader,
}

/// A record for which its whole batch was refused.
#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct RecordError {
    pub batch_index: i32,
    pub batch_index_error_message: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct InitProducerIdRequest {
    pub transactional_id: Option<Str>,
    pub transaction_timeout_ms: i32,
    #[wire(since = 3)]
    pub producer_id: Option<ProducerId>,
    #[wire(since = 3, default = -1)]
    pub producer_epoch: i16,
    #[wire(since = 6)]
    pub enable_2_pc: bool,
    #[wire(since = 6)]
    pub keep_prepared_txn: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct InitProducerIdResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub producer_id: Option<ProducerId>,
    pub producer_epoch: i16,
    #[wire(since = 6)]
    pub ongoing_txn_producer_id: Option<ProducerId>,
    #[wire(since = 6, default = -1)]
    pub ongoing_txn_producer_epoch: i16,
}
