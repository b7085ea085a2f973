//! Spaces the attempts at one task, and ends them at a deadline.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{ClientConfig, ClientError};

/// A task that fails for this long is worth a word to whoever waits for it.
pub(crate) const QUIET_PERIOD: Duration = Duration::from_secs(2);

pub(crate) struct Retries {
    started: Instant,
    patience: Duration,
    backoff: Duration,
    max_backoff: Duration,
    has_warned: bool,
}

impl Retries {
    /// The time starts now.
    pub(crate) fn new(config: &ClientConfig, patience: Duration) -> Self {
        Self {
            started: Instant::now(),
            patience,
            backoff: config.backoff.min(config.max_backoff),
            max_backoff: config.max_backoff,
            has_warned: false,
        }
    }

    /// Waits until the next attempt is due, or hands `error` back if there is to be none.
    pub(crate) async fn after(&mut self, error: ClientError) -> Result<(), ClientError> {
        if self.pause(&error).await { Ok(()) } else { Err(error) }
    }

    /// Like [`after`](Self::after), and says whether there is to be another attempt.
    pub(crate) async fn pause(&mut self, error: &ClientError) -> bool {
        let elapsed = self.started.elapsed();
        let left = self.patience.saturating_sub(elapsed);
        if !error.is_retriable() || left.is_zero() {
            return false;
        }
        if elapsed >= QUIET_PERIOD && left >= QUIET_PERIOD && !self.has_warned {
            self.has_warned = true;
            tracing::warn!("{error}; trying again");
        }
        sleep(self.backoff.min(left)).await;
        self.backoff = self.backoff.saturating_mul(2).min(self.max_backoff);
        true
    }
}
