//! A handle on a cluster: it keeps metadata and connections, and routes requests.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use klamm_security::ClientSecurity;
use klamm_wire::messages::*;
use klamm_wire::{Address, Api, ErrorCode, NodeId, Request, Str};
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::error::only;
use crate::retries::Retries;
use crate::{ClientError, Connection, ConnectionError, TopicPartition};

#[derive(Clone, Debug)]
pub struct ClientConfig {
    pub bootstrap: Vec<Address>,
    pub client_id: Str,
    pub security: ClientSecurity,
    /// For each address: one that is silent must not use up the time of those after it.
    pub connect_timeout: Duration,
    /// For one response.
    pub request_timeout: Duration,
    /// For how long a failed request is tried again. With zero, it is tried once.
    pub patience: Duration,
    /// The first pause between attempts. It doubles up to `max_backoff`.
    pub backoff: Duration,
    pub max_backoff: Duration,
    /// How long producers and consumers go without looking for new topics and partitions.
    pub metadata_max_age: Duration,
    /// Keeps [`Route::Any`] from turning to other brokers when no bootstrap address answers.
    pub is_bootstrap_only: bool,
}

impl ClientConfig {
    /// The defaults of Kafka's clients.
    pub fn new(bootstrap: Vec<Address>, client_id: impl Into<Str>) -> Self {
        Self {
            bootstrap,
            client_id: client_id.into(),
            security: ClientSecurity::default(),
            connect_timeout: Duration::from_secs(10),
            request_timeout: Duration::from_secs(30),
            patience: Duration::from_secs(60),
            backoff: Duration::from_millis(100),
            max_backoff: Duration::from_secs(1),
            metadata_max_age: Duration::from_secs(300),
            is_bootstrap_only: false,
        }
    }
}

