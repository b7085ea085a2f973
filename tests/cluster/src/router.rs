//! Takes raw requests to the leader or coordinator that they are for, as a client would.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use klamm_wire::messages::*;
use klamm_wire::{ErrorCode, LeaderEpoch, Request, Str, TopicId};

use crate::{Connection, Group, Protocol, Topic, wait};

/// How long a broker gets to answer before it is looked for anew. Some requests are held for a second.
const PATIENCE: Duration = Duration::from_millis(2500);

/// The key types of FindCoordinator.
const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    /// Of a topic's partition.
    Leader(Str, i32),
    GroupCoordinator(Str),
    TransactionCoordinator(Str),
}

/// A request about one thing.
pub trait Routed: Request {
    fn destination(&self) -> Destination;
    fn code(response: &Self::Response) -> ErrorCode;
}

pub struct Router {
    brokers: Vec<SocketAddr>,
    protocol: Protocol,
    routes: HashMap<Destination, SocketAddr>,
    /// The highest seen of each partition.
    epochs: HashMap<(Option<TopicId>, i32), Option<LeaderEpoch>>,
    connections: HashMap<SocketAddr, Connection>,
}

impl Router {
    /// `bootstrap` has every broker. `protocol` decides the versions of the requests.
    pub fn new(bootstrap: &str, protocol: Protocol) -> Self {
        let brokers = bootstrap.split(',').map(|one| one.parse().expect("an address")).collect();
        let (routes, epochs, connections) = Default::default();
        Self { brokers, protocol, routes, epochs, connections }
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// Tries until the answer is one that a client would not retry.
    #[track_caller]
    pub fn call<R: Routed>(&mut self, request: &R) -> R::Response {
        let what = format!("{:?} at the {:?}", R::API, request.destination());
        wait::for_ok(&what, || self.try_call(request))
    }

    /// One try. It fails where a client would retry.
    pub fn try_call<R: Routed>(&mut self, request: &R) -> io::Result<R::Response> {
        let destination = request.destination();
        let broker = match self.routes.remove(&destination) {
            Some(broker) => broker,
            None => self.find(&destination)?,
        };
        let response = self.exchange(broker, request)?;
        match R::code(&response) {
            code if code.is_retriable() => Err(io::Error::other(format!("{code} from {broker}"))),
            _ => {
                self.routes.insert(destination, broker);
                Ok(response)
            }
        }
    }

    /// Asks another broker each time, since some may be down or out of date.
    pub fn find(&mut self, destination: &Destination) -> io::Result<SocketAddr> {
        self.brokers.rotate_left(1);
        let found = match destination {
            Destination::Leader(topic, partition) => self.find_leader(topic, *partition)?,
            Destination::GroupCoordinator(id) => self.find_coordinator(id, GROUP)?,
            Destination::TransactionCoordinator(id) => self.find_coordinator(id, TRANSACTION)?,
        };
        let (host, port) = found.ok_or_else(|| io::Error::other("there is none"))?;
        format!("{host}:{port}").parse().map_err(io::Error::other)
    }

    fn find_leader(&mut self, topic: &Str, index: i32) -> io::Result<Option<(Str, i32)>> {
        let topics = Some(vec![MetadataRequestTopic { topic_id: None, name: Some(topic.clone()) }]);
        let request =
            MetadataRequest { topics, allow_auto_topic_creation: false, ..Default::default() };
        let MetadataResponse { brokers, topics, .. } = self.exchange(self.brokers[0], &request)?;
        let partition = topics[0].partitions.iter().find(|it| it.partition_index == index);
        // As in Kafka's clients (KIP-320): a deposed leader would refuse sound writes as out of order.
        let newest = self.epochs.entry((topics[0].topic_id, index)).or_default();
        let Some(partition) = partition.filter(|it| it.leader_epoch >= *newest) else {
            return Ok(None);
        };
        *newest = partition.leader_epoch;
        let broker = brokers.into_iter().find(|broker| Some(broker.node_id) == partition.leader_id);
        Ok(broker.map(|broker| (broker.host, broker.port)))
    }

    fn find_coordinator(&mut self, key: &Str, key_type: i8) -> io::Result<Option<(Str, i32)>> {
        let coordinator_keys = vec![key.clone()];
        let request = FindCoordinatorRequest { key_type, coordinator_keys, ..Default::default() };
        let found = self.exchange(self.brokers[0], &request)?.coordinators.remove(0);
        Ok(found.node_id.map(|_| (found.host, found.port)))
    }

    fn exchange<R: Request>(&mut self, broker: SocketAddr, request: &R) -> io::Result<R::Response> {
        let connection = match self.connections.entry(broker) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => place.insert(Connection::try_open(broker, PATIENCE)?),
        };
        let response = connection.try_call_version(request, self.protocol.version(R::API));
        response.inspect_err(|_| _ = self.connections.remove(&broker))
    }
}

