//! Record batches, format version 2: the unit that is produced, stored, replicated and fetched.
//!
//! A batch is a fixed [`Header`] and a run of records, which may be compressed as a whole. The CRC
//! covers everything after itself, so a broker can stamp the offset and the leader epoch without
//! touching the rest.

mod builder;
mod checksum;
mod compression;
mod header;
mod lz4;
mod marker;
mod record;
mod rewrite;
#[cfg(test)]
mod tests;
mod validation;

pub use builder::BatchBuilder;
pub use checksum::Checksum;
pub use compression::{Compression, MAX_DECOMPRESSED_BYTES};
pub use header::{Header, ProducerStamp, TimestampType};
pub use marker::{Marker, Outcome, ProducerReset};
pub use record::Record;
pub use rewrite::Rewritten;
pub use validation::{Rules, Validated, validate};

use crate::ErrorCode;

/// Why some bytes are not an acceptable batch.
#[derive(Clone, Debug, thiserror::Error, PartialEq, Eq)]
pub enum BatchError {
    #[error("the batch is cut short")]
    Truncated,
    #[error("the batch claims a length of {0} bytes, less than its own header")]
    Length(i32),
    #[error("the batch has format version {0}; only version 2 is supported")]
    Magic(i8),
    #[error("the batch's CRC is {stored:#010x}, but its bytes give {computed:#010x}")]
    Crc { stored: u32, computed: u32 },
    #[error("the batch has {size} bytes; the topic's max.message.bytes is {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error("the batch has the unknown compression type {0}")]
    UnknownCompression(i16),
    #[error("zstd needs Produce version 7 or later")]
    ZstdTooEarly,
    #[error("the batch cannot be decompressed: {0}")]
    Decompression(String),
    #[error("the batch decompresses to more than {0} bytes")]
    DecompressedTooLarge(usize),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("record {index} is malformed or missing")]
    MalformedRecord { index: i32 },
    #[error("record {index} has an offset out of sequence")]
    RecordOffset { index: i32 },
    #[error("record {index} has no key, which a compacted topic needs")]
    MissingKey { index: i32 },
    #[error("record {index} has the timestamp {timestamp}, outside the range {min} to {max}")]
    TimestampRange { index: i32, timestamp: i64, min: i64, max: i64 },
}

impl BatchError {
    /// What Kafka answers to a produce request with this fault.
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Length(_) | Self::Crc { .. } | Self::Decompression(_) => {
                ErrorCode::CORRUPT_MESSAGE
            }
            // An older format is sound, but not welcome; any other never existed.
            Self::Magic(0 | 1) => ErrorCode::INVALID_RECORD,
            Self::Magic(_) => ErrorCode::CORRUPT_MESSAGE,
            Self::Truncated
            | Self::Invalid(_)
            | Self::MalformedRecord { .. }
            | Self::MissingKey { .. }
            | Self::RecordOffset { .. } => ErrorCode::INVALID_RECORD,
            Self::TooLarge { .. } | Self::DecompressedTooLarge(_) => ErrorCode::MESSAGE_TOO_LARGE,
            Self::UnknownCompression(_) | Self::ZstdTooEarly => {
                ErrorCode::UNSUPPORTED_COMPRESSION_TYPE
            }
            Self::TimestampRange { .. } => ErrorCode::INVALID_TIMESTAMP,
        }
    }

    /// The record at fault, if it is one record, and one that the producer can tell from the others.
    pub fn record_index(&self) -> Option<i32> {
        match self {
            Self::RecordOffset { index }
            | Self::MissingKey { index }
            | Self::TimestampRange { index, .. } => Some(*index),
            _ => None,
        }
    }
}

/// A view of one whole batch.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub header: Header,
    /// The batch as it is stored, header included.
    pub bytes: &'a [u8],
}

impl<'a> Batch<'a> {
    /// The batch at the start of `input`.
    pub fn parse(input: &'a [u8]) -> Result<Self, BatchError> {
        let header = Header::parse(input)?;
        Ok(Self { header, bytes: input.get(..header.size).ok_or(BatchError::Truncated)? })
    }

    /// The batches in `input`. It ends quietly at a partial batch, as a fetch may, and after an error.
    pub fn all(mut input: &'a [u8]) -> impl Iterator<Item = Result<Self, BatchError>> {
        std::iter::from_fn(move || {
            let batch = Self::parse(input);
            input = batch.as_ref().map_or(&[], |batch| &input[batch.bytes.len()..]);
            (!matches!(batch, Err(BatchError::Truncated))).then_some(batch)
        })
    }

    /// The records as stored, compressed or not.
    pub fn body(&self) -> &'a [u8] {
        &self.bytes[Header::SIZE..]
    }

    pub fn check_crc(&self) -> Result<(), BatchError> {
        checksum::check(&self.header, self.bytes)
    }

    /// Calls `visit` with each record and its index, and checks that the batch holds exactly as many
    /// as it claims.
    pub fn for_each_record(
        &self,
        visit: impl FnMut(i32, Record) -> Result<(), BatchError>,
    ) -> Result<(), BatchError> {
        self.for_each_record_within(MAX_DECOMPRESSED_BYTES, visit)
    }

    fn for_each_record_within(
        &self,
        limit: usize,
        mut visit: impl FnMut(i32, Record) -> Result<(), BatchError>,
    ) -> Result<(), BatchError> {
        self.header.compression()?.with_decompressed(self.body(), limit, |mut records| {
            for index in 0..self.header.record_count {
                let record = Record::parse(&mut records, &self.header)
                    .ok_or(BatchError::MalformedRecord { index })?;
                visit(index, record)?;
            }
            match records {
                [] => Ok(()),
                _ => Err(BatchError::Invalid("the batch holds more than its record count says")),
            }
        })?
    }
}
