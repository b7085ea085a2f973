//! What a partition remembers of its producers: enough to store a retry only once, to fence an old
//! epoch, and to know which transactions are open.

mod snapshot;
#[cfg(test)]
mod tests;
mod transactions;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use klamm_wire::batch::{Header, Marker, Outcome, ProducerReset, ProducerStamp, TimestampType};
use klamm_wire::{Offset, ProducerId, Timestamp};

pub use self::transactions::Aborted;
use self::transactions::Transactions;

/// A producer has at most this many requests in flight.
const REMEMBERED_BATCHES: usize = 5;

/// Why a batch or a marker cannot come next.
#[derive(Clone, Copy, Debug, thiserror::Error, PartialEq, Eq)]
pub enum SequenceError {
    #[error("producer {id} has moved on from epoch {sent} to epoch {current}")]
    Fenced { id: ProducerId, sent: i16, current: i16 },
    #[error("producer {id} sent sequence {sent} where {expected} comes next")]
    OutOfOrder { id: ProducerId, sent: i32, expected: i32 },
    #[error("producer {id} has a transaction open, and the batch is not transactional")]
    InTransaction { id: ProducerId },
    #[error(
        "the marker is for an earlier transaction than producer {id} has open in epoch {epoch}"
    )]
    LateMarker { id: ProducerId, epoch: i16 },
    #[error("the coordinator of producer {id} has moved on from epoch {sent} to epoch {current}")]
    CoordinatorFenced { id: ProducerId, sent: i32, current: i32 },
}

/// Where a batch is in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stored {
    pub base_offset: Offset,
    /// The offset after the batch.
    pub end_offset: Offset,
    /// Its log append time if it has one, and otherwise when this replica stored it.
    pub time: Timestamp,
}

impl Stored {
    fn last_offset_delta(&self) -> i32 {
        (self.end_offset - self.base_offset - 1) as i32
    }
}

/// One producer, as DescribeProducers shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProducerState {
    pub id: ProducerId,
    pub epoch: i16,
    /// `None` if it has sent nothing in this epoch.
    pub last_sequence: Option<i32>,
    pub last_time: Timestamp,
    /// That of its last marker.
    pub coordinator_epoch: Option<i32>,
    /// Where its open transaction starts.
    pub open_since: Option<Offset>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Remembered {
    last_sequence: i32,
    stored: Stored,
}

/// It has at least one batch, of either kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Producer {
    epoch: i16,
    /// Its own last batches in this epoch, oldest first.
    batches: VecDeque<Remembered>,
    /// The last batch that a coordinator has written for it: a marker, or a group's offsets.
    unsequenced: Option<Stored>,
    coordinator_epoch: Option<i32>,
    open_since: Option<Offset>,
}

impl Producer {
    fn last(&self) -> Stored {
        let candidates = self.batches.back().map(|batch| batch.stored).into_iter();
        let last = candidates.chain(self.unsequenced).max_by_key(|stored| stored.end_offset);
        last.expect("a producer is known by a batch")
    }

    fn batches_in(&self, epoch: i16) -> impl DoubleEndedIterator<Item = &Remembered> {
        self.batches.iter().filter(move |_| epoch == self.epoch)
    }

    fn remember(&mut self, epoch: i16, last_sequence: Option<i32>, stored: Stored) {
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            self.batches.clear();
        }
        let Some(last_sequence) = last_sequence else {
            self.unsequenced = Some(stored);
            return;
        };
        if self.batches.len() == REMEMBERED_BATCHES {
            self.batches.pop_front();
        }
        self.batches.push_back(Remembered { last_sequence, stored });
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Producers {
    by_id: BTreeMap<ProducerId, Producer>,
    transactions: Transactions,
}

/// Sequences wrap from `i32::MAX` to 0.
fn advance(sequence: i32, by: i32) -> i32 {
    sequence.wrapping_add(by) & i32::MAX
}

impl Producers {
    pub fn knows(&self, id: ProducerId) -> bool {
        self.by_id.contains_key(&id)
    }

    /// That of the producer's last marker.
    pub fn coordinator_epoch(&self, id: ProducerId) -> Option<i32> {
        self.by_id.get(&id)?.coordinator_epoch
    }

    pub fn describe(&self) -> impl Iterator<Item = ProducerState> {
        self.by_id.iter().map(|(&id, producer)| ProducerState {
            id,
            epoch: producer.epoch,
            last_sequence: producer.batches.back().map(|batch| batch.last_sequence),
            last_time: producer.last().time,
            coordinator_epoch: producer.coordinator_epoch,
            open_since: producer.open_since,
        })
    }

    /// The producer, if it is known. Fails if it has a later epoch.
    fn unfenced(&self, id: ProducerId, sent: i16) -> Result<Option<&Producer>, SequenceError> {
        match self.by_id.get(&id) {
            Some(&Producer { epoch: current, .. }) if sent < current => {
                Err(SequenceError::Fenced { id, sent, current })
            }
            producer => Ok(producer),
        }
    }

    /// Whether a batch may come next. If it is a retry, returns where the original is.
    ///
    /// A producer that is not known may start at any sequence, since it may have been forgotten.
    pub fn check(&self, header: &Header) -> Result<Option<Stored>, SequenceError> {
        let Some(stamp @ ProducerStamp { id, epoch, .. }) = header.producer else {
            return Ok(None);
        };
        let Some(producer) = self.unfenced(id, epoch)? else { return Ok(None) };
        if let Some(sent) = stamp.sequence() {
            let identity = (advance(sent, header.last_offset_delta), header.last_offset_delta);
            let is_original =
                |it: &&Remembered| (it.last_sequence, it.stored.last_offset_delta()) == identity;
            if let Some(original) = producer.batches_in(epoch).find(is_original) {
                return Ok(Some(original.stored));
            }
            let last = producer.batches_in(epoch).next_back();
            let expected = last.map_or(0, |last| advance(last.last_sequence, 1));
            if sent != expected {
                return Err(SequenceError::OutOfOrder { id, sent, expected });
            }
        }
        match producer.open_since.is_some() && !header.is_transactional() {
            true => Err(SequenceError::InTransaction { id }),
            false => Ok(None),
        }
    }

