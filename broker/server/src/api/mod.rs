//! The handlers of Kafka's APIs. They translate, and leave the rules to the crates below.

mod access;
mod acls;
mod admin;
mod cluster;
mod configs;
mod credentials;
mod dates;
mod delete_records;
mod features;
mod fetch;
mod finding;
mod groups;
mod internal_topics;
mod log_dirs;
mod loggers;
mod metadata;
mod mirrors;
mod offsets;
mod produce;
mod producer_ids;
mod producers;
mod quorum;
mod quotas;
mod redirect;
mod sasl;
mod topic_partitions;
mod transactions;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use klamm_client::ClientSecurity;
use klamm_config::NodeConfig;
use klamm_log::Slice;
use klamm_quorum::Quorum;
use klamm_wire::messages::{
    ApiVersionsRequest, FetchRequest, SaslAuthenticateRequest, SaslHandshakeRequest,
};
use klamm_wire::{
    Api, DecodeError, ErrorCode, Frame, Principal, Request, RequestHeader, Wire, decode_body,
    decode_detached, encode_response,
};
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::access::{Access, DenialLog, Rule, enforce};
use self::fetch::Sessions;
pub(crate) use self::produce::PendingProduce;
use self::produce::{Inspector, Setbacks};
use self::producer_ids::ProducerIds;
use crate::groups::{GroupService, Groups};
use crate::metrics::{Counters, Kind};
use crate::peers::Peers;
use crate::quotas::{Accounts, Meter};
use crate::replicas::{Suspect, View, Views};
use crate::tasks::Tasks;
use crate::transactions::{Markers, TransactionService, Transactions, Verifier};

/// A request that gets no reply, and costs its connection.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RequestError {
    #[error("the request is malformed: {0}")]
    Malformed(#[from] DecodeError),
    #[error("version {version} of the API with key {api_key} is not served")]
    Unsupported { api_key: i16, version: i16 },
    #[error("a write with acks=0 failed with {0}, and closing is the only way to say so")]
    Unacknowledged(ErrorCode),
}

pub(crate) struct Reply {
    pub(crate) frame: Frame,
    /// What belongs in the frame's gaps, in order.
    pub(crate) deferred: Vec<Slice>,
}

impl Reply {
    pub(crate) fn new<R: Request>(
        response: &R::Response,
        version: i16,
        correlation_id: i32,
    ) -> Self {
        Self {
            frame: encode_response::<R>(response, version, correlation_id),
            deferred: Vec::new(),
        }
    }
}

/// What all connections share.
pub(crate) struct Broker {
    pub(crate) config: Arc<NodeConfig>,
    pub(crate) tasks: Tasks,
    pub(crate) counters: Arc<Counters>,
    quorum: Quorum,
    producer_ids: ProducerIds,
    suspect: Suspect,
    groups: Arc<Groups>,
    transactions: Arc<Transactions>,
    markers: Arc<Markers>,
    verifier: Verifier,
    denials: Arc<DenialLog>,
    accounts: Arc<Accounts>,
    inspector: Inspector,
    topics_warned_of: Mutex<BTreeSet<&'static str>>,
}

impl Broker {
    pub(crate) fn start(
        config: Arc<NodeConfig>,
        security: &ClientSecurity,
        quorum: Quorum,
        tasks: Tasks,
        suspect: Suspect,
        counters: Arc<Counters>,
        views: Views,
    ) -> Arc<Self> {
        access::warn_of_idle_settings(&config);
        let node = config.node_id;
        let peers = |purpose| Peers::new(config.clone(), security.clone(), views.clone(), purpose);
        let service = GroupService(config.groups.clone());
        let groups = Groups::start(service, node, views.clone(), tasks.clone());
        counters.watch_groups(groups.clone(), peers("lag"));
        let markers = Arc::new(Markers {
            node,
            views: views.clone(),
            groups: groups.clone(),
            peers: peers("markers"),
        });
        let service = TransactionService { config: config.transactions, markers: markers.clone() };
        let transactions = Transactions::start(service, node, views.clone(), tasks.clone());
        let verifier = Verifier {
            config: config.clone(),
            views: views.clone(),
            transactions: transactions.clone(),
            peers: peers("verifier"),
        };
        Arc::new(Self {
            producer_ids: ProducerIds::start(quorum.clone(), &tasks),
            groups,
            transactions,
            markers,
            verifier,
            denials: DenialLog::new(counters.clone()).into(),
            accounts: Arc::default(),
            inspector: Inspector::new(config.limits.decompressed_bytes),
            topics_warned_of: Mutex::default(),
            config,
            tasks,
            quorum,
            suspect,
            counters,
        })
    }
}

