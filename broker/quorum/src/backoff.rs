//! The pause between attempts.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(5);
/// What is retried here is cheap, and a failover or a start is waiting for it.
const LONGEST: Duration = Duration::from_millis(250);

pub(crate) struct Backoff(Duration);

impl Backoff {
    pub(crate) fn new() -> Self {
        Self(SHORTEST)
    }

    pub(crate) async fn pause(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = (self.0 * 2).min(LONGEST);
    }
}
