//! A replica behind its lock, with what it asks for carried out.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_log::{Check, Checked, Flush, Job, Progress};
use klamm_metadata::control::IsrProposal;
use klamm_replication::{Appended, Replica};
use klamm_wire::ErrorCode;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use tokio::time::timeout_at;

use super::Subscription;
use crate::NodeError;
use crate::log_dirs::LogDir;
use crate::metrics::{Traffic, TrafficByTopic};
use crate::tasks::Tasks;

/// How much is checked from an offset that could not be read. It covers a fetch of the usual size.
const SUSPECT_BYTES: u64 = 16 << 20;
/// A lock that is held for so long is stuck on the disk.
const GLANCE_PATIENCE: Duration = Duration::from_millis(100);

/// What all replicas of a node share. None of it is touched by an ordinary append or read.
pub(super) struct Services {
    tasks: Tasks,
    proposals: mpsc::UnboundedSender<IsrProposal>,
    /// Told whenever a replica has found damage.
    pub(super) damage: Notify,
    traffic: TrafficByTopic,
}

impl Services {
    pub(super) fn new(
        tasks: Tasks,
        proposals: mpsc::UnboundedSender<IsrProposal>,
        traffic: TrafficByTopic,
    ) -> Arc<Self> {
        Arc::new(Self { tasks, proposals, damage: Notify::new(), traffic })
    }
}

pub(crate) struct Hosted {
    state: Mutex<State>,
    changed: Notify,
    services: Arc<Services>,
    pub(crate) directory: Arc<LogDir>,
    /// Its topic's, on a node that serves metrics.
    pub(crate) traffic: Option<Arc<Traffic>>,
}

struct State {
    replica: Replica,
    subscriptions: Vec<Subscription>,
    /// When the earliest timer task wakes.
    timer: Option<Instant>,
}

impl Hosted {
    pub(super) fn new(
        replica: Replica,
        directory: Arc<LogDir>,
        services: Arc<Services>,
    ) -> Arc<Self> {
        let traffic = services.traffic.of(replica.log().id().topic);
        let state = State { replica, subscriptions: Vec::new(), timer: None };
        Arc::new(Self { state: state.into(), changed: Notify::new(), services, directory, traffic })
    }

    pub(crate) fn inspect<T>(&self, look: impl FnOnce(&Replica) -> T) -> T {
        look(&self.state.lock().replica)
    }

    /// Like [`inspect`](Self::inspect), for an onlooker who must not hang with the disk.
    pub(crate) fn glance<T>(&self, look: impl FnOnce(&Replica) -> T) -> Option<T> {
        self.state.try_lock_for(GLANCE_PATIENCE).map(|state| look(&state.replica))
    }

    pub(crate) fn count(&self, count: impl FnOnce(&Traffic)) {
        if let Some(traffic) = &self.traffic {
            count(traffic);
        }
    }