/// What handlers know about one connection, and keep for it.
pub(crate) struct Caller {
    pub(crate) broker: Arc<Broker>,
    /// The listener that it came in on. Every address in a reply is one of that listener.
    listener: Arc<str>,
    peer: IpAddr,
    pub(crate) principal: Principal,
    pub(crate) meter: Meter,
    views: Views,
    sessions: Sessions,
    setbacks: Setbacks,
}

impl Caller {
    pub(crate) fn new(broker: Arc<Broker>, listener: Arc<str>, peer: IpAddr, views: Views) -> Self {
        Self {
            meter: Meter::new(broker.accounts.clone(), broker.counters.clone(), views.clone()),
            broker,
            listener,
            peer,
            principal: Principal::anonymous(),
            views,
            sessions: Sessions::default(),
            setbacks: Setbacks::default(),
        }
    }

    pub(crate) fn views(&self) -> Views {
        self.views.clone()
    }

    fn view(&self) -> Arc<View> {
        self.views.borrow().clone()
    }

    /// Handles any request but a [produce](Self::produce). `next_request` is told if one arrives
    /// behind it.
    pub(crate) async fn answer(
        &mut self,
        header: &RequestHeader,
        body: Bytes,
        next_request: &Notify,
    ) -> Result<Reply, RequestError> {
        let (began, mut kind) = (Instant::now(), header.api().map(Kind::Of));
        let reply = self.dispatch(header, body, next_request, &mut kind).await?;
        if let Some(kind) = kind {
            self.broker.counters.requests.count(kind, header.version, began, &reply.frame.errors);
        }
        Ok(reply)
    }

