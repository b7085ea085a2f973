//! How a fetch learns which of its partitions have changed, without looking at the others.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Watcher {
    fired: Mutex<Vec<u64>>,
    notify: Notify,
}

/// Fires once, at a replica's next change.
pub(crate) struct Subscription {
    watcher: Weak<Watcher>,
    token: u64,
}

impl Watcher {
    pub(crate) fn subscription(self: &Arc<Self>, token: u64) -> Subscription {
        Subscription { watcher: Arc::downgrade(self), token }
    }

    /// The tokens of the subscriptions that have fired since the last call.
    pub(crate) fn take_fired(&self) -> Vec<u64> {
        std::mem::take(&mut self.fired.lock())
    }

    /// Waits until there is something to take.
    pub(crate) async fn fired(&self) {
        while self.fired.lock().is_empty() {
            self.notify.notified().await;
        }
    }
}

impl Subscription {
    pub(super) fn is_wanted(&self) -> bool {
        self.watcher.strong_count() > 0
    }

    pub(super) fn fire(self) {
        if let Some(watcher) = self.watcher.upgrade() {
            watcher.fired.lock().push(self.token);
            watcher.notify.notify_one();
        }
    }
}
