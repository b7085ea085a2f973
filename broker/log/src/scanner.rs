//! Walks the batches of a segment file.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use klamm_wire::Offset;
use klamm_wire::batch::{Batch, BatchError, Checksum, Header};

use crate::{File, Wait};

/// Covers the stretch between two index entries, at the default interval.
pub(crate) const SHORT_READS: usize = 4096 + 512;
/// For going through a whole segment.
pub(crate) const LONG_READS: usize = 128 << 10;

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

/// Where a batch starts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) offset: Offset,
    pub(crate) position: u64,
}

pub(crate) struct Scanner {
    file: Arc<dyn File>,
    /// From the next batch to the end of what is to be walked.
    rest: Range<u64>,
    /// Where the next batch must start, once that is known.
    offset: Option<Offset>,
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
            offset: None,
            read_size,
            wait,
            window: Vec::new(),
        }
    }

    /// One that may wait for the disk.
    pub(crate) fn at(file: &Arc<dyn File>, range: Range<u64>, read_size: usize) -> Self {
        Self::new(file, range, read_size, Wait::Yes)
    }

    pub(crate) fn expecting(self, offset: Offset) -> Self {
        Self { offset: Some(offset), ..self }
    }

    pub(crate) fn reading(self, read_size: usize) -> Self {
        Self { read_size, ..self }
    }

    /// Of a scanner that was told what to expect, or has passed a batch.
    pub(crate) fn place(&self) -> Place {
        let offset = self.offset.expect("the scanner knows its offset");
        Place { offset, position: self.position() }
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
        if self.offset.is_some_and(|offset| offset != header.base_offset)
            || header.last_offset_delta < 0
        {
            return Err(BatchError::Invalid(
                "the batch does not start where the one before it ends",
            )
            .into());
        }
        Ok(Some(header))
    }

    /// The header of a batch that must be there.
    pub(crate) fn expect(&mut self) -> Result<Header, ScanError> {
        Ok(self.peek()?.ok_or(BatchError::Invalid("batches are missing"))?)
    }

    /// Loads the batch that was peeked at, and moves past it.
    pub(crate) fn take(&mut self, header: Header) -> Result<Batch<'_>, ScanError> {
        let start = self.position();
        self.load(header)?;
        self.skip(&header);
        Ok(Batch {
            header,
            bytes: &self.window[(start - self.window_start) as usize..][..header.size],
        })
    }

    /// The whole of the batch that was peeked at.
    pub(crate) fn load(&mut self, header: Header) -> Result<Batch<'_>, ScanError> {
        let batch = Batch { header, bytes: self.bytes(header.size)? };
        batch.check_crc()?;
        Ok(batch)
    }

    /// Checks the CRC of the batch that was peeked at, and moves past it. A large batch goes through
    /// the window in pieces, which the processor then still has at hand. After an error, the scanner
    /// is of no more use.
    pub(crate) fn verify(&mut self, header: Header) -> Result<(), ScanError> {
        let end = self.position() + header.size as u64;
        if end <= self.window_end() {
            return self.take(header).map(drop);
        }
        let mut checksum = Checksum::new(self.take_piece(end)?);
        while self.position() < end {
            checksum.add(self.take_piece(end)?);
        }
        self.offset = Some(header.end_offset());
        Ok(checksum.check(&header)?)
    }

    /// The rest of the window, or else a new one, as far as `end`.
    fn take_piece(&mut self, end: u64) -> Result<&[u8], ScanError> {
        let start = self.position();
        if start == self.window_end() {
            self.fill_window(self.read_size.min((end - start) as usize))?;
        }
        self.rest.start = self.window_end();
        Ok(&self.window[(start - self.window_start) as usize..])
    }

    fn window_end(&self) -> u64 {
        self.window_start + self.window.len() as u64
    }

    /// Moves past the batch that was peeked at.
    pub(crate) fn skip(&mut self, header: &Header) {
        self.rest.start += header.size as u64;
        self.offset = Some(header.end_offset());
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
        if self.position() + length as u64 > self.window_end() {
            match self.fill_window(self.read_size.clamp(length, left)) {
                // What cannot be read may lie beyond the batch.
                Err(_) if self.wait == Wait::Yes => self.fill_window(length)?,
                filled => filled?,
            }
        }
        Ok(&self.window[(self.position() - self.window_start) as usize..][..length])
    }

    fn fill_window(&mut self, length: usize) -> io::Result<()> {
        self.window_start = self.position();
        self.window.resize(length, 0);
        let read = self.file.read_at(&mut self.window, self.window_start, self.wait);
        read.inspect_err(|_| self.window.clear())
    }
}