    /// Corrects `kind` where only the body tells what the request counts as.
    async fn dispatch(
        &mut self,
        header: &RequestHeader,
        body: Bytes,
        next_request: &Notify,
        kind: &mut Option<Kind>,
    ) -> Result<Reply, RequestError> {
        let &RequestHeader { api_key, version, correlation_id, .. } = header;
        let access = header.api().and_then(|api| self.access(api));
        let throttle_time_ms = self.meter.throttle_time_ms();
        let call = Exchange { access, version, correlation_id, throttle_time_ms, body };
        match header.api() {
            Some(Api::ApiVersions) => {
                call.with(async |request| self.api_versions(request, version)).await
            }
            Some(Api::SaslHandshake) => {
                call.with(async |_: SaslHandshakeRequest| sasl::untimely_handshake()).await
            }
            Some(Api::SaslAuthenticate) => {
                call.with(async |_: SaslAuthenticateRequest| sasl::untimely_message()).await
            }
            Some(Api::Metadata) => {
                call.with(async |request| self.metadata(request, version).await).await
            }
            Some(Api::DescribeCluster) => {
                call.with(async |request| self.describe_cluster(request)).await
            }
            Some(Api::DescribeQuorum) => {
                call.with(async |request| self.describe_quorum(request).await).await
            }
            Some(Api::AddRaftVoter) => {
                call.with(async |request| self.add_voter(request).await).await
            }
            Some(Api::RemoveRaftVoter) => {
                call.with(async |request| self.remove_voter(request).await).await
            }
            Some(Api::UnregisterBroker) => {
                call.with(async |request| self.unregister(request).await).await
            }
            Some(Api::UpdateFeatures) => {
                call.with(async |request| self.update_features(request).await).await
            }
            Some(Api::DescribeTopicPartitions) => {
                call.with(async |request| self.describe_topic_partitions(request)).await
            }
            Some(Api::DescribeConfigs) => {
                call.with(async |request| self.describe_configs(request)).await
            }
            Some(Api::DescribeLogDirs) => {
                call.with(async |request| self.describe_log_dirs(request).await).await
            }
            Some(Api::FindCoordinator) => {
                call.with(async |request| self.find_coordinator(request, version).await).await
            }
            Some(Api::CreateTopics) => {
                call.with(async |request| self.create_topics(request).await).await
            }
            Some(Api::DeleteTopics) => {
                call.with(async |request| self.delete_topics(request, version).await).await
            }
            Some(Api::DeleteRecords) => {
                call.with(async |request| self.delete_records(request).await).await
            }
            Some(Api::CreatePartitions) => {
                call.with(async |request| self.create_partitions(request).await).await
            }
            Some(Api::IncrementalAlterConfigs) => {
                call.with(async |request| self.alter_configs(request).await).await
            }
            Some(Api::AlterConfigs) => {
                call.with(async |request| self.replace_configs(request).await).await
            }
            Some(Api::ElectLeaders) => {
                call.with(async |request| self.elect_leaders(request).await).await
            }
            Some(Api::AlterPartitionReassignments) => {
                call.with(async |request| self.reassign(request).await).await
            }
            Some(Api::ListPartitionReassignments) => {
                call.with(async |request| self.list_reassignments(request).await).await
            }
            Some(Api::CreateAcls) => {
                call.with(async |request| self.create_acls(request).await).await
            }
            Some(Api::DeleteAcls) => {
                call.with(async |request| self.delete_acls(request).await).await
            }
            Some(Api::DescribeAcls) => call.with(async |request| self.describe_acls(request)).await,
            Some(Api::AlterUserScramCredentials) => {
                call.with(async |request| self.alter_credentials(request).await).await
            }
            Some(Api::DescribeUserScramCredentials) => {
                call.with(async |request| self.describe_credentials(request)).await
            }
            Some(Api::AlterClientQuotas) => {
                call.with(async |request| self.alter_quotas(request).await).await
            }
            Some(Api::DescribeClientQuotas) => {
                call.with(async |request| self.describe_quotas(request)).await
            }
            Some(Api::InitProducerId) => {
                call.kept(async |request| self.init_producer_id(request, version).await).await
            }
            Some(Api::ListOffsets) => {
                call.with(async |request| self.list_offsets(request, version).await).await
            }
            Some(Api::OffsetForLeaderEpoch) => {
                call.with(async |request| self.epoch_ends(request)).await
            }
            Some(Api::DescribeProducers) => {
                call.with(async |request| self.describe_producers(request)).await
            }
            Some(Api::JoinGroup) => {
                call.kept(async |request| self.groups(header).join(request).await).await
            }
            Some(Api::SyncGroup) => {
                call.kept(async |request| self.groups(header).sync(request).await).await
            }
            Some(Api::Heartbeat) => {
                call.kept(async |request| self.groups(header).heartbeat(request).await).await
            }
            Some(Api::LeaveGroup) => {
                call.kept(async |request| self.groups(header).leave(request).await).await
            }
            Some(Api::ConsumerGroupHeartbeat) => {
                call.kept(async |request| self.groups(header).consumer_heartbeat(request).await)
                    .await
            }
            Some(Api::OffsetCommit) => {
                call.kept(async |request| self.groups(header).commit(request).await).await
            }
            Some(Api::OffsetFetch) => {
                call.kept(async |request| self.groups(header).fetch_offsets(request).await).await
            }
            Some(Api::OffsetDelete) => {
                call.kept(async |request| self.groups(header).delete_offsets(request).await).await
            }
            Some(Api::ListGroups) => {
                call.kept(async |request| self.groups(header).list(request).await).await
            }
            Some(Api::DescribeGroups) => {
                call.kept(async |request| self.groups(header).describe(request).await).await
            }
            Some(Api::ConsumerGroupDescribe) => {
                call.kept(async |request| self.groups(header).describe_consumers(request).await)
                    .await
            }
            Some(Api::DeleteGroups) => {
                call.kept(async |request| self.groups(header).delete(request).await).await
            }
            Some(Api::AddPartitionsToTxn) => {
                call.kept(async |request| self.add_partitions(request, version).await).await
            }
            Some(Api::AddOffsetsToTxn) => {
                call.kept(async |request| self.add_offsets(request, version).await).await
            }
            Some(Api::TxnOffsetCommit) => {
                call.kept(async |request| self.commit_in_transaction(request, version).await).await
            }
            Some(Api::EndTxn) => {
                call.kept(async |request| self.end_transaction(request, version).await).await
            }
            Some(Api::WriteTxnMarkers) => {
                call.with(async |request| self.write_markers(request).await).await
            }
            Some(Api::DescribeTransactions) => {
                call.with(async |request| self.describe_transactions(request).await).await
            }
            Some(Api::ListTransactions) => {
                call.with(async |request| self.list_transactions(request).await).await
            }
            Some(Api::DescribeMirrors) => {
                call.with(async |request| self.describe_mirrors(request)).await
            }
            Some(Api::AlterMirrors) => {
                call.with(async |request| self.alter_mirrors(request).await).await
            }
            Some(Api::InspectCopies) => {
                call.with(async |request| self.inspect_copies(request)).await
            }
            Some(Api::AppendCopies) => {
                call.with(async |request| self.append_copies(request).await).await
            }
            Some(Api::Fetch) => {
                let request = decode_body(Api::Fetch, version, call.body)?;
                if fetch::is_from_follower(&request) {
                    *kind = Some(Kind::FollowerFetch);
                }
                let (response, deferred) = self.metered_fetch(request, version, next_request).await;
                Ok(Reply {
                    deferred,
                    ..Reply::new::<FetchRequest>(&response, version, correlation_id)
                })
            }
            // A client cannot know the right version of this one, so it is told, in the oldest.
            None if api_key == Api::ApiVersions.key() => Ok(Reply::new::<ApiVersionsRequest>(
                &cluster::unsupported_api_versions(),
                0,
                correlation_id,
            )),
            Some(Api::Produce) | None => Err(RequestError::Unsupported { api_key, version }),
        }
    }
}

