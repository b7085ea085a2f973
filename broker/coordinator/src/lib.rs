//! The coordinators' rules: groups with their offsets, and transactions.
//!
//! A coordinator keeps its state in one partition of an internal topic, and runs where that
//! partition is led. This crate has no thread, socket, file or clock: it takes requests and the
//! time, and yields batches to append and replies to send.
//!
//! State changes when its records are written, before they are replicated. That is safe because no
//! reply leaves until the records that it could depend on are below the high watermark, and because
//! the state is thrown away, and loaded afresh, whenever the partition's leader epoch changes.

mod alarms;
pub mod groups;
mod journal;
mod loading;
mod operations;
mod partitioning;
mod pattern;
mod re2;
#[cfg(test)]
mod rig;
pub mod transactions;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use klamm_metadata::Image;
use klamm_wire::{ApiError, Offset, Timestamp};

pub use self::journal::Ticket;
pub use self::loading::{LoadError, Replay};
pub use self::partitioning::partition_for;

/// A shard: the state that is kept in one partition, for one leader epoch.
///
/// After any `handle_*`, append each batch of [`poll_batch`](Self::poll_batch) in turn, and send each
/// reply of [`poll_reply`](Self::poll_reply). A batch that the log refuses may be tried again, before
/// any later one. If it is given up, the shard is lost.
pub trait Machine {
    type Response;

    /// Takes an image in which this node still leads the partition, in the same epoch.
    fn handle_metadata(&mut self, image: Arc<Image>, now: Now);
    fn handle_high_watermark(&mut self, high_watermark: Offset);
    fn handle_timeout(&mut self, now: Now);
    fn poll_timeout(&self) -> Option<Instant>;
    fn poll_batch(&mut self) -> Option<Bytes>;
    fn poll_reply(&mut self) -> Option<(Ticket, Result<Self::Response, ApiError>)>;
}

/// The time on both clocks: one for timeouts, and one for what is stored.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    pub time: Timestamp,
}

/// A timeout as a request or a record holds it.
fn duration(milliseconds: i32) -> Duration {
    Duration::from_millis(milliseconds.max(0).unsigned_abs().into())
}

fn milliseconds(duration: Duration) -> i32 {
    duration.as_millis().try_into().unwrap_or(i32::MAX)
}
