//! How a follower keeps its log a copy of the leader's.

use std::io;
use std::time::Instant;

use bytes::Bytes;
use klamm_log::{AppendError, EpochEnd};
use klamm_wire::{LeaderEpoch, Offset, Timestamp};
use tracing::{error, info};

use crate::Replica;
use crate::replica::Role;

/// What a follower asks its leader for. The offset doubles as an acknowledgement of all below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FetchPosition {
    pub leader_epoch: LeaderEpoch,
    pub offset: Offset,
    pub last_fetched_epoch: Option<LeaderEpoch>,
}

/// The leader's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fetched {
    Records {
        batches: Bytes,
        log_start: Offset,
        high_watermark: Offset,
    },
    Diverged(EpochEnd),
    /// The two logs have no offset in common.
    OutOfRange {
        log_start: Offset,
    },
}

#[derive(Debug)]
pub enum FollowError {
    /// The log is as it was, or has some of the batches. It can fetch again.
    Append(AppendError),
    /// The log is in an unknown state, and the node must stop.
    Truncate(io::Error),
}

impl Replica {
    /// `None` unless it is a follower that may acknowledge its whole log.
    pub fn fetch_position(&self) -> Option<FetchPosition> {
        (matches!(self.role, Role::Follower) && !self.owes_sync()).then(|| FetchPosition {
            leader_epoch: self.partition.leader_epoch,
            offset: self.log.end(),
            last_fetched_epoch: self.log.epochs().last(),
        })
    }

    /// Whether it is a follower that has no [`fetch_position`](Self::fetch_position) until a flush ends.
    pub fn awaits_sync(&self) -> bool {
        matches!(self.role, Role::Follower) && self.owes_sync()
    }

    /// Acts on the answer to a fetch from `asked`, unless the replica has moved on since. Any answer
    /// but records makes it wait for the disk.
    pub fn handle_fetched(
        &mut self,
        asked: FetchPosition,
        answer: Fetched,
        now: Instant,
        time: Timestamp,
    ) -> Result<(), FollowError> {
        if self.fetch_position() != Some(asked) {
            return Ok(());
        }
        let outcome = match answer {
            Fetched::Records { batches, log_start, high_watermark } => {
                let appended = self.log.append_copies(&batches, asked.leader_epoch, time);
                self.high_watermark = self.high_watermark.max(high_watermark.min(self.log.end()));
                self.log.raise_start(log_start.min(self.high_watermark));
                appended.map_err(FollowError::Append)
            }
            Fetched::Diverged(theirs) => self.truncate(theirs, time).map_err(FollowError::Truncate),
            Fetched::OutOfRange { log_start } => {
                info!(log = %self.log.name(), end = %self.log.end(), %log_start, "starting afresh at the leader's log start");
                self.high_watermark = log_start;
                self.log.restart_at(log_start).map_err(FollowError::Truncate)
            }
        };
        self.settle(now);
        outcome
    }

    /// By epoch, and never to the watermark, which a follower learns late (KIP-101). The logs may
    /// still differ in an earlier epoch; the next fetch finds that out (KIP-279).
    fn truncate(&mut self, theirs: EpochEnd, time: Timestamp) -> io::Result<()> {
        let (from, committed) = (self.log.end(), self.high_watermark);
        self.log.truncate(self.log.end_of_epoch(theirs.epoch).end.min(theirs.end), time)?;
        let (log, to) = (self.log.name(), self.log.end());
        if to < committed {
            error!(%log, from = %to, until = %committed, "committed records are lost: the new leader does not have them");
        } else {
            info!(%log, %from, %to, "dropped uncommitted records that the new leader does not have");
        }
        self.high_watermark = committed.min(to);
        Ok(())
    }
}
