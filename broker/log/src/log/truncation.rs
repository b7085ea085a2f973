//! Removing the newest part of a log, or all of it.
//!
//! These wait for the disk. Each step leaves a prefix of the log, whenever a crash comes. After an
//! error the log must not be used again.

use std::io;
use std::path::Path;

use klamm_wire::{Offset, Timestamp};

use super::Log;
use super::recovery::newest_snapshot;
use crate::layout::SNAPSHOT;
use crate::scanner::{LONG_READS, Scanner};
use crate::segment::Segment;
use crate::{Epochs, Producers, Wait};

impl Log {
    /// Removes the batches that hold `end` or a later offset.
    pub fn truncate(&mut self, end: Offset, now: Timestamp) -> io::Result<()> {
        if end >= self.end() {
            return Ok(());
        }
        if end < self.start {
            return self.restart_at(end);
        }
        // The cut may fall inside a batch, and then takes all of it; no snapshot lies inside one.
        self.remove_snapshots_above(Some(end))?;
        while self.active.base > end
            && let Some(previous) = self.sealed.pop_back()
        {
            std::mem::replace(&mut self.active, previous).remove()?;
            self.folder.sync()?;
        }
        self.active.truncate(end)?;
        self.forget_beyond_end(now)
    }

    /// Empties the log, and has it go on from `start`.
    pub fn restart_at(&mut self, start: Offset) -> io::Result<()> {
        self.remove_snapshots_above(None)?;
        let obsolete = std::mem::take(&mut self.durability.obsolete);
        for segment in self.segments().rev().chain(obsolete.iter().rev()) {
            segment.remove()?;
            self.folder.sync()?;
        }
        self.sealed.clear();
        self.active = Segment::create(&self.folder, start)?;
        (self.start, self.epochs, self.producers) =
            (start, Epochs::default(), Producers::default());
        (self.durability.synced, self.durability.recovery_point) = (start, start);
        self.durability.new_names = true;
        Ok(())
    }

    /// Moves the log's directory out of the way. The log must not be used again.
    pub(crate) fn move_to(&mut self, path: &Path) -> io::Result<()> {
        self.durability.void_flushes();
        let obsolete = std::mem::take(&mut self.durability.obsolete);
        self.segments().chain(&obsolete).flat_map(Segment::files).for_each(|file| file.retire());
        self.folder.disk.rename(&self.folder.path, path)
    }

    /// Lowers the recovery point to `end` or below, durably.
    pub(super) fn remove_snapshots_above(&mut self, end: Option<Offset>) -> io::Result<()> {
        self.durability.void_flushes();
        let mut kept = self.folder.offsets(SNAPSHOT)?;
        let above = kept.split_off(kept.partition_point(|&offset| Some(offset) <= end));
        above.iter().try_for_each(|&offset| self.folder.remove(offset, SNAPSHOT))?;
        self.durability.recovery_point =
            self.durability.recovery_point.min(kept.pop().unwrap_or_default());
        if above.is_empty() { Ok(()) } else { self.folder.sync() }
    }

    /// Brings what the log knows of its batches back in line with a lower end.
    pub(super) fn forget_beyond_end(&mut self, now: Timestamp) -> io::Result<()> {
        let end = self.end();
        self.start = self.start.min(end);
        self.durability.synced = self.durability.synced.min(end);
        self.epochs.forget_from(end);
        if !self.producers.reach_beyond(end) {
            return Ok(());
        }
        let (from, mut producers) = newest_snapshot(&self.folder)?.unwrap_or_default();
        for segment in self.segments().filter(|segment| segment.end > from) {
            let start = segment.scan_towards(from, u64::MAX, 0, Wait::Yes)?.position();
            let mut scanner =
                Scanner::new(&segment.file, start..segment.size, LONG_READS, Wait::Yes);
            while let Some(header) = scanner.find(|header, _| header.base_offset >= from)? {
                producers.observe(&header, now);
                scanner.skip(&header);
            }
        }
        self.producers = producers;
        Ok(())
    }
}
