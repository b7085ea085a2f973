//! Our types and timings for openraft.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use klamm_metadata::{Batch, ProtocolLevel, StaleBatch};
use klamm_wire::{Address, DirectoryId, NodeId};
use openraft::type_config::alias;
use openraft::{Config, SnapshotPolicy};

use crate::storage::StateMachine;

/// Also how long the leader waits for the answer to each.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);
/// A voter that has heard from the leader backs no one else for this long.
const LEASE: Duration = Duration::from_millis(1000);
/// After the lease, a voter waits between this and another lease before it stands for election.
const SHORTEST_ELECTION_TIMEOUT: Duration = Duration::from_millis(700);
/// The longest silence of a leader that its voters put up with.
pub(crate) const LONGEST_SILENCE: Duration = LEASE.saturating_mul(2);

openraft::declare_raft_types!(
    pub(crate) Types:
        D = EncodedBatch,
        R = Result<(), StaleBatch>,
        NodeId = MemberId,
        Node = Location,
);

pub(crate) type Raft = openraft::Raft<Types, StateMachine>;
pub(crate) type RaftStatus = openraft::metrics::RaftServerMetrics<Types>;
pub(crate) type Entry = alias::EntryOf<Types>;
pub(crate) type LogId = alias::LogIdOf<Types>;
pub(crate) type Vote = alias::VoteOf<Types>;
pub(crate) type Membership = openraft::Membership<MemberId, Location>;
pub(crate) type StoredMembership = alias::StoredMembershipOf<Types>;
pub(crate) type Snapshot = alias::SnapshotOf<Types, EncodedBatch>;
pub(crate) type SnapshotMeta = alias::SnapshotMetaOf<Types>;

/// A node that lost its disk has forgotten its votes and its log, so to Raft it is someone else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MemberId {
    pub(crate) node: NodeId,
    pub(crate) directory: DirectoryId,
}

impl fmt::Display for MemberId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "node {} with directory {}", self.node, self.directory)
    }
}

/// What the membership records about each member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    pub(crate) address: Address,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub(crate) id: MemberId,
    /// Of its controller listener.
    pub(crate) address: Address,
}

impl Member {
    pub(crate) fn all(membership: &Membership) -> impl Iterator<Item = Self> {
        membership.nodes().map(|(&id, location)| Self { id, address: location.address.clone() })
    }

    pub(crate) fn location(&self) -> Location {
        Location { address: self.address.clone() }
    }
}

/// A batch is encoded once, and then stored and sent as it is.
#[derive(Clone)]
pub(crate) struct EncodedBatch {
    pub(crate) level: ProtocolLevel,
    pub(crate) bytes: Bytes,
}

impl From<Batch> for EncodedBatch {
    fn from(batch: Batch) -> Self {
        Self { level: batch.level, bytes: batch.encode() }
    }
}

impl fmt::Display for EncodedBatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a batch of {} bytes", self.bytes.len())
    }
}

impl fmt::Debug for EncodedBatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(crate) fn config() -> Config {
    let millis = |duration: Duration| duration.as_millis() as u64;
    let config = Config {
        heartbeat_interval: millis(HEARTBEAT_INTERVAL),
        election_timeout_min: millis(SHORTEST_ELECTION_TIMEOUT),
        election_timeout_max: millis(LEASE),
        enable_pre_vote: Some(true),
        // A restarted leader has an old image, and only an election tells it what was committed.
        enable_leader_restore: Some(false),
        backoff: "20ms ...500ms".into(),
        install_snapshot_timeout: millis(Duration::from_secs(300)),
        // openraft counts entries, but ours differ in size a millionfold: see `storage::compaction`.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        ..Config::default()
    };
    config.validate().expect("the timings above are consistent")
}

/// openraft's storage suite makes up members of its own.
#[cfg(test)]
mod made_up {
    use super::*;

    impl From<u64> for MemberId {
        fn from(number: u64) -> Self {
            Self { node: NodeId(number as i32), directory: DirectoryId::default() }
        }
    }

    impl Default for Location {
        fn default() -> Self {
            Self { address: Address { host: "voter".into(), port: 9093 } }
        }
    }
}
