//! Fetch, for consumers and followers.

mod partition;
mod rights;
mod session;

use klamm_log::{Limit, Slice};
use klamm_replication::Isolation;
use klamm_wire::messages::{FetchRequest, FetchResponse, FetchedTopic};
use klamm_wire::{Api, ErrorCode};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use self::partition::{Fetch, Outcome, Progress};
pub(super) use self::session::Sessions;
use self::session::{Session, Told};
use super::{Caller, millis};
use crate::replicas::View;

const FIRST_VERSION_WITH_STORAGE_ERROR: i16 = 6;
/// Leaves room for everything else in a frame, whatever `fetch.max.bytes` says.
const MAX_RECORD_BYTES: usize = 512 << 20;

/// From a request's `isolation_level`.
pub(super) fn isolation(level: i8) -> Isolation {
    if level == 1 { Isolation::ReadCommitted } else { Isolation::ReadUncommitted }
}

pub(super) fn is_from_follower(request: &FetchRequest) -> bool {
    partition::follower(request).is_some()
}

impl Caller {
    /// The response, and the records that it leaves in their files.
    pub(super) async fn metered_fetch(
        &mut self,
        mut request: FetchRequest,
        version: i16,
        next_request: &Notify,
    ) -> (FetchResponse, Vec<Slice>) {
        if request.klamm_repair || partition::follower(&request).is_some() {
            self.meter.exempt();
            return self.fetch(request, version, next_request).await;
        }
        request.max_bytes = request.max_bytes.min(self.meter.fetch_allowance().await);
        let (mut response, deferred) = self.fetch(request, version, next_request).await;
        let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
        self.meter.charge_fetch(partitions.map(partition::bytes).sum());
        response.throttle_time_ms = self.meter.throttle_time_ms();
        (response, deferred)
    }

    async fn fetch(
        &mut self,
        request: FetchRequest,
        version: i16,
        next_request: &Notify,
    ) -> (FetchResponse, Vec<Slice>) {
        let mut session = match self.sessions.take(&request, version) {
            Ok(session) => session,
            Err(error_code) => {
                return (FetchResponse { error_code, ..Default::default() }, Vec::new());
            }
        };
        let mut deadline = Instant::now() + millis(request.max_wait_ms);
        let is_follower = is_from_follower(&request);
        let (view, outcomes) = loop {
            let view = self.views.borrow_and_update().clone();
            let outcomes = self.read_due(&view, &mut session, &request).await;
            let bytes: usize = outcomes.iter().map(Outcome::bytes).sum();
            if bytes as i64 >= request.min_bytes.into()
                || outcomes.iter().any(|outcome| outcome.is_urgent(is_follower))
                || (session.is_empty() && !is_follower)
                || Instant::now() >= deadline
            {
                break (view, outcomes);
            }
            let awaits_metadata =
                outcomes.iter().any(|outcome| outcome.progress == Progress::Failed);
            let throttles = outcomes.iter().filter_map(Outcome::throttled_until);
            let wake = throttles.map(Instant::from).fold(deadline, Instant::min);
            tokio::select! {
                () = session.watcher.fired() => {}
                Ok(()) = self.views.changed(), if awaits_metadata => {}
                // That is how a follower says that it has more partitions to ask for.
                () = next_request.notified(), if is_follower => deadline = Instant::now(),
                () = sleep_until(wake) => {}
            }
        };
        outcomes.iter().for_each(|outcome| outcome.count(is_follower || request.klamm_repair));
        let reply = self.respond(&view, &mut session, outcomes, version);
        self.sessions.put_back(session);
        reply
    }

    async fn read_due(
        &self,
        view: &View,
        session: &mut Session,
        request: &FetchRequest,
    ) -> Vec<Outcome> {
        let access = self.access_in(view, Api::Fetch);
        let fetch = Fetch {
            broker: &self.broker,
            request,
            access: access.as_ref(),
            is_outsider: self.is_outsider(),
        };
        let room = (request.max_bytes.max(0) as usize)
            .min(self.broker.config.max_fetch_bytes)
            .min(MAX_RECORD_BYTES);
        let mut limit = Limit { bytes: room, at_least_one_batch: true };
        let mut outcomes = Vec::new();
        for token in session.due() {
            let outcome = partition::read(view, session, token, fetch, limit).await;
            if outcome.bytes() > 0 {
                limit = Limit {
                    bytes: limit.bytes.saturating_sub(outcome.bytes()),
                    at_least_one_batch: false,
                };
            }
            outcomes.push(outcome);
        }
        outcomes
    }

    fn respond(
        &self,
        view: &View,
        session: &mut Session,
        outcomes: Vec<Outcome>,
        version: i16,
    ) -> (FetchResponse, Vec<Slice>) {
        // Those that got nothing go first next time, so that none starves.
        let unfinished = outcomes
            .iter()
            .filter(|outcome| outcome.progress != Progress::Complete || outcome.bytes() > 0);
        let (served, starved): (Vec<_>, Vec<_>) =
            unfinished.partition(|outcome| outcome.bytes() > 0);
        session.finish(starved.into_iter().chain(served).map(|outcome| outcome.token));

        let (mut response, mut deferred) =
            (FetchResponse { session_id: session.id, ..Default::default() }, Vec::new());
        for outcome in outcomes {
            let is_news = outcome.bytes() > 0
                || matches!(outcome.progress, Progress::Failed | Progress::Misplaced);
            let (slot, mut partition) = (session.slot(outcome.token), outcome.partition);
            let offsets = Told::by(&partition);
            if slot.told.replace(offsets) == Some(offsets) && !is_news {
                continue;
            }
            let asked = (&slot.topic, partition.partition_index);
            partition.current_leader =
                self.redirect(view, asked, partition.error_code, &mut response.node_endpoints);
            if partition.error_code == ErrorCode::KAFKA_STORAGE_ERROR
                && version < FIRST_VERSION_WITH_STORAGE_ERROR
            {
                partition.error_code = ErrorCode::NOT_LEADER_OR_FOLLOWER;
            }
            deferred.extend(outcome.deferred);
            let (topic, topic_id) = slot.topic.name_and_id();
            match response
                .responses
                .last_mut()
                .filter(|last| last.topic == topic && last.topic_id == topic_id)
            {
                Some(last) => last.partitions.push(partition),
                None => response.responses.push(FetchedTopic {
                    topic,
                    topic_id,
                    partitions: vec![partition],
                }),
            }
        }
        (response, deferred)
    }
}
