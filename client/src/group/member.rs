//! The task behind a member: heartbeats, handing partitions over, and commits.

use std::sync::Arc;
use std::time::Duration;

use klamm_wire::{ErrorCode, Str};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout};

use super::{GroupConfig, Partitions, Positions, offsets};
use crate::retries::Retries;
use crate::{ClientError, Cluster, Route};

/// What the two protocols have in common.
pub(super) trait Protocol: Send {
    /// Talks to the coordinator once, and says when to do so again. It may be dropped.
    fn beat(
        &mut self,
        owned: &Partitions,
    ) -> impl Future<Output = Result<Duration, ClientError>> + Send;

    /// What the member is meant to own.
    fn target(&self) -> &Partitions;

    /// The member's id with its generation or epoch, unless the group has dropped it.
    fn identity(&self) -> Option<(Str, i32)>;

    fn leave(&mut self) -> impl Future<Output = Result<(), ClientError>> + Send;
}

pub(super) enum Change {
    /// With the offsets that are committed for them.
    Assigned(Partitions, Positions),
    /// The reader drops the sender once it has let go of them.
    Revoked(Partitions, oneshot::Sender<()>),
    Failed(ClientError),
}

/// To the reader.
pub(super) struct Link {
    /// It stays short: after a revocation, nothing more is sent until the reader has seen that.
    pub(super) changes: mpsc::UnboundedSender<Change>,
    pub(super) done: Arc<Mutex<Positions>>,
}

pub(super) struct Member {
    cluster: Cluster,
    config: GroupConfig,
    link: Link,
    owned: Partitions,
    /// Those of `owned` that the reader has been told to let go of, and its answer until it has.
    revoked: Partitions,
    release: Option<oneshot::Receiver<()>>,
    committed: Positions,
    last_commit: Instant,
}

impl Member {
    pub(super) fn new(cluster: Cluster, config: GroupConfig, link: Link) -> Self {
        Self {
            cluster,
            config,
            link,
            owned: Partitions::new(),
            revoked: Partitions::new(),
            release: None,
            committed: Positions::new(),
            last_commit: Instant::now(),
        }
    }

