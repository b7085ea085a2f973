//! Partitions on disk, in Kafka's files.
//!
//! A [`Log`] is one partition: segments with their indexes, the history of leader epochs, and what it
//! knows of producers and their transactions. A [`Store`] is the data directory that holds the logs. This crate
//! knows nothing of leaders, followers or watermarks, reads no clock, and reaches files only through
//! a [`Disk`].
//!
//! The owner keeps each log behind a lock. Under it, a log writes to the page cache and no more; what
//! may wait for the disk comes out as a value, to be run with the lock released: a [`Read`], a
//! [`TimeSearch`], a [`Flush`], a [`Check`] or a [`Job`]. The exceptions are rare: a truncation,
//! saving a change of [`Compacted`] before a write, and undoing a write that has failed.
//!
//! **The recovery point** of a log is the offset of its newest producer snapshot. A snapshot is written
//! only after everything below it is synced, and removed before anything below it changes. Opening
//! a log checks what lies above that point, which after a clean stop is nothing.

mod aborts;
mod bounds;
mod check;
mod checksum;
mod disk;
mod epochs;
mod gate;
mod index;
mod layout;
mod log;
mod parallel;
mod positions;
mod producers;
mod read;
mod rewrite;
mod scanner;
mod segment;
mod store;
mod swap;

pub use bounds::Compacted;
pub use check::{Check, Checked};
pub use disk::{Disk, File, OsDisk, Space, StallWatch, Wait};
pub use epochs::{EpochEnd, Epochs};
pub use log::{AbortSearch, AppendError, Flush, Log, TruncateError};
pub use parallel::in_parallel;
pub use positions::Position;
pub use producers::{Aborted, ProducerState, Producers, SequenceError, Stored};
pub use read::{Found, Limit, Read, Slice, TimeSearch};
pub use rewrite::{Cleaning, Job, Progress, Reach, Repair, Resources, Unfit};
pub use store::{Recovered, Store};