/// Questions about transactions' effects.
impl Router {
    #[track_caller]
    pub fn high_watermark(&mut self, partition: (&Topic, i32)) -> i64 {
        self.latest(partition, 0)
    }

    #[track_caller]
    pub fn last_stable_offset(&mut self, partition: (&Topic, i32)) -> i64 {
        self.latest(partition, 1)
    }

    #[track_caller]
    fn latest(&mut self, (topic, partition): (&Topic, i32), isolation_level: i8) -> i64 {
        let mut request =
            ListOffsetsRequest { isolation_level, ..topic.list_offset(offset_spec::LATEST) };
        request.topics[0].partitions[0].partition_index = partition;
        self.call(&request).topics[0].partitions[0].offset.expect("an offset").0
    }

    /// The producers that have one open there.
    #[track_caller]
    pub fn open_transactions(&mut self, (topic, partition): (&Topic, i32)) -> Vec<ActiveProducer> {
        let mut described = self.call(&topic.describe_producers(partition)).topics.remove(0);
        let mut producers = described.partitions.remove(0).active_producers;
        producers.retain(|producer| producer.current_txn_start_offset.is_some());
        producers
    }

    /// The group's, in the topic's first partition. It waits while a transaction has one pending.
    #[track_caller]
    pub fn stable_offset(&mut self, group: &Group, topic: &Topic) -> Option<i64> {
        let fetched = self.call(&group.fetch_stable(topic)).groups.remove(0);
        Some(fetched.topics[0].partitions[0].committed_offset.0).filter(|&offset| offset >= 0)
    }
}

macro_rules! routed {
    ($($name:ident: |$request:ident| $destination:expr, |$response:ident| $code:expr;)*) => {$(
        impl Routed for $name {
            fn destination(&self) -> Destination {
                use Destination::*;
                let $request = self;
                $destination
            }

            fn code($response: &Self::Response) -> ErrorCode {
                $code
            }
        }
    )*};
}

routed! {
    InitProducerIdRequest:
        |it| TransactionCoordinator(it.transactional_id.clone().unwrap_or_default()),
        |it| it.error_code;
    AddPartitionsToTxnRequest:
        |it| TransactionCoordinator(it.v3_and_below_transactional_id.clone()),
        |it| {
            let batched = it.results_by_transaction.iter().flat_map(|it| &it.topic_results);
            let first = it.results_by_topic_v3_and_below.iter().chain(batched).next();
            first.map_or(it.error_code, |topic| topic.results_by_partition[0].partition_error_code)
        };
    AddOffsetsToTxnRequest:
        |it| TransactionCoordinator(it.transactional_id.clone()),
        |it| it.error_code;
    EndTxnRequest:
        |it| TransactionCoordinator(it.transactional_id.clone()),
        |it| it.error_code;
    DescribeTransactionsRequest:
        |it| TransactionCoordinator(it.transactional_ids[0].clone()),
        |it| it.transaction_states[0].error_code;
    TxnOffsetCommitRequest:
        |it| GroupCoordinator(it.group_id.clone()),
        |it| it.topics[0].partitions[0].error_code;
    OffsetFetchRequest:
        |it| GroupCoordinator(it.group_id.clone()),
        |it| {
            let group = &it.groups[0];
            let first = group.topics.iter().flat_map(|topic| &topic.partitions).next();
            first.map_or(group.error_code, |partition| partition.error_code)
        };
    ProduceRequest:
        |it| Leader(it.topic_data[0].name.clone(), it.topic_data[0].partition_data[0].index),
        |it| it.responses[0].partition_responses[0].error_code;
    ListOffsetsRequest:
        |it| Leader(it.topics[0].name.clone(), it.topics[0].partitions[0].partition_index),
        |it| it.topics[0].partitions[0].error_code;
    DescribeProducersRequest:
        |it| Leader(it.topics[0].name.clone(), it.topics[0].partition_indexes[0]),
        |it| it.topics[0].partitions[0].error_code;
}
