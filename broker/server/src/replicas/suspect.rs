//! The leader that has probably just died.
//!
//! Its clients lose their connections in the same moment as its followers, and ask for metadata at
//! once. Told of the dead leader again, librdkafka does not ask for another second. So for the moment
//! that the controller needs to fence it, a follower's answer waits. This is only for speed.

use std::sync::Arc;
use std::time::Duration;

use klamm_wire::NodeId;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use super::Views;

/// Enough to elect a controller first, and no more than a client would have waited anyway.
const VERDICT_TIMEOUT: Duration = Duration::from_secs(1);

/// With the time at which it counts as alive after all.
#[derive(Clone, Default)]
pub(crate) struct Suspect(Arc<Mutex<Option<(NodeId, Instant)>>>);

impl Suspect {
    /// Takes note that the connection to `leader` has broken.
    pub(super) fn set(&self, leader: NodeId) {
        *self.0.lock() = Some((leader, Instant::now() + VERDICT_TIMEOUT));
    }

    /// Returns at once, unless a leader has just been lost and is not yet fenced.
    pub(crate) async fn await_verdict(&self, views: &Views) {
        let suspect = self.0.lock().filter(|&(_, deadline)| Instant::now() < deadline);
        if let Some((leader, deadline)) = suspect {
            let mut views = views.clone();
            let fenced = views.wait_for(|view| !view.image.is_active(leader));
            let _answered_either_way = timeout_at(deadline, fenced).await.map(drop);
        }
    }
}
