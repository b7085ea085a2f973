//! The handlers of Kafka's APIs. They translate, and leave the rules to the crates below.

mod access;
mod acls;
mod admin;
mod cluster;
mod configs;
mod credentials;
mod dates;
mod delete_records;
mod dispatch;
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
use std::time::Duration;

use klamm_client::ClientSecurity;
use klamm_config::NodeConfig;
use klamm_log::Slice;
use klamm_quorum::Quorum;
use klamm_wire::{DecodeError, ErrorCode, Frame, Principal, Request, encode_response};
use parking_lot::Mutex;

use self::access::DenialLog;
use self::fetch::Sessions;
pub(crate) use self::produce::PendingProduce;
use self::produce::{Inspector, Setbacks};
use self::producer_ids::ProducerIds;
use crate::groups::{GroupService, Groups};
use crate::metrics::Counters;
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
}

/// How long a request may wait. A client that is gone could otherwise hold its place for weeks.
fn millis(milliseconds: i32) -> Duration {
    const LONGEST_WAIT: Duration = Duration::from_mins(5);
    Duration::from_millis(milliseconds.max(0).unsigned_abs().into()).min(LONGEST_WAIT)
}
