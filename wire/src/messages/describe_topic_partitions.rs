//! DescribeTopicPartitions: partitions in pages, with their eligible leader replicas.

use klamm_wire_derive::Wire;

use crate::codec::{DecodeError, Decoder, Encoder};
use crate::{ErrorCode, LeaderEpoch, NodeId, Str, TopicId};

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct DescribeTopicPartitionsRequest {
    /// Empty asks for every topic.
    pub topics: Vec<TopicToDescribe>,
    #[wire(default = 2000)]
    pub response_partition_limit: i32,
    pub cursor: Option<Cursor>,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct TopicToDescribe {
    pub name: Str,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct DescribeTopicPartitionsResponse {
    pub throttle_time_ms: i32,
    pub topics: Vec<DescribedTopic>,
    pub next_cursor: Option<Cursor>,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct DescribedTopic {
    pub error_code: ErrorCode,
    pub name: Option<Str>,
    pub topic_id: Option<TopicId>,
    pub is_internal: bool,
    pub partitions: Vec<DescribedPartition>,
    #[wire(default = i32::MIN)]
    pub topic_authorized_operations: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct DescribedPartition {
    pub error_code: ErrorCode,
    pub partition_index: i32,
    pub leader_id: Option<NodeId>,
    pub leader_epoch: Option<LeaderEpoch>,
    pub replica_nodes: Vec<NodeId>,
    pub isr_nodes: Vec<NodeId>,
    pub eligible_leader_replicas: Option<Vec<NodeId>>,
    pub last_known_elr: Option<Vec<NodeId>>,
    pub offline_replicas: Vec<NodeId>,
}

/// The first partition of a page.
#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct Cursor {
    pub topic_name: Str,
    pub partition_index: i32,
}

/// A struct that may be null follows a byte that says whether it is there.
impl crate::Wire for Option<Cursor> {
    fn encode(&self, output: &mut Encoder) {
        match self {
            Some(cursor) => {
                1i8.encode(output);
                cursor.encode(output);
            }
            None => (-1i8).encode(output),
        }
    }

    fn decode(input: &mut Decoder) -> Result<Self, DecodeError> {
        (i8::decode(input)? >= 0).then(|| Cursor::decode(input)).transpose()
    }
}
