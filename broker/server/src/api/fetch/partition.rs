//! One partition's share of a fetch.

use std::io;

use klamm_log::{Limit, Read, Slice, Wait};
use klamm_replication::{FetchQuery, Served};
use klamm_wire::messages::{DivergingEpoch, FetchRequest, FetchedPartition};
use klamm_wire::{BrokerEpoch, ErrorCode, NodeId, Records};
use tracing::error;

use super::session::Session;
use crate::replicas::View;
use crate::tasks::Tasks;

/// Below this, copying records into the reply is cheaper than a system call of their own.
const MIN_ZERO_COPY_BYTES: usize = if cfg!(target_os = "linux") { 16 << 10 } else { usize::MAX };
const READ_COMMITTED: i8 = 1;

pub(super) struct Outcome {
    pub(super) token: u64,
    pub(super) progress: Progress,
    pub(super) partition: FetchedPartition,
    pub(super) deferred: Option<Slice>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    /// The fetcher gets all that there is for it.
    Complete,
    /// There is more than the limits let through.
    Partial,
    /// The fetcher's offset is out of range, or its log has diverged.
    Misplaced,
    Failed,
}

impl Outcome {
    pub(super) fn bytes(&self) -> usize {
        match &self.partition.records {
            Records::Loaded(bytes) => bytes.len(),
            Records::Deferred(length) => *length,
        }
    }

    /// Whether waiting would only delay the fetcher. A follower's error nearly always means that
    /// one of the two nodes is about to learn of a new leader, and waiting for that beats polling.
    pub(super) fn is_urgent(&self, is_follower: bool) -> bool {
        match self.progress {
            Progress::Complete => false,
            Progress::Partial | Progress::Misplaced => true,
            Progress::Failed => !is_follower,
        }
    }
}

pub(super) fn follower(request: &FetchRequest) -> Option<(NodeId, BrokerEpoch)> {
    request.replica_state.replica_id.zip(request.replica_state.replica_epoch)
}

pub(super) async fn read(
    view: &View,
    session: &mut Session,
    token: u64,
    request: &FetchRequest,
    limit: Limit,
    tasks: &Tasks,
) -> Outcome {
    let partition = FetchedPartition {
        partition_index: session.slot(token).wanted.partition,
        ..Default::default()
    };
    let mut outcome = Outcome { token, progress: Progress::Complete, partition, deferred: None };
    let served = plan(view, session, token, request, &mut outcome.partition);
    let slot = session.slot(token);
    match served {
        Ok(Served::Records(None)) => {}
        Ok(Served::Records(Some(read))) => {
            let limit = Limit {
                bytes: limit.bytes.min(slot.wanted.partition_max_bytes.max(0) as usize),
                ..limit
            };
            match run(read, limit, tasks).await {
                Ok((slice, records)) => {
                    outcome.progress =
                        if slice.complete { Progress::Complete } else { Progress::Partial };
                    outcome.deferred = matches!(records, Records::Deferred(_)).then_some(slice);
                    outcome.partition.records = records;
                }
                Err(error) => {
                    // A file that is not found was deleted under the read, and the retry will say why.
                    if error.kind() != io::ErrorKind::NotFound {
                        error!(topic = ?slot.topic, partition = slot.wanted.partition, "cannot read the log: {error}");
                    }
                    (outcome.progress, outcome.partition.error_code) =
                        (Progress::Failed, ErrorCode::KAFKA_STORAGE_ERROR);
                }
            }
        }
        Ok(Served::Diverged(end)) => {
            outcome.progress = Progress::Misplaced;
            outcome.partition.diverging_epoch =
                DivergingEpoch { epoch: Some(end.epoch), end_offset: Some(end.end) };
        }
        Err(code) => {
            outcome.progress = if code == ErrorCode::OFFSET_OUT_OF_RANGE {
                Progress::Misplaced
            } else {
                Progress::Failed
            };
            outcome.partition.error_code = code;
        }
    }
    outcome
}

/// Asks the replica, subscribes to its next change, and gives `response` the log's offsets.
fn plan(
    view: &View,
    session: &mut Session,
    token: u64,
    request: &FetchRequest,
    response: &mut FetchedPartition,
) -> Result<Served, ErrorCode> {
    let slot = session.slot(token);
    let (hosted, _) = view.replica(&slot.topic, slot.wanted.partition)?;
    let query = FetchQuery {
        follower: follower(request),
        leader_epoch: slot.wanted.current_leader_epoch,
        offset: slot.wanted.fetch_offset,
        last_fetched_epoch: slot.wanted.last_fetched_epoch,
    };
    let (served, position) = hosted
        .update_and_subscribe(session.subscription(token, hosted), |replica, now| {
            (replica.handle_fetch(&query, &view.image, now), replica.position())
        });
    // A follower that is out of range needs to know where to start afresh.
    if served.is_ok()
        || (query.follower.is_some() && matches!(served, Err(ErrorCode::OFFSET_OUT_OF_RANGE)))
    {
        response.high_watermark = Some(position.high_watermark);
        response.last_stable_offset = Some(position.high_watermark);
        response.log_start_offset = Some(position.start);
        response.aborted_transactions = (request.isolation_level == READ_COMMITTED).then(Vec::new);
    }
    served
}

/// Reads on this thread if the page cache has it all, and otherwise on one that may wait.
async fn run(read: Read, limit: Limit, tasks: &Tasks) -> io::Result<(Slice, Records)> {
    let attempt = move |wait| {
        let slice = read.run(limit, wait)?;
        let records = match slice.length {
            0 => Records::default(),
            1..MIN_ZERO_COPY_BYTES => Records::Loaded(slice.load(wait)?),
            length => slice.cache(wait).map(|()| Records::Deferred(length))?,
        };
        io::Result::Ok((slice, records))
    };
    match attempt(Wait::No) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            tasks.blocking(move || attempt(Wait::Yes)).await
        }
        outcome => outcome,
    }
}