    /// Fails if the last commit does. Any earlier failure goes to the reader.
    pub(super) async fn run(
        mut self,
        mut protocol: impl Protocol,
        mut stop: oneshot::Receiver<()>,
    ) -> Result<(), ClientError> {
        if let Err(error) = self.take_part(&mut protocol, &mut stop).await {
            let _ = self.link.changes.send(Change::Failed(error));
            let _ = stop.await;
        }
        let committed = self.commit_last(&mut protocol).await;
        // A member that cannot leave is dropped when its session ends.
        match timeout(self.cluster.config().request_timeout, protocol.leave()).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!("cannot leave group {}: {error}", self.config.id),
            Err(_) => tracing::warn!("cannot leave group {} in time", self.config.id),
        }
        committed
    }

    /// A commit is never dropped halfway: it could then arrive after a later one.
    async fn take_part(
        &mut self,
        protocol: &mut impl Protocol,
        stop: &mut oneshot::Receiver<()>,
    ) -> Result<(), ClientError> {
        let mut retries = None;
        loop {
            let beat = tokio::select! {
                beat = protocol.beat(&self.owned) => beat,
                _ = &mut *stop => return Ok(()),
            };
            let step = async {
                let interval = beat?;
                let has_changed = self.reconcile(protocol).await?;
                Ok(if has_changed { Duration::ZERO } else { interval })
            };
            let step = step.await;
            let pause = async {
                match step {
                    Ok(interval) => {
                        retries = None;
                        self.pause(interval).await;
                        Ok(())
                    }
                    Err(error) => {
                        self.cluster.forget(Route::Coordinator(&self.config.id));
                        let endless = || Retries::new(self.cluster.config(), Duration::MAX);
                        retries.get_or_insert_with(endless).after(error).await
                    }
                }
            };
            tokio::select! {
                paused = pause => paused?,
                _ = &mut *stop => return Ok(()),
            }
        }
    }

    /// Until the next heartbeat or commit is due, or the reader has let go.
    async fn pause(&mut self, interval: Duration) {
        let commit = self.config.commit_interval.map(|it| it.max(self.cluster.config().backoff));
        let commit = commit.and_then(|interval| self.last_commit.checked_add(interval));
        let alarm = commit.into_iter().fold(Instant::now() + interval, Instant::min);
        match &mut self.release {
            Some(release) => tokio::select! {
                _ = release => self.release = None,
                () = sleep_until(alarm) => {}
            },
            None => sleep_until(alarm).await,
        }
    }

    /// Takes one step towards the target, and says whether what is owned has changed.
    async fn reconcile(&mut self, protocol: &impl Protocol) -> Result<bool, ClientError> {
        let is_released = !self.revoked.is_empty() && self.release.is_none();
        let is_due = self.config.commit_interval.is_some_and(|it| self.last_commit.elapsed() >= it);
        if is_released || is_due {
            match self.commit(protocol).await {
                // The next heartbeat brings the new epoch, and the commit is tried again.
                Err(error) if is_stale(&error) => return Ok(true),
                Err(error) if is_ousted(&error) => {
                    tracing::warn!("cannot commit, so records may be read again: {error}")
                }
                outcome => outcome?,
            }
            self.last_commit = Instant::now();
        }
        if is_released {
            let revoked = std::mem::take(&mut self.revoked);
            self.owned.retain(|partition| !revoked.contains(partition));
            self.committed.retain(|partition, _| !revoked.contains(partition));
            self.link.done.lock().retain(|partition, _| !revoked.contains(partition));
            return Ok(true);
        }
        if self.release.is_some() {
            return Ok(false);
        }

        self.revoked = &self.owned - protocol.target();
        if !self.revoked.is_empty() {
            let (released, release) = oneshot::channel();
            let _ = self.link.changes.send(Change::Revoked(self.revoked.clone(), released));
            self.release = Some(release);
            return Ok(false);
        }
        let added = protocol.target() - &self.owned;
        if added.is_empty() {
            return Ok(false);
        }
        let committed = offsets::fetch(&self.cluster, &self.config.id, &added).await?;
        self.owned.extend(added.iter().cloned());
        let _ = self.link.changes.send(Change::Assigned(added, committed));
        Ok(true)
    }

    /// One attempt, with what has been marked since the last that succeeded.
    async fn commit(&mut self, protocol: &impl Protocol) -> Result<(), ClientError> {
        let mut news = self.link.done.lock().clone();
        news.retain(|partition, position| self.committed.get(partition) != Some(position));
        if news.is_empty() || self.config.commit_interval.is_none() {
            return Ok(());
        }
        // From outside, a commit to an empty group would succeed, and could undo a successor's.
        let dropped = klamm_wire::ApiError::from(ErrorCode::UNKNOWN_MEMBER_ID);
        let identity = protocol.identity().ok_or(dropped)?;
        offsets::commit(&self.cluster, &self.config, identity, &news).await?;
        self.committed.append(&mut news);
        Ok(())
    }

    async fn commit_last(&mut self, protocol: &mut impl Protocol) -> Result<(), ClientError> {
        let mut retries = self.cluster.retries();
        loop {
            let mut outcome = self.commit(protocol).await;
            if outcome.as_ref().is_err_and(is_stale) {
                let beat = protocol.beat(&self.owned).await;
                outcome = match beat {
                    Ok(_) => self.commit(protocol).await,
                    Err(error) => Err(error),
                };
            }
            let Err(error) = outcome else { return Ok(()) };
            self.cluster.forget(Route::Coordinator(&self.config.id));
            retries.after(error).await?;
        }
    }
}

fn is_stale(error: &ClientError) -> bool {
    error.code() == Some(ErrorCode::STALE_MEMBER_EPOCH)
}

/// Whether the group has gone on without this member.
fn is_ousted(error: &ClientError) -> bool {
    matches!(
        error.code(),
        Some(
            ErrorCode::UNKNOWN_MEMBER_ID
                | ErrorCode::ILLEGAL_GENERATION
                | ErrorCode::REBALANCE_IN_PROGRESS
                | ErrorCode::FENCED_MEMBER_EPOCH
        )
    )
}