/// Which broker a request is for.
#[derive(Clone, Copy, Debug)]
pub enum Route<'a> {
    /// The same broker for as long as it answers, so that a read shows the change before it.
    Any,
    Broker(NodeId),
    Leader(&'a TopicPartition),
    /// That of a group.
    Coordinator(&'a str),
}

/// Clones share what is known. Calls may run at once, each on a connection of its own, and may be
/// dropped. A change that fails without a refusal may still have been made.
#[derive(Clone)]
pub struct Cluster {
    config: Arc<ClientConfig>,
    known: Arc<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    /// Where [`Route::Any`] last led.
    contact: Option<Address>,
    brokers: BTreeMap<NodeId, Address>,
    /// The brokers of the last metadata, also those that have failed since. They may be all that is left.
    listed: Vec<Address>,
    leaders: HashMap<TopicPartition, NodeId>,
    coordinators: HashMap<String, (NodeId, Address)>,
    /// Only connections whose last exchange was whole.
    idle: HashMap<Address, Vec<Connection>>,
}

impl Cluster {
    /// Connects on first use.
    pub fn new(config: ClientConfig) -> Self {
        Self { config: Arc::new(config), known: Arc::default() }
    }

    pub fn config(&self) -> &ClientConfig {
        &self.config
    }

    /// For a task of several requests, with the configured patience.
    pub(crate) fn retries(&self) -> Retries {
        Retries::new(&self.config, self.config.patience)
    }

    /// Sends `request` until `read` accepts the response, fails for good, or the time is up.
    pub async fn ask<R: Request, T>(
        &self,
        route: Route<'_>,
        request: &R,
        read: impl Fn(R::Response) -> Result<T, ClientError>,
    ) -> Result<T, ClientError> {
        let mut retries = self.retries();
        loop {
            let error = match self.call(route, request).await.and_then(&read) {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            // A leader may be behind the broker that named it, and fresh metadata settles that.
            // Anyone else who knows no such topic is to be believed.
            let is_unknown = matches!(
                error.code(),
                Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION | ErrorCode::UNKNOWN_TOPIC_ID)
            );
            if is_unknown && !matches!(route, Route::Leader(_)) {
                return Err(error);
            }
            self.forget(route);
            retries.after(error).await?;
        }
    }

    /// One attempt, whose response may hold errors.
    pub async fn call<R: Request>(
        &self,
        route: Route<'_>,
        request: &R,
    ) -> Result<R::Response, ClientError> {
        self.call_within(route, request, self.config.request_timeout).await
    }

    /// Like [`call`](Self::call), for a request that a broker may hold for long.
    pub async fn call_within<R: Request>(
        &self,
        route: Route<'_>,
        request: &R,
        limit: Duration,
    ) -> Result<R::Response, ClientError> {
        let (address, connection) = self.connect(route).await?;
        self.exchange(address, connection, request, limit).await
    }

    /// One attempt at a connection for the caller to keep.
    pub async fn connect(&self, route: Route<'_>) -> Result<(Address, Connection), ClientError> {
        let address = match route {
            Route::Any => return self.connect_to_any().await,
            Route::Broker(id) => self.broker(id).await?,
            Route::Leader(partition) => self.broker(self.leader(partition).await?).await?,
            Route::Coordinator(group) => self.coordinator(group).await?.1,
        };
        self.connect_to(address).await
    }

    /// Has the next request on `route` look its broker up afresh.
    pub fn forget(&self, route: Route<'_>) {
        let mut known = self.known.lock();
        match route {
            Route::Any => {}
            Route::Broker(id) => drop(known.brokers.remove(&id)),
            Route::Leader(partition) => drop(known.leaders.remove(partition)),
            Route::Coordinator(group) => drop(known.coordinators.remove(group)),
        }
    }

    /// Fresh metadata of `topics`, or of all. Each topic has its own error code.
    pub async fn metadata(&self, topics: Option<&[Str]>) -> Result<MetadataResponse, ClientError> {
        let mut retries = self.retries();
        loop {
            match self.refresh(topics, false).await {
                Ok(response) => return Ok(response),
                Err(error) => retries.after(error).await?,
            }
        }
    }

    /// One attempt at [`metadata`](Self::metadata), which may have the broker create topics.
    pub(crate) async fn refresh(
        &self,
        topics: Option<&[Str]>,
        allow_auto_topic_creation: bool,
    ) -> Result<MetadataResponse, ClientError> {
        let wanted = |name: &Str| MetadataRequestTopic { topic_id: None, name: Some(name.clone()) };
        let topics = topics.map(|names| names.iter().map(wanted).collect());
        let request = MetadataRequest { topics, allow_auto_topic_creation, ..Default::default() };
        let response = self.call_any(&request).await?;
        response.error_code.check(None)?;
        self.known.lock().learn(&response);
        Ok(response)
    }

    /// The leader as last known, or else from one attempt to look it up.
    pub async fn leader(&self, partition: &TopicPartition) -> Result<NodeId, ClientError> {
        if let Some(&leader) = self.known.lock().leaders.get(partition) {
            return Ok(leader);
        }
        let response = self.refresh(Some(std::slice::from_ref(&partition.topic)), false).await?;
        leader_in(&only(Api::Metadata, response.topics)?, partition)
    }

    async fn broker(&self, id: NodeId) -> Result<Address, ClientError> {
        let known = || self.known.lock().brokers.get(&id).cloned();
        if known().is_none() {
            self.refresh(Some(&[]), false).await?;
        }
        known().ok_or(ClientError::UnknownBroker(id))
    }

    /// A group's coordinator as last known, or else from one attempt to look it up.
    pub(crate) async fn coordinator(&self, group: &str) -> Result<(NodeId, Address), ClientError> {
        if let Some(coordinator) = self.known.lock().coordinators.get(group) {
            return Ok(coordinator.clone());
        }
        // Each version carries one of the two keys, and one of the two answers.
        let request = FindCoordinatorRequest {
            key: group.into(),
            key_type: 0,
            coordinator_keys: vec![group.into()],
        };
        let mut response = self.call_any(&request).await?;
        let found = response.coordinators.pop().unwrap_or(Coordinator {
            key: request.key,
            node_id: NodeId::from_wire(response.node_id),
            host: response.host,
            port: response.port,
            error_code: response.error_code,
            error_message: response.error_message,
        });
        found.error_code.check(found.error_message.as_deref())?;
        let coordinator = (found.node_id.zip(address(&found.host, found.port)))
            .ok_or(ClientError::Incomplete(Api::FindCoordinator))?;
        self.known.lock().coordinators.insert(group.to_owned(), coordinator.clone());
        Ok(coordinator)
    }

    async fn call_any<R: Request>(&self, request: &R) -> Result<R::Response, ClientError> {
        let (address, connection) = self.connect_to_any().await?;
        self.exchange(address, connection, request, self.config.request_timeout).await
    }

    async fn connect_to_any(&self) -> Result<(Address, Connection), ClientError> {
        let mut candidates = Vec::new();
        {
            let known = self.known.lock();
            let others = known.listed.iter().filter(|_| !self.config.is_bootstrap_only);
            for address in known.contact.iter().chain(&self.config.bootstrap).chain(others) {
                if !candidates.contains(address) {
                    candidates.push(address.clone());
                }
            }
        }
        let mut failure = ClientError::NoAddress;
        for address in candidates {
            match self.connect_to(address).await {
                Ok((address, connection)) => {
                    self.known.lock().contact = Some(address.clone());
                    return Ok((address, connection));
                }
                // A refused login or certificate says more than that some other broker is down.
                Err(_) if !matches!(failure, ClientError::NoAddress) && !failure.is_retriable() => {
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    async fn connect_to(&self, address: Address) -> Result<(Address, Connection), ClientError> {
        let idle = self.known.lock().idle.get_mut(&address).and_then(Connection::take_open);
        let connection = match idle {
            Some(connection) => connection,
            None => {
                let ClientConfig { client_id, security, .. } = &*self.config;
                let opening = Connection::open(&address, client_id.clone(), security);
                self.within(self.config.connect_timeout, &address, opening).await?
            }
        };
        Ok((address, connection))
    }

    pub(crate) async fn exchange<R: Request>(
        &self,
        address: Address,
        mut connection: Connection,
        request: &R,
        limit: Duration,
    ) -> Result<R::Response, ClientError> {
        let response = self.within(limit, &address, connection.call(request)).await?;
        self.known.lock().idle.entry(address).or_default().push(connection);
        Ok(response)
    }

    /// Bounds a step on a connection that the caller keeps. If it fails, the address is looked up afresh.
    pub async fn within<T>(
        &self,
        limit: Duration,
        address: &Address,
        step: impl Future<Output = Result<T, ConnectionError>>,
    ) -> Result<T, ClientError> {
        let error = match timeout(limit, step).await {
            Ok(Ok(outcome)) => return Ok(outcome),
            Ok(Err(cause)) => ClientError::Connection { address: address.clone(), cause },
            Err(_) => ClientError::TimedOut { address: address.clone() },
        };
        self.known.lock().distrust(address);
        Err(error)
    }
}

impl Known {
    fn learn(&mut self, response: &MetadataResponse) {
        let brokers = response.brokers.iter();
        self.brokers = brokers
            .filter_map(|broker| Some((broker.node_id, address(&broker.host, broker.port)?)))
            .collect();
        self.listed = self.brokers.values().cloned().collect();
        for topic in &response.topics {
            let Some(name) = &topic.name else { continue };
            if topic.error_code != ErrorCode::NONE {
                self.leaders.retain(|partition, _| partition.topic != *name);
            }
            for partition in &topic.partitions {
                let key = TopicPartition::new(name.clone(), partition.partition_index);
                match partition.leader_id {
                    Some(leader) => self.leaders.insert(key, leader),
                    None => self.leaders.remove(&key),
                };
            }
        }
    }

    /// Drops all that leads to an address that has failed. Its broker may be back at another.
    fn distrust(&mut self, address: &Address) {
        self.idle.remove(address);
        self.contact.take_if(|contact| contact == address);
        self.coordinators.retain(|_, (_, coordinator)| coordinator != address);
        self.brokers.retain(|_, broker| broker != address);
        self.leaders.retain(|_, leader| self.brokers.contains_key(leader));
    }
}

/// The leader of `partition`, by the metadata of its topic.
pub(crate) fn leader_in(
    topic: &MetadataTopic,
    partition: &TopicPartition,
) -> Result<NodeId, ClientError> {
    if topic.error_code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION {
        return Err(ClientError::UnknownTopic(partition.topic.to_string()));
    }
    topic.error_code.check(None)?;
    let found = topic.partitions.iter().find(|found| found.partition_index == partition.index);
    let found = found.ok_or_else(|| ClientError::UnknownPartition(partition.clone()))?;
    found.leader_id.ok_or_else(|| ClientError::NoLeader(partition.clone()))
}

fn address(host: &str, port: i32) -> Option<Address> {
    Some(Address { host: host.to_owned(), port: port.try_into().ok()? })
}
