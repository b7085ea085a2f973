//! What one producer was told about one partition, to hold against what is read from it.

use std::time::{Duration, Instant};

/// A record, known by its number. A producer's numbers rise in the order of sending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) number: u64,
    pub(crate) offset: i64,
}

#[derive(Default)]
pub(crate) struct History {
    pub(crate) acknowledged: Vec<(Entry, Instant)>,
}

impl History {
    /// Fails unless no record is read twice or out of order, and each that was acknowledged is read
    /// at the offset that it was given. A record that was not acknowledged may appear or not.
    #[track_caller]
    pub(crate) fn check(&self, read: &[Entry]) {
        for pair in read.windows(2) {
            let is_in_order = pair[0].number < pair[1].number && pair[0].offset < pair[1].offset;
            assert!(is_in_order, "repeated or out of order: {pair:?}");
        }
        for (entry, _) in &self.acknowledged {
            let found = read.binary_search_by_key(&entry.number, |read| read.number);
            assert_eq!(found.ok().map(|index| &read[index]), Some(entry), "lost or moved");
        }
    }

    /// The longest time between two acknowledgements.
    pub(crate) fn longest_pause(&self) -> Duration {
        self.acknowledged.windows(2).map(|pair| pair[1].1 - pair[0].1).max().unwrap_or_default()
    }
}