    /// Whether a transactional batch would be the first of its transaction here, and no retry.
    pub fn would_open(&self, stamp: ProducerStamp) -> Result<bool, SequenceError> {
        let Some(producer) = self.unfenced(stamp.id, stamp.epoch)? else { return Ok(true) };
        let is_open = producer.open_since.is_some() && producer.epoch == stamp.epoch;
        let is_retry = producer.batches_in(stamp.epoch).any(|batch| {
            stamp.base_sequence == advance(batch.last_sequence, -batch.stored.last_offset_delta())
        });
        Ok(!is_open && !is_retry)
    }

    /// Whether a marker may come next, and if so, whether it ends a transaction.
    ///
    /// One that `bumps_epoch` has a higher epoch than the records that it is for. So a transaction in
    /// its own epoch is a later one (KIP-1228), unless that epoch is the last there is.
    pub(crate) fn check_marker(
        &self,
        marker: &Marker,
        bumps_epoch: bool,
    ) -> Result<bool, SequenceError> {
        let Marker { producer_id: id, producer_epoch: epoch, coordinator_epoch: sent, .. } =
            *marker;
        let Some(producer) = self.unfenced(id, epoch)? else { return Ok(false) };
        let is_open = producer.open_since.is_some();
        if bumps_epoch && is_open && epoch == producer.epoch && epoch < i16::MAX {
            return Err(SequenceError::LateMarker { id, epoch });
        }
        match producer.coordinator_epoch.filter(|&current| sent < current) {
            Some(current) => Err(SequenceError::CoordinatorFenced { id, sent, current }),
            None => Ok(is_open),
        }
    }

    /// Takes note of a batch at the end of the log, of whose body only a control batch's is read.
    /// Returns the transaction that it aborts.
    ///
    /// Below `purged_below` a marker may be gone, and no aborted record is left: a batch there opens
    /// no transaction.
    pub(crate) fn observe(
        &mut self,
        header: &Header,
        body: &[u8],
        purged_below: Offset,
        now: Timestamp,
    ) -> Option<Aborted> {
        if ProducerReset::is(header, body) {
            self.by_id.clear();
            self.transactions.reset(header.base_offset);
        }
        let stamp = header.producer?;
        // A retry is told the time that its records have, whichever replica answers.
        let time = match header.timestamp_type() {
            TimestampType::LogAppendTime => header.max_timestamp.unwrap_or(now),
            TimestampType::CreateTime => now,
        };
        let stored =
            Stored { base_offset: header.base_offset, end_offset: header.end_offset(), time };
        let last_sequence = stamp.sequence().map(|first| advance(first, header.last_offset_delta));
        let producer = self.by_id.entry(stamp.id).or_default();
        producer.remember(stamp.epoch, last_sequence, stored);

        if !header.is_control() {
            let is_undecided = header.is_transactional() && stored.end_offset > purged_below;
            if is_undecided && producer.open_since.is_none() {
                producer.open_since = Some(stored.base_offset);
                self.transactions.open(stamp.id, stored.base_offset);
            }
            return None;
        }
        let marker = Marker::parse(header, body).ok().flatten()?;
        producer.coordinator_epoch = Some(marker.coordinator_epoch).filter(|&epoch| epoch >= 0);
        let ended =
            self.transactions.end(stamp.id, producer.open_since.take()?, stored.base_offset);
        (marker.outcome == Outcome::Abort).then_some(ended)
    }

    /// Where the first transaction starts that has no marker below `high_watermark`.
    pub(crate) fn first_unstable(&self, high_watermark: Offset) -> Option<Offset> {
        self.transactions.first_unstable(high_watermark)
    }

    pub(crate) fn note_committed(&mut self, high_watermark: Offset) {
        self.transactions.note_committed(high_watermark);
    }

    /// Drops the open transactions that lie wholly below `purged_below`, as if
    /// [`observe`](Self::observe) had known of it.
    pub(crate) fn note_purged(&mut self, purged_below: Offset) {
        self.transactions.retain_open(|id| {
            let producer = self.by_id.get_mut(&id).expect("an open transaction keeps its producer");
            let stays = producer.last().end_offset > purged_below;
            producer.open_since = producer.open_since.filter(|_| stays);
            stays
        });
    }

    /// The oldest of each producer's own batches that is remembered.
    pub(crate) fn oldest_batches(&self) -> impl Iterator<Item = (ProducerId, Stored)> {
        self.by_id.iter().filter_map(|(&id, producer)| Some((id, producer.batches.front()?.stored)))
    }

    /// Where each producer's last marker is, unless a coordinator has written for it since.
    pub(crate) fn last_markers(&self) -> impl Iterator<Item = Offset> {
        self.by_id.values().filter_map(|producer| Some(producer.unsequenced?.base_offset))
    }

    /// Whether any batch that it knows of lies beyond `end`.
    pub(crate) fn reach_beyond(&self, end: Offset) -> bool {
        self.transactions.last_marker() >= Some(end)
            || self.by_id.values().any(|producer| producer.last().end_offset > end)
    }

    pub(crate) fn forget_idle(&mut self, now: Timestamp, idle: Duration) {
        self.by_id.retain(|_, producer| {
            producer.open_since.is_some() || now.since(producer.last().time) < idle
        });
    }
}
