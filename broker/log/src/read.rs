//! Finding batches in a log. These are planned under the log's lock, and run without it.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use klamm_wire::{LeaderEpoch, Offset, Timestamp};

use crate::segment::Segment;
use crate::{File, Wait};

/// The kernel reads ahead by at least this much, so the page cache has few smaller holes.
const PROBE_STRIDE: usize = 128 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub bytes: usize,
    /// Whether to return the first batch even if it is larger.
    pub at_least_one_batch: bool,
}

/// A search for the batches that hold some offsets.
pub struct Read {
    pub(crate) segment: Segment,
    pub(crate) offsets: Range<Offset>,
}

impl Read {
    /// Whole batches from the one that holds the first offset, within one segment and `limit`.
    pub fn run(&self, limit: Limit, wait: Wait) -> io::Result<Slice> {
        let (segment, Range { start: from, end: until }) = (&self.segment, self.offsets.clone());
        let mut scanner = segment.scan_towards(from, u64::MAX, 0, wait)?;
        let first = scanner.find(|header, _| header.last_offset() >= from)?;
        let start = scanner.position();
        let first_size = first.filter(|_| limit.at_least_one_batch).map_or(0, |header| header.size);
        let ceiling = start + limit.bytes.max(first_size) as u64;

        let (mut end, mut complete) = (segment.size, until == segment.end);
        if until < segment.end || ceiling < segment.size {
            let mut scanner = segment.scan_towards(until, ceiling, start, wait)?;
            let next = scanner.find(|header, position| {
                header.end_offset() > until || position + header.size as u64 > ceiling
            })?;
            (end, complete) =
                (scanner.position(), next.is_some_and(|header| header.end_offset() > until));
        }
        Ok(Slice {
            file: segment.file.clone(),
            position: start,
            length: (end - start) as usize,
            complete,
        })
    }
}

/// A run of whole batches in a segment file.
///
/// If the log is truncated before they are sent, they may be cut short or replaced by later ones.
#[derive(Clone)]
pub struct Slice {
    pub file: Arc<dyn File>,
    pub position: u64,
    pub length: usize,
    /// Whether it reaches the end of the offsets that were asked for.
    pub complete: bool,
}

impl Slice {
    pub fn load(&self, wait: Wait) -> io::Result<Bytes> {
        let mut bytes = vec![0; self.length];
        self.file.read_at(&mut bytes, self.position, wait)?;
        Ok(bytes.into())
    }

    /// Makes sure that the bytes are in the page cache, so that sending them will not wait for the disk.
    pub fn cache(&self, wait: Wait) -> io::Result<()> {
        let strides = (0..self.length).step_by(PROBE_STRIDE);
        match wait {
            Wait::No => strides
                .chain(self.length.checked_sub(1))
                .try_for_each(|at| self.file.read_at(&mut [0], self.position + at as u64, wait)),
            Wait::Yes => {
                let mut scratch = vec![0; PROBE_STRIDE.min(self.length)];
                strides.into_iter().try_for_each(|at| {
                    let stride = &mut scratch[..PROBE_STRIDE.min(self.length - at)];
                    self.file.read_at(stride, self.position + at as u64, wait)
                })
            }
        }
    }
}

/// A search for a record by its time. It waits for the disk.
pub struct TimeSearch {
    pub(crate) segments: Vec<Segment>,
    pub(crate) start: Offset,
    pub(crate) time: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub offset: Offset,
    pub timestamp: Timestamp,
    pub leader_epoch: Option<LeaderEpoch>,
}

impl TimeSearch {
    /// The first record with that timestamp or a later one.
    pub fn run(&self) -> io::Result<Option<Found>> {
        self.segments.iter().find_map(|segment| self.search(segment).transpose()).transpose()
    }

    fn search(&self, segment: &Segment) -> io::Result<Option<Found>> {
        let from = self.start.max(segment.all_older_before(self.time)?);
        let mut scanner = segment.scan_towards(from, u64::MAX, 0, Wait::Yes)?;
        let mut found = None;
        while found.is_none()
            && let Some(header) =
                scanner.find(|header, _| header.max_timestamp >= Some(self.time))?
        {
            let searched = scanner.load(header)?.for_each_record(|_, record| {
                let (offset, timestamp) = (record.offset, Timestamp(record.timestamp));
                if timestamp >= self.time && offset >= self.start {
                    found.get_or_insert(Found {
                        offset,
                        timestamp,
                        leader_epoch: header.leader_epoch,
                    });
                }
                Ok(())
            });
            searched.map_err(io::Error::other)?;
            scanner.skip(&header);
        }
        Ok(found)
    }
}
