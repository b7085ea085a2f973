//! When to take a snapshot, and how much of the log to purge after it.

use std::convert::Infallible;

use openraft::LogIdOptionExt;
use openraft::errors::Fatal;

use super::Log;
use crate::raft::{Raft, Types};

/// A snapshot is taken when this much has been applied since the last one.
const LOG_BYTES: usize = 2 << 20;
/// What a purge leaves, so that a member that is only a little behind needs no snapshot.
const KEPT_BYTES: usize = 256 << 10;

/// Runs for as long as Raft does.
pub(crate) async fn compact(raft: &Raft, log: &Log) -> Result<Infallible, Fatal<Types>> {
    let (mut applied, mut snapshot) = (raft.watch_apply_progress(), raft.watch_snapshot_progress());
    loop {
        let last = applied.get();
        let end = last.next_index();
        let since_snapshot = snapshot.get().next_index().min(end)..end;
        if log.overflow(since_snapshot, LOG_BYTES).is_some() {
            raft.trigger().snapshot().await?;
            snapshot.wait_until_ge(&last).await.map_err(|_| Fatal::Stopped)?;
            if let Some(index) = log.overflow(0..end, KEPT_BYTES) {
                raft.trigger().purge_log(index).await?;
            }
        }
        applied.wait_until(|applied| *applied > last).await.map_err(|_| Fatal::Stopped)?;
    }
}
