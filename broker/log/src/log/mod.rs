//! One partition's log.

mod flush;
mod recovery;
mod retention;
#[cfg(test)]
mod tests;
mod truncation;

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use klamm_config::TopicConfig;
use klamm_wire::batch::{Batch, BatchError, Header, Validated};
use klamm_wire::{LeaderEpoch, Offset, PartitionId, Timestamp};

use self::flush::Durability;
pub use self::flush::Flush;
use crate::layout::Folder;
use crate::segment::Segment;
use crate::{EpochEnd, Epochs, Producers, Read, SequenceError, Stored, TimeSearch};

/// After any of these, nothing of the batch at fault is in the log, and the log can go on.
#[derive(Debug, thiserror::Error)]
pub enum AppendError {
    #[error(transparent)]
    Sequence(#[from] SequenceError),
    #[error("the batch has {size} bytes; the topic's segment.bytes is {limit}")]
    LargerThanSegment { size: usize, limit: u64 },
    #[error(transparent)]
    Batch(#[from] BatchError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct Log {
    id: PartitionId,
    folder: Folder,
    config: TopicConfig,
    /// The first offset that may be read. It can lie inside the first segment.
    start: Offset,
    /// Oldest first. Each starts where the one before ends.
    sealed: VecDeque<Segment>,
    active: Segment,
    epochs: Epochs,
    producers: Producers,
    durability: Durability,
}

impl Log {
    pub(crate) fn create(folder: Folder, id: PartitionId, config: TopicConfig) -> io::Result<Self> {
        folder.write_topic_id(id.topic)?;
        let active = Segment::create(&folder, Offset(0))?;
        Ok(Self::starting_with(folder, id, config, active))
    }

    fn starting_with(
        folder: Folder,
        id: PartitionId,
        config: TopicConfig,
        active: Segment,
    ) -> Self {
        Self {
            id,
            folder,
            config,
            start: active.base,
            sealed: VecDeque::new(),
            durability: Durability::new(active.base),
            active,
            epochs: Epochs::default(),
            producers: Producers::default(),
        }
    }

    pub fn id(&self) -> PartitionId {
        self.id
    }

    /// `<topic>-<partition>`.
    pub fn name(&self) -> impl std::fmt::Display {
        self.folder.path.file_name().unwrap_or_default().display()
    }

    pub fn config(&self) -> &TopicConfig {
        &self.config
    }

    pub fn configure(&mut self, config: TopicConfig) {
        self.config = config;
    }

    pub fn start(&self) -> Offset {
        self.start
    }

    /// The offset that the next record will get.
    pub fn end(&self) -> Offset {
        self.active.end
    }

    pub fn epochs(&self) -> &Epochs {
        &self.epochs
    }

    pub fn end_of_epoch(&self, epoch: LeaderEpoch) -> EpochEnd {
        self.epochs.end_of(epoch, self.end())
    }

    pub fn producers(&self) -> &Producers {
        &self.producers
    }

    fn segments(&self) -> impl DoubleEndedIterator<Item = &Segment> {
        self.sealed.iter().chain([&self.active])
    }

    /// Stores a producer's batch, unless it is a retry of one that is here. Returns where it is.
    pub fn append(
        &mut self,
        batch: Validated,
        epoch: LeaderEpoch,
        now: Timestamp,
    ) -> Result<Stored, AppendError> {
        assert!(Some(epoch) >= self.epochs.last(), "a leader's epoch is its log's highest");
        if let Some(original) = self.producers.check(&batch.header)? {
            return Ok(original);
        }
        let header = Header { base_offset: self.end(), leader_epoch: Some(epoch), ..batch.header };
        if header.size as u64 > self.config.segment_bytes {
            return Err(AppendError::LargerThanSegment {
                size: header.size,
                limit: self.config.segment_bytes,
            });
        }
        self.folder.disk.claim_space(&self.folder.path, header.size)?;
        self.make_room(&header, now)?;
        self.active.write(&header.to_bytes(), batch.body)?;
        self.observe(&header, now);
        Ok(Stored { base_offset: header.base_offset, end_offset: header.end_offset(), time: now })
    }

    /// Stores batches exactly as the leader of `leader_epoch` has them, or none if one is unsound.
    pub fn append_copies(
        &mut self,
        mut bytes: &[u8],
        leader_epoch: LeaderEpoch,
        now: Timestamp,
    ) -> Result<(), AppendError> {
        let headers = self.check_copies(bytes, leader_epoch)?;
        let mut headers = &headers[..];
        while let [first, rest @ ..] = headers {
            self.make_room(first, now)?;
            let (mut count, mut length) = (1, first.size);
            for header in rest {
                if !self.active.has_room(header, length, &self.config, now) {
                    break;
                }
                (count, length) = (count + 1, length + header.size);
            }
            self.folder.disk.claim_space(&self.folder.path, length)?;
            self.active.write(&[], &bytes[..length])?;
            headers[..count].iter().for_each(|header| self.observe(header, now));
            (headers, bytes) = (&headers[count..], &bytes[length..]);
        }
        Ok(())
    }

    /// A deposed leader that truncates while it sends can send anything, a later epoch's batches too.
    fn check_copies(
        &self,
        bytes: &[u8],
        leader_epoch: LeaderEpoch,
    ) -> Result<Vec<Header>, BatchError> {
        let (mut end, mut epoch) = (self.end(), self.epochs.last());
        let checked = Batch::all(bytes).map(|batch| {
            let batch @ Batch { header, .. } = batch?;
            batch.check_crc()?;
            check_follows(&header, end, epoch)?;
            if header.leader_epoch > Some(leader_epoch) {
                return Err(BatchError::Invalid(
                    "the batch is from a later epoch than its sender's",
                ));
            }
            (end, epoch) = (header.end_offset(), header.leader_epoch);
            Ok(header)
        });
        checked.collect()
    }

    fn make_room(&mut self, header: &Header, now: Timestamp) -> io::Result<()> {
        if self.active.size == 0 || self.active.has_room(header, 0, &self.config, now) {
            Ok(())
        } else {
            self.roll()
        }
    }

    fn roll(&mut self) -> io::Result<()> {
        self.checkpoint()?;
        let next = Segment::create(&self.folder, self.end())?;
        self.sealed.push_back(std::mem::replace(&mut self.active, next));
        self.durability.new_names = true;
        Ok(())
    }

    fn observe(&mut self, header: &Header, now: Timestamp) {
        self.active.observe(header, &self.config, now);
        self.epochs.observe(header.leader_epoch, header.base_offset);
        self.producers.observe(header, now);
    }

    /// Plans a read of `offsets`, which must not be empty and must lie within the log.
    pub fn read(&self, offsets: Range<Offset>) -> Read {
        let index = self.sealed.partition_point(|segment| segment.end <= offsets.start);
        Read { segment: self.sealed.get(index).unwrap_or(&self.active).clone(), offsets }
    }

    /// Plans a search for the first record of `time` or later.
    pub fn search(&self, time: Timestamp) -> TimeSearch {
        let segments = self.segments().filter(|segment| segment.max_timestamp() >= Some(time));
        TimeSearch { segments: segments.cloned().collect(), start: self.start, time }
    }

    pub fn max_timestamp(&self) -> Option<Timestamp> {
        self.segments().filter_map(Segment::max_timestamp).max()
    }
}

/// The offset and the epoch lie outside the CRC, so they are checked against the batch before.
fn check_follows(
    header: &Header,
    end: Offset,
    last_epoch: Option<LeaderEpoch>,
) -> Result<(), BatchError> {
    if header.base_offset != end || header.last_offset_delta < 0 {
        return Err(BatchError::Invalid("the batch does not start where the one before it ends"));
    }
    if header.leader_epoch.is_none() || header.leader_epoch < last_epoch {
        return Err(BatchError::Invalid("the batch has a lower epoch than the one before it"));
    }
    Ok(())
}