    /// Waits until `look` finds what it is looking for.
    pub(crate) async fn until<T>(&self, look: impl Fn(&Replica) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            match self.inspect(&look) {
                Some(found) => return found,
                None => changed.await,
            }
        }
    }

    /// Waits for the answer to an append. After a timeout, the append may still be committed.
    pub(crate) async fn acknowledgement(
        &self,
        appended: Appended,
        deadline: Instant,
    ) -> Result<(), ErrorCode> {
        let answer = self.until(|replica| replica.acknowledgement(&appended));
        timeout_at(deadline.into(), answer).await.unwrap_or(Err(ErrorCode::REQUEST_TIMED_OUT))
    }

    /// Hands the replica some input, with the time, and carries out what follows from it.
    pub(crate) fn update<T>(self: &Arc<Self>, input: impl FnOnce(&mut Replica, Instant) -> T) -> T {
        self.update_and_subscribe(None, input)
    }

    /// Like [`update`](Self::update); the subscription fires at the first change after it.
    pub(crate) fn update_and_subscribe<T>(
        self: &Arc<Self>,
        subscription: Option<Subscription>,
        input: impl FnOnce(&mut Replica, Instant) -> T,
    ) -> T {
        let mut state = self.state.lock();
        let State { replica, subscriptions, timer } = &mut *state;
        let (now, before) = (Instant::now(), replica.status());
        let output = input(replica, now);

        if replica.status() != before {
            subscriptions.drain(..).for_each(Subscription::fire);
            self.changed.notify_waiters();
        }
        if let Some(subscription) = subscription {
            // On an idle partition, those of fetches that gave up would pile up.
            if subscriptions.len() == subscriptions.capacity() {
                subscriptions.retain(Subscription::is_wanted);
            }
            subscriptions.push(subscription);
        }
        if let Some(proposal) = replica.poll_proposal() {
            // Nobody listens once the node is stopping.
            let _ = self.services.proposals.send(proposal);
        }
        if let Some(flush) = replica.poll_flush(now) {
            self.services.tasks.spawn_to_completion(self.clone().flush(flush));
        }
        if let Some(check) = replica.poll_check() {
            self.check_soon(check);
        }
        if replica.poll_damage() {
            self.services.damage.notify_one();
        }
        if let Some(deadline) =
            replica.poll_timeout().filter(|&deadline| timer.is_none_or(|set| deadline < set))
        {
            *timer = Some(deadline);
            self.wake_at(deadline);
        }
        output
    }

    /// For an error after which the log must not be used. It takes the whole directory offline, and
    /// this replica at once.
    pub(super) fn fail(self: &Arc<Self>, cause: io::Error) -> Result<(), NodeError> {
        self.directory.fail(cause)?;
        self.update(|replica, _| replica.close());
        Ok(())
    }

    /// Runs `work` on a thread that may wait for the disk. `None` if it or the directory has failed.
    async fn attempt<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>) -> io::Result<T> + Send + 'static,
    ) -> Result<Option<T>, NodeError> {
        let hosted = self.clone();
        let run = move |_: &LogDir| {
            work(&hosted).map(Some).or_else(|error| hosted.fail(error).map(|()| None))
        };
        self.directory.run(run).await.unwrap_or(Ok(None))
    }

    async fn flush(self: Arc<Self>, flush: Flush) -> Result<(), NodeError> {
        let _turn = self.directory.flushes.acquire().await;
        // The flush is dropped on that thread too: closing a deleted segment is what frees its blocks.
        let run = move |hosted: &Arc<Self>| {
            flush.run().map(|()| hosted.update(|replica, now| replica.handle_flushed(&flush, now)))
        };
        self.attempt(run).await.map(drop)
    }

    fn check_soon(self: &Arc<Self>, check: Check) {
        let hosted = self.clone();
        self.services.tasks.spawn(async move {
            hosted.check(check, SUSPECT_BYTES).await;
            Ok(())
        });
    }

    /// `None` if the directory has failed.
    pub(super) async fn check(self: &Arc<Self>, check: Check, max_bytes: u64) -> Option<Checked> {
        let checked = self.directory.run(move |_| check.run(max_bytes)).await?;
        self.update(|replica, _| replica.handle_checked(&checked));
        Some(checked)
    }

    /// Takes a job one step further. Returns it, with how many bytes the step took, unless the
    /// directory has failed.
    pub(super) async fn advance<J: Job + 'static>(
        self: &Arc<Self>,
        mut job: J,
        max_bytes: u64,
    ) -> Result<Option<(J, Progress, u64)>, NodeError> {
        let step = move |hosted: &Arc<Self>| {
            let bytes = job.work(max_bytes)?;
            let progress = hosted.update(|replica, _| replica.confer(&mut job))?;
            Ok((job, progress, bytes))
        };
        self.attempt(step).await
    }

    fn wake_at(self: &Arc<Self>, deadline: Instant) {
        let hosted = Arc::downgrade(self);
        self.services.tasks.spawn(async move {
            tokio::time::sleep_until(deadline.into()).await;
            if let Some(hosted) = hosted.upgrade() {
                hosted.state.lock().timer.take_if(|set| *set == deadline);
                hosted.update(Replica::handle_timeout);
            }
            Ok(())
        });
    }
}
