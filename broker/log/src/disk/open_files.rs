//! Keeps the number of open files bounded, whatever the number of partitions.

use std::collections::VecDeque;
use std::fs;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// One file's descriptor, while it has one.
#[derive(Default)]
pub(super) struct Slot {
    pub(super) descriptor: Option<Arc<fs::File>>,
    /// Whether it has been used since the last look.
    pub(super) used: bool,
    /// A retired file cannot be opened again, so it keeps its descriptor to the end.
    pub(super) retired: bool,
}

/// The slots that hold a descriptor, oldest first. Only opening a file takes this lock.
pub(super) struct OpenFiles {
    slots: Mutex<VecDeque<Weak<Mutex<Slot>>>>,
    limit: usize,
}

impl OpenFiles {
    pub(super) fn new(limit: usize) -> Self {
        Self { slots: Mutex::default(), limit }
    }

    /// Takes note of a file that was opened, and closes another if that makes too many.
    pub(super) fn admit(&self, slot: &Arc<Mutex<Slot>>) {
        let mut slots = self.slots.lock();
        slots.push_back(Arc::downgrade(slot));
        while slots.len() > self.limit {
            close_oldest_unless_used(&mut slots);
        }
    }

    /// Closes the files that have not been used since the last call.
    pub(super) fn close_idle(&self) {
        let mut slots = self.slots.lock();
        for _ in 0..slots.len() {
            close_oldest_unless_used(&mut slots);
        }
    }
}

fn close_oldest_unless_used(slots: &mut VecDeque<Weak<Mutex<Slot>>>) {
    let Some(shared) = slots.pop_front().and_then(|slot| slot.upgrade()) else { return };
    let mut slot = shared.lock();
    if std::mem::take(&mut slot.used) {
        slots.push_back(Arc::downgrade(&shared));
    } else if !slot.retired {
        slot.descriptor = None;
    }
}
