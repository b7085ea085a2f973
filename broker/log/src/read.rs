//! Finding batches in a log. These are planned under the log's lock, and run without it.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use klamm_wire::batch::{Batch, BatchError};
use klamm_wire::{LeaderEpoch, Offset, Timestamp};

use crate::aborts::Aborts;
use crate::scanner::{LONG_READS, Place, SHORT_READS, ScanError, Scanner};
use crate::segment::Segment;
use crate::{Aborted, File, Wait};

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
    /// For a consumer of a compacted log: the next segments, up to one that has records.
    pub(crate) lookahead: Option<Vec<Segment>>,
    pub(crate) aborts: Aborts,
}

impl Read {
    /// Whole batches from the one that holds the first offset, within one segment and `limit`. They
    /// end before any damage that is known, or that shows in a header.
    pub fn run(&self, limit: Limit, wait: Wait) -> io::Result<Slice> {
        let (segment, mut scanner) = match self.first_with_records(wait)? {
            Some(found) => found,
            None => (&self.segment, self.first(wait)?),
        };
        let (first, start) = (scanner.expect()?, scanner.place());
        let damaged = segment.damage.iter().map(|damage| &damage.offsets);
        let next_damage = damaged.filter(|it| !it.is_empty()).find(|it| it.end > start.offset);
        let until = next_damage.map_or(self.offsets.end, |it| it.start.min(self.offsets.end));
        if until <= start.offset {
            return Err(damaged_here().into());
        }
        let first_size = if limit.at_least_one_batch { first.size } else { 0 };
        let ceiling = start.position + limit.bytes.max(first_size) as u64;

        let mut end = Place { offset: segment.end, position: segment.size };
        let mut complete = until == segment.end;
        if until < segment.end || ceiling < segment.size {
            let mut scanner = segment.scan_towards(until + -1, ceiling, start, wait)?;
            let next = scanner.find(|header, position| {
                header.end_offset() > until || position + header.size as u64 > ceiling
            });
            complete = match next {
                Ok(next) => next.is_some_and(|header| header.end_offset() > until),
                Err(ScanError::Damaged(_)) => false,
                Err(error) => return Err(error.into()),
            };
            end = scanner.place();
        }
        Ok(Slice {
            file: segment.file.clone(),
            position: start.position,
            length: (end.position - start.position) as usize,
            offsets: start.offset..end.offset,
            complete: complete && until == self.offsets.end,
        })
    }

    /// The aborted transactions that overlap what a [committed](crate::Log::read_committed) read has found.
    pub fn aborted(&self, slice: &Slice, wait: Wait) -> io::Result<Vec<Aborted>> {
        if slice.offsets.is_empty() {
            Ok(Vec::new())
        } else {
            self.aborts.among(&slice.offsets, wait)
        }
    }

    /// The timestamp of the first batch that has records for a consumer. It waits for the disk.
    pub fn first_time(&self) -> io::Result<Option<Timestamp>> {
        let Range { start: from, end: until } = self.offsets;
        for segment in [&self.segment].into_iter().chain(self.lookahead.iter().flatten()) {
            let found = segment.scan_from(from, SHORT_READS, Wait::Yes)?.find(|header, _| {
                header.last_offset() >= from && header.record_count > 0 && !header.is_control()
            })?;
            if let Some(header) = found {
                return Ok(header.max_timestamp.filter(|_| header.base_offset < until));
            }
        }
        Ok(None)
    }

    fn first(&self, wait: Wait) -> Result<Scanner, ScanError> {
        let mut scanner = self.segment.scan_from(self.offsets.start, SHORT_READS, wait)?;
        scanner.find(|header, _| header.last_offset() >= self.offsets.start)?;
        Ok(scanner)
    }

    /// Some clients do not get past an answer that holds only empty batches.
    fn first_with_records(&self, wait: Wait) -> Result<Option<(&Segment, Scanner)>, ScanError> {
        let Some(lookahead) = &self.lookahead else { return Ok(None) };
        let Range { start: from, end: until } = self.offsets;
        let segments = [&self.segment].into_iter().chain(lookahead);
        for segment in segments.take_while(|it| it.damage.is_empty() && it.base < until) {
            let mut scanner = segment.scan_from(from, SHORT_READS, wait)?;
            while let Some(header) = scanner.find(|header, _| header.last_offset() >= from)? {
                if header.end_offset() > until {
                    return Ok(None);
                }
                if header.record_count != 0 {
                    return Ok(Some((segment, scanner)));
                }
                // Only the CRC tells that the count is true.
                scanner.take(header)?;
            }
            if scanner.place().offset != segment.end {
                return Err(damaged_here());
            }
        }
        Ok(None)
    }
}

fn damaged_here() -> ScanError {
    BatchError::Invalid("the log is damaged there").into()
}

/// A run of whole batches in a segment file.
///
/// If the log is truncated before they are sent, they may be cut short or replaced by later ones.
#[derive(Clone)]
pub struct Slice {
    pub file: Arc<dyn File>,
    pub position: u64,
    pub length: usize,
    /// What the batches span.
    pub offsets: Range<Offset>,
    /// Whether it reaches the end of the offsets that were asked for.
    pub complete: bool,
}

impl Slice {
    /// Fails if a batch is damaged.
    pub fn load(&self, wait: Wait) -> io::Result<Bytes> {
        let mut bytes = vec![0; self.length];
        self.file.read_at(&mut bytes, self.position, wait)?;
        let (mut rest, mut end) = (&bytes[..], None);
        while !rest.is_empty() {
            let batch @ Batch { header, .. } = Batch::parse(rest).map_err(ScanError::from)?;
            batch.check_crc().map_err(ScanError::from)?;
            if end.replace(header.end_offset()).is_some_and(|end| end != header.base_offset) {
                return Err(damaged_here().into());
            }
            rest = &rest[header.size..];
        }
        Ok(bytes.into())
    }

    /// Makes sure that the bytes are in the page cache, so that sending them will not wait for the
    /// disk. If it may wait, it sees them all on the way, and fails if a batch is damaged.
    pub fn cache(&self, wait: Wait) -> io::Result<()> {
        if wait == Wait::No {
            let mut probes =
                (0..self.length).step_by(PROBE_STRIDE).chain(self.length.checked_sub(1));
            return probes
                .try_for_each(|at| self.file.read_at(&mut [0], self.position + at as u64, wait));
        }
        let range = self.position..self.position + self.length as u64;
        let mut scanner = Scanner::at(&self.file, range, LONG_READS);
        while let Some(header) = scanner.peek()? {
            scanner.verify(header)?;
        }
        Ok(())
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
        let mut scanner = segment.scan_from(from, SHORT_READS, Wait::Yes)?;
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
        // The answer may lie among the batches that cannot be read.
        let hides_it = |offsets: &Range<Offset>| {
            offsets.end > offsets.start.max(self.start)
                && found.is_none_or(|found| found.offset >= offsets.start)
        };
        match segment.damage.iter().any(|damage| hides_it(&damage.offsets)) {
            true => Err(damaged_here().into()),
            false => Ok(found),
        }
    }
}
