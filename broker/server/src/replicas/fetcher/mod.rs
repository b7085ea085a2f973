//! Copies records from leaders: a task and a connection for each leader and lane.

mod followed;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use klamm_client::{Connection, ConnectionError};
use klamm_log::{Compacted, EpochEnd};
use klamm_metadata::Node;
use klamm_replication::{Fetched, FollowError};
use klamm_wire::messages::{FetchRequest, FetchResponse, FetchedPartition, ReplicaState};
use klamm_wire::{Address, ErrorCode, NodeId, PartitionId};
use tokio::time::{sleep, sleep_until, timeout};
use tracing::{info, warn};

use self::followed::{Followed, Lane};
use super::{Hosted, Replicas, View, Views};
use crate::NodeError;

/// The version between brokers is part of protocol level 1.
pub(super) const FETCH_VERSION: i16 = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Beyond the wait that a fetch asks for. A dead leader is noticed far sooner, through metadata.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
const RECONNECT_DELAY: Duration = Duration::from_millis(100);
/// How long new partitions wait for a fetch that has been nudged, before its session is given up. A
/// leader of release 0.1 ignores the nudge, and the connection may be to a process that is gone.
const NEWCOMER_PATIENCE: Duration = Duration::from_millis(200);
/// How long a partition sits out after its batches could not be stored.
const PAUSE: Duration = Duration::from_secs(1);

/// Starts a fetcher for each other broker and lane as it appears. One with nothing to fetch is only a task.
pub(super) async fn supervise(replicas: Replicas, mut views: Views) -> Result<(), NodeError> {
    let (node, mut started) = (replicas.config.node_id, BTreeSet::new());
    loop {
        let (image, config) = {
            let view = views.borrow_and_update();
            (view.image.clone(), view.config)
        };
        for leader in image.brokers().map(Node::id).filter(|&id| id != node) {
            let throttled = config.follower_throttle.map(|_| Lane::Throttled);
            let lanes = (0..config.fetchers).map(Lane::Numbered).chain(throttled);
            for lane in lanes.filter(|&lane| started.insert((leader, lane))) {
                let fetcher = Fetcher {
                    replicas: replicas.clone(),
                    leader,
                    views: views.clone(),
                    view: Arc::default(),
                    followed: Followed::new(node, leader, lane),
                    failing: false,
                };
                replicas.tasks.spawn(fetcher.run());
            }
        }
        if views.changed().await.is_err() {
            return Ok(());
        }
    }
}

struct Fetcher {
    replicas: Replicas,
    leader: NodeId,
    views: Views,
    /// The one that `followed` reflects.
    view: Arc<View>,
    followed: Followed,
    /// Whether trouble has been logged since the last good fetch.
    failing: bool,
}

