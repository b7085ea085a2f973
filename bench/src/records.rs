//! What a workload writes, and so what it must read.

use rand::RngCore;

pub(crate) const RECORD_BYTES: usize = 1024;

/// Numbered records, dealt in turn to some partitions of a new topic.
///
/// Record `n` is the window at `n` into one run of random bytes. So all differ, none costs anything
/// to make, and a reader knows from the partition and offset alone what it must find.
pub(crate) struct Records {
    pub(crate) topic: String,
    pub(crate) partitions: Vec<i32>,
    pub(crate) count: usize,
    bytes: Vec<u8>,
}

impl Records {
    pub(crate) fn new(
        topic: &str,
        partitions: impl IntoIterator<Item = i32>,
        count: usize,
    ) -> Self {
        let mut bytes = vec![0; count + RECORD_BYTES];
        rand::rng().fill_bytes(&mut bytes);
        Self { topic: topic.to_owned(), partitions: partitions.into_iter().collect(), count, bytes }
    }

    pub(crate) fn value(&self, number: usize) -> &[u8] {
        &self.bytes[number..][..RECORD_BYTES]
    }

    pub(crate) fn partition(&self, number: usize) -> i32 {
        self.partitions[number % self.partitions.len()]
    }

    /// The number of the record that belongs there, if any does.
    pub(crate) fn number_at(&self, partition: i32, offset: i64) -> Option<usize> {
        let turn = self.partitions.iter().position(|&dealt| dealt == partition)?;
        let number = usize::try_from(offset).ok()? * self.partitions.len() + turn;
        (number < self.count).then_some(number)
    }
}