/// A request that is yet to be decoded.
struct Exchange {
    access: Option<Access>,
    version: i16,
    correlation_id: i32,
    throttle_time_ms: i32,
    body: Bytes,
}

impl Exchange {
    async fn with<R: Rule>(
        self,
        handler: impl AsyncFnOnce(R) -> R::Response,
    ) -> Result<Reply, RequestError> {
        let request = decode_body(R::API, self.version, self.body)?;
        let mut response = enforce(self.access, request, self.version, handler).await;
        response.set_throttle_time(self.throttle_time_ms);
        Ok(Reply::new::<R>(&response, self.version, self.correlation_id))
    }

    /// For a request whose strings and bytes may be kept after its reply.
    async fn kept<R: Rule>(
        self,
        handler: impl AsyncFnOnce(R) -> R::Response,
    ) -> Result<Reply, RequestError> {
        let request = decode_detached(self.version, self.body)?;
        let mut response = enforce(self.access, request, self.version, handler).await;
        response.set_throttle_time(self.throttle_time_ms);
        Ok(Reply::new::<R>(&response, self.version, self.correlation_id))
    }
}

/// How long a request may wait. A client that is gone could otherwise hold its place for weeks.
fn millis(milliseconds: i32) -> Duration {
    const LONGEST_WAIT: Duration = Duration::from_mins(5);
    Duration::from_millis(milliseconds.max(0).unsigned_abs().into()).min(LONGEST_WAIT)
}
