//! A batch's CRC.

use crc_fast::{CrcAlgorithm, Digest, crc32_iscsi};

use super::header::CRC_START;
use super::{BatchError, Header};

/// For a batch that comes in pieces.
pub struct Checksum(Digest);

impl Checksum {
    /// `first` holds at least the header.
    pub fn new(first: &[u8]) -> Self {
        let mut checksum = Self(Digest::new(CrcAlgorithm::Crc32Iscsi));
        checksum.add(&first[CRC_START..]);
        checksum
    }

    pub fn add(&mut self, piece: &[u8]) {
        self.0.update(piece);
    }

    pub(super) fn value(&self) -> u32 {
        self.0.finalize() as u32
    }

    pub fn check(&self, header: &Header) -> Result<(), BatchError> {
        compare(header.crc, self.value())
    }
}

/// For one that is all there. It spares a small batch the setting up of a [`Checksum`].
pub(super) fn check(header: &Header, batch: &[u8]) -> Result<(), BatchError> {
    compare(header.crc, crc32_iscsi(&batch[CRC_START..]))
}

fn compare(stored: u32, computed: u32) -> Result<(), BatchError> {
    if stored == computed { Ok(()) } else { Err(BatchError::Crc { stored, computed }) }
}