/// Why a session ended.
#[derive(Debug, thiserror::Error)]
enum Interruption {
    #[error("the partitions to fetch have changed")]
    Reassigned,
    #[error("it has no listener of that name")]
    NoListener,
    #[error("it did not answer in time")]
    Timeout,
    #[error("it refused the fetch with {0}")]
    Refused(ErrorCode),
    #[error(
        "it does not take this node for a broker; with an authorizer, its log names the principal, \
         which belongs in every broker's super.users; without, it has another inter-broker listener"
    )]
    Unauthorized,
    #[error(transparent)]
    Connection(#[from] ConnectionError),
    #[error(transparent)]
    Fatal(#[from] NodeError),
}

impl Fetcher {
    async fn run(mut self) -> Result<(), NodeError> {
        loop {
            self.refresh();
            if self.followed.is_empty() {
                tokio::select! {
                    Ok(()) = self.views.changed() => {}
                    () = sleep(PAUSE), if self.followed.has_paused() => {}
                    else => return Ok(()),
                }
                continue;
            }
            let Err(interruption) = self.session().await;
            match interruption {
                Interruption::Reassigned => {}
                Interruption::Fatal(error) => return Err(error),
                trouble => {
                    if !std::mem::replace(&mut self.failing, true) {
                        if matches!(trouble, Interruption::Connection(_)) {
                            self.replicas.suspect.set(self.leader);
                        }
                        let listener = &self.replicas.config.listeners.inter_broker;
                        info!(leader = %self.leader, listener, "cannot fetch from a leader: {trouble}");
                    }
                    sleep(RECONNECT_DELAY).await;
                }
            }
        }
    }

    /// Catches up with the metadata. Returns whether there are partitions that no fetch has named yet.
    fn refresh(&mut self) -> bool {
        let view = self.views.borrow_and_update().clone();
        let before = std::mem::replace(&mut self.view, view);
        self.followed.refresh(&before, &self.view, Instant::now())
    }

    fn leader_address(&self) -> Option<&Address> {
        self.view
            .image
            .node(self.leader)?
            .registration
            .listeners
            .get(&self.replicas.config.listeners.inter_broker)
    }

    /// One connection, with one fetch session on it.
    async fn session(&mut self) -> Result<std::convert::Infallible, Interruption> {
        let Replicas { config, security, epoch, .. } = self.replicas.clone();
        let connect = Connection::open(
            self.leader_address().ok_or(Interruption::NoListener)?,
            format!("klamm-follower-{}", config.node_id),
            &security,
        );
        let mut connection =
            timeout(CONNECT_TIMEOUT, connect).await.map_err(|_| Interruption::Timeout)??;

        self.followed.start_session();
        let mut request = FetchRequest {
            replica_state: ReplicaState {
                replica_id: config.node_id.0,
                replica_epoch: Some(epoch),
            },
            max_wait_ms: config.replication.fetch_wait.as_millis() as i32,
            min_bytes: 1,
            session_epoch: 0,
            ..FetchRequest::default()
        };
        loop {
            self.refresh();
            if self.followed.is_empty() {
                return Err(Interruption::Reassigned);
            }
            request.max_bytes = match self.allowance() {
                Ok(bytes) => bytes.min(config.replication.fetch_response_bytes as usize) as i32,
                Err(again) => {
                    sleep_until(again.into()).await;
                    continue;
                }
            };
            self.followed.fill_in(&mut request, config.replication.fetch_partition_bytes).await;
            let exchange = timeout(
                config.replication.fetch_wait + RESPONSE_TIMEOUT,
                self.exchange(&mut connection, &request),
            );
            let response = exchange.await.map_err(|_| Interruption::Timeout)??;
            if response.error_code != ErrorCode::NONE {
                return Err(Interruption::Refused(response.error_code));
            }
            let mut partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
            if partitions.any(|it| it.error_code == ErrorCode::TOPIC_AUTHORIZATION_FAILED) {
                return Err(Interruption::Unauthorized);
            }
            self.failing = false;
            (request.session_id, request.session_epoch) =
                (response.session_id, request.session_epoch.checked_add(1).unwrap_or(1));
            for topic in response.responses {
                for partition in topic.partitions {
                    self.store(
                        PartitionId { topic: topic.topic_id, index: partition.partition_index },
                        partition,
                    )
                    .await?;
                }
            }
        }
    }

    /// How many bytes the next fetch may ask for, or when to see again.
    fn allowance(&self) -> Result<usize, Instant> {
        match self.view.config.follower_throttle.filter(|_| self.followed.lane == Lane::Throttled) {
            Some(rate) => self.view.throttles.follower.lock().allowance(rate, Instant::now()),
            None => Ok(usize::MAX),
        }
    }

    async fn exchange(
        &mut self,
        connection: &mut Connection,
        request: &FetchRequest,
    ) -> Result<FetchResponse, Interruption> {
        connection.send(request, FETCH_VERSION).await?;
        loop {
            tokio::select! {
                biased;
                response = connection.receive::<FetchRequest>(FETCH_VERSION) => return Ok(response?),
                Ok(()) = self.views.changed() => {}
            }
            let has_newcomers = self.refresh();
            if self.followed.is_empty() {
                return Err(Interruption::Reassigned);
            }
            // The leader may hold this fetch for long, and writes to the new partitions wait meanwhile.
            // A new session would cost as much as all the partitions, and not only the new ones.
            if has_newcomers {
                connection.nudge().await?;
                match timeout(NEWCOMER_PATIENCE, connection.receive::<FetchRequest>(FETCH_VERSION))
                    .await
                {
                    Ok(response) => return Ok(response?),
                    Err(_) if connection.is_receiving() => {}
                    Err(_) => return Err(Interruption::Reassigned),
                }
            }
        }
    }

    async fn store(
        &mut self,
        id: PartitionId,
        partition: FetchedPartition,
    ) -> Result<(), NodeError> {
        let Some(((hosted, asked), answer)) = self.followed.answered(id).zip(answer(partition))
        else {
            return Ok(());
        };
        if let (Lane::Throttled, Fetched::Records { batches, .. }) = (self.followed.lane, &answer) {
            self.view.throttles.follower.lock().charge(batches.len());
        }
        if let Fetched::Records { batches, .. } = &answer {
            hosted.count(|traffic| traffic.replicated(batches.len()));
        }
        let is_quick = hosted.inspect(|replica| replica.is_quick(&answer));
        let store = move |hosted: &Arc<Hosted>| {
            hosted.update(|replica, now| {
                replica.handle_fetched(asked, answer, now, SystemTime::now().into())
            })
        };
        let stored = if is_quick {
            Some(store(&hosted))
        } else {
            let moved = hosted.clone();
            hosted.directory.run(move |_| store(&moved)).await
        };
        match stored {
            None | Some(Ok(())) => Ok(()),
            Some(Err(FollowError::Truncate(error))) => hosted.fail(error),
            Some(Err(error)) => {
                warn!(partition = %id, leader = %self.leader, "cannot store what the leader sent: {error}");
                self.followed.pause(id, Instant::now() + PAUSE);
                Ok(())
            }
        }
    }
}

/// `None` for the errors that metadata will resolve. The leader holds those back as it does an
/// empty answer, so they need no delay here.
fn answer(partition: FetchedPartition) -> Option<Fetched> {
    let diverging = partition.diverging_epoch.epoch.zip(partition.diverging_epoch.end_offset);
    match (partition.error_code, diverging) {
        (ErrorCode::NONE, Some((epoch, end))) => Some(Fetched::Diverged(EpochEnd { epoch, end })),
        (ErrorCode::NONE, None) => Some(Fetched::Records {
            batches: partition.records.into_bytes(),
            log_start: partition.log_start_offset?,
            high_watermark: partition.high_watermark?,
            compacted: Compacted {
                cleaned_below: partition.klamm_cleaned_below,
                purged_below: partition.klamm_purged_below,
            },
        }),
        (ErrorCode::OFFSET_OUT_OF_RANGE, _) => {
            Some(Fetched::OutOfRange { log_start: partition.log_start_offset? })
        }
        _ => None,
    }
}
