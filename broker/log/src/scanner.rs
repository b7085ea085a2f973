//! Walks the batches of a segment file.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use klamm_wire::batch::{Batch, BatchError, Header};

use crate::{File, Wait};

/// Covers the stretch between two index entries, at the default interval.
pub(crate) const SHORT_READS: usize = 4096 + 512;
/// For going through a whole segment.
pub(crate) const LONG_READS: usize = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ScanError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Damaged(#[from] BatchError),
}

impl From<ScanError> for io::Error {
    fn from(error: ScanError) -> Self {
        match error {
            ScanError::Io(error) => error,
            ScanError::Damaged(error) => Self::new(io::ErrorKind::InvalidData, error),
        }
    }
}

pub(crate) struct Scanner {
    file: Arc<dyn File>,
    /// From the next batch to the end of what is to be walked.
    rest: Range<u64>,
    read_size: usize,
    wait: Wait,
    window: Vec<u8>,
    window_start: u64,
}

impl Scanner {
    pub(crate) fn new(
        file: &Arc<dyn File>,
        range: Range<u64>,
        read_size: usize,
        wait: Wait,
    ) -> Self {
        Self {
            file: file.clone(),
            window_start: range.start,
            rest: range,
            read_size,
            wait,
            window: Vec::new(),
        }
    }

    /// Where the next batch starts.
    pub(crate) fn position(&self) -> u64 {
        self.rest.start
    }

    /// The next batch's header; `None` at the end.
    pub(crate) fn peek(&mut self) -> Result<Option<Header>, ScanError> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let header = Header::parse(self.bytes(Header::SIZE)?)?;
        self.require(header.size)?;
        Ok(Some(header))
    }

    /// The whole of the batch that was peeked at.
    pub(crate) fn load(&mut self, header: Header) -> Result<Batch<'_>, ScanError> {
        let batch = Batch { header, bytes: self.bytes(header.size)? };
        batch.check_crc()?;
        Ok(batch)
    }

    /// Moves past the batch that was peeked at.
    pub(crate) fn skip(&mut self, header: &Header) {
        self.rest.start += header.size as u64;
    }

    /// Moves on to the first batch for which `wanted` holds, given its header and position.
    pub(crate) fn find(
        &mut self,
        mut wanted: impl FnMut(&Header, u64) -> bool,
    ) -> Result<Option<Header>, ScanError> {
        while let Some(header) = self.peek()? {
            if wanted(&header, self.position()) {
                return Ok(Some(header));
            }
            self.skip(&header);
        }
        Ok(None)
    }

    fn require(&self, length: usize) -> Result<usize, BatchError> {
        let left = (self.rest.end - self.rest.start) as usize;
        if length <= left { Ok(left) } else { Err(BatchError::Truncated) }
    }

    fn bytes(&mut self, length: usize) -> Result<&[u8], ScanError> {
        let left = self.require(length)?;
        if self.position() + length as u64 > self.window_start + self.window.len() as u64 {
            self.window_start = self.position();
            self.window.resize(self.read_size.clamp(length, left), 0);
            self.file.read_at(&mut self.window, self.window_start, self.wait)?;
        }
        Ok(&self.window[(self.position() - self.window_start) as usize..][..length])
    }
}
