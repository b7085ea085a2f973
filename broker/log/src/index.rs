//! A segment's sparse indexes, in Kafka's formats.

use std::io;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use klamm_wire::Timestamp;

use crate::{File, Wait};

/// Entries are written this many at a time, so that an append is nearly always one write.
const ENTRIES_PER_WRITE: usize = 128;
/// A search reads this many entries at once, rather than probe further.
const ENTRIES_PER_READ: u64 = 256;

pub(crate) trait Entry: Copy + Default + PartialEq {
    const BYTES: u64;
    fn encode(&self, output: &mut Vec<u8>);
    fn decode(input: &[u8]) -> Self;
}

/// A batch's last offset, less the segment's base, and where the batch starts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct OffsetEntry {
    pub(crate) offset: u32,
    pub(crate) position: u32,
}

/// The highest timestamp so far, and the last offset, less the segment's base, of its batch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TimeEntry {
    pub(crate) timestamp: Timestamp,
    pub(crate) offset: u32,
}

impl Entry for OffsetEntry {
    const BYTES: u64 = 8;

    fn encode(&self, output: &mut Vec<u8>) {
        output.put_u32(self.offset);
        output.put_u32(self.position);
    }

    fn decode(mut input: &[u8]) -> Self {
        Self { offset: input.get_u32(), position: input.get_u32() }
    }
}

impl Entry for TimeEntry {
    const BYTES: u64 = 12;

    fn encode(&self, output: &mut Vec<u8>) {
        output.put_i64(self.timestamp.0);
        output.put_u32(self.offset);
    }

    fn decode(mut input: &[u8]) -> Self {
        Self { timestamp: Timestamp(input.get_i64()), offset: input.get_u32() }
    }
}

/// Entries in rising order: the older ones in a file, the newest in memory. A copy is a cheap view
/// of the index as it was.
#[derive(Clone)]
pub(crate) struct Index<E> {
    pub(crate) file: Arc<dyn File>,
    written: u64,
    unwritten: Arc<Vec<E>>,
}

impl<E: Entry> Index<E> {
    pub(crate) fn empty(file: Arc<dyn File>) -> Self {
        Self { file, written: 0, unwritten: Arc::default() }
    }

    pub(crate) fn open(file: Arc<dyn File>) -> io::Result<Self> {
        Ok(Self { written: file.stat()?.0.div_ceil(E::BYTES), ..Self::empty(file) })
    }

    fn len(&self) -> u64 {
        self.written + self.unwritten.len() as u64
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.len() * E::BYTES
    }

    pub(crate) fn push(&mut self, entry: E) {
        Arc::make_mut(&mut self.unwritten).push(entry);
    }

    pub(crate) fn write_if_due(&mut self) -> io::Result<()> {
        if self.unwritten.len() < ENTRIES_PER_WRITE { Ok(()) } else { self.write() }
    }

    pub(crate) fn write(&mut self) -> io::Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let mut bytes = Vec::new();
        self.unwritten.iter().for_each(|entry| entry.encode(&mut bytes));
        self.file.write_at(&[], &bytes, self.written * E::BYTES)?;
        (self.written, self.unwritten) = (self.len(), Arc::default());
        Ok(())
    }

    pub(crate) fn last_where(
        &self,
        holds: impl Fn(E) -> bool,
        wait: Wait,
    ) -> io::Result<Option<E>> {
        Ok(self.search(holds, wait)?.1)
    }

    pub(crate) fn first_unless(&self, holds: impl Fn(E) -> bool) -> io::Result<Option<E>> {
        let (count, _) = self.search(holds, Wait::Yes)?;
        match count.checked_sub(self.written) {
            Some(index) => Ok(self.unwritten.get(index as usize).copied()),
            None => Ok(self.read(count, 1, Wait::Yes)?.pop()),
        }
    }

    /// Drops the entries from the first for which `holds` does not, and returns the last one left.
    pub(crate) fn keep_while(&mut self, holds: impl Fn(E) -> bool) -> io::Result<Option<E>> {
        // After a power loss, the end of the file may be zeros where entries were to be.
        let (count, last) =
            self.search(|entry| entry != E::default() && holds(entry), Wait::Yes)?;
        Arc::make_mut(&mut self.unwritten).truncate(count.saturating_sub(self.written) as usize);
        if count < self.written {
            self.file.truncate(count * E::BYTES)?;
            self.written = count;
        }
        Ok(last)
    }

    /// How many entries `holds` is true for, and the last of them. They must be the first ones.
    fn search(&self, holds: impl Fn(E) -> bool, wait: Wait) -> io::Result<(u64, Option<E>)> {
        let passing = |entries: &[E]| {
            let count = entries.partition_point(|&entry| holds(entry));
            (count as u64, entries[..count].last().copied())
        };
        if let (count, Some(last)) = passing(&self.unwritten) {
            return Ok((self.written + count, Some(last)));
        }
        let (mut low, mut high) = (0, self.written);
        while high - low > ENTRIES_PER_READ {
            let middle = low.midpoint(high);
            if holds(self.read(middle, 1, wait)?[0]) { low = middle } else { high = middle }
        }
        let (count, last) = passing(&self.read(low, high - low, wait)?);
        Ok((low + count, last))
    }

    fn read(&self, first: u64, count: u64, wait: Wait) -> io::Result<Vec<E>> {
        let mut bytes = vec![0; (count * E::BYTES) as usize];
        if count > 0 {
            self.file.read_at(&mut bytes, first * E::BYTES, wait)?;
        }
        Ok(bytes.chunks_exact(E::BYTES as usize).map(E::decode).collect())
    }
}
