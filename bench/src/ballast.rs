//! Memory that is ready for a broker's writes.
//!
//! A virtual machine may hand free pages back to its host within seconds, and the next use of one
//! then costs ten times as much. That would be charged to whichever broker drew those pages, and
//! most to the slower one.

use std::fs::File;
use std::io::{self, BufReader};

use crate::site::Site;

/// A sparse file in the page cache. It is only read, so it causes no writeback.
pub(crate) struct Ballast {
    file: File,
    bytes: u64,
}

impl Ballast {
    pub(crate) fn new(site: &Site, bytes: usize) -> io::Result<Self> {
        let (file, bytes) = (tempfile::tempfile_in(&site.scratch)?, bytes as u64);
        file.set_len(bytes)?;
        io::copy(&mut BufReader::with_capacity(1 << 20, &file), &mut io::sink())?;
        Ok(Self { file, bytes })
    }

    /// Frees that much. The kernel gives out the most recently freed pages first.
    pub(crate) fn release(&mut self, bytes: usize) -> io::Result<()> {
        self.bytes = self.bytes.saturating_sub(bytes as u64);
        self.file.set_len(self.bytes)
    }
}
