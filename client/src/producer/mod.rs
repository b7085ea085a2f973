//! Writes records in batches, in order and once, through changes of leader.
//!
//! A [`Producer`] picks each record's partition and hands it to a background task. That task keeps
//! one request in flight for each broker and one batch for each partition, so no retry can overtake.

mod lane;
mod partitioner;
mod sender;

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use klamm_wire::batch::{Compression, Header};
use klamm_wire::{Offset, Str, Timestamp};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::Instant;

use self::lane::Queued;
use self::partitioner::Partitioner;
use self::sender::{Command, Sender};
use crate::{ClientError, Cluster, TopicPartition};

/// The most that a record takes in a batch besides its bytes, and that each of its headers does.
const RECORD_OVERHEAD: usize = 21;
const HEADER_OVERHEAD: usize = 10;

/// Who must have a record before it counts as delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acks {
    None = 0,
    Leader = 1,
    All = -1,
}

#[derive(Clone, Debug)]
pub struct ProducerConfig {
    pub acks: Acks,
    /// Keeps a retry from storing a record twice. It needs [`Acks::All`].
    pub is_idempotent: bool,
    pub compression: Compression,
    /// A partition's records are sent once they have this size before compression, or once the
    /// oldest has waited for `linger`.
    pub batch_bytes: usize,
    pub linger: Duration,
    /// For all records that are not yet delivered.
    pub buffer_bytes: u32,
    pub max_request_bytes: usize,
    /// How often a batch may be sent again. Attempts that reach no broker do not count.
    pub retries: u32,
    pub delivery_timeout: Duration,
}

impl Default for ProducerConfig {
    /// As in Kafka's producer.
    fn default() -> Self {
        Self {
            acks: Acks::All,
            is_idempotent: true,
            compression: Compression::None,
            batch_bytes: 16 << 10,
            linger: Duration::from_millis(5),
            buffer_bytes: 32 << 20,
            max_request_bytes: 1 << 20,
            retries: u32::MAX,
            delivery_timeout: Duration::from_secs(120),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NewRecord {
    /// `None` stands for the time when it is sent.
    pub timestamp: Option<Timestamp>,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Vec<(Bytes, Option<Bytes>)>,
}

impl NewRecord {
    /// At most what it takes in a batch.
    fn size(&self) -> usize {
        let size = |field: &Option<Bytes>| field.as_ref().map_or(0, Bytes::len);
        let headers = self.headers.iter().map(|(name, value)| name.len() + size(value));
        let headers = headers.sum::<usize>() + self.headers.len() * HEADER_OVERHEAD;
        RECORD_OVERHEAD + size(&self.key) + size(&self.value) + headers
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ProduceError {
    #[error("the record takes {size} bytes, and max.request.size and buffer.memory allow {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error("{0}")]
    Refused(Arc<ClientError>),
    /// The record may have been stored all the same.
    #[error("gave up{}", .0.as_ref().map_or(String::new(), |cause| format!(" after: {cause}")))]
    GaveUp(Option<Arc<ClientError>>),
}

/// Resolves to a record's offset, which with [`Acks::None`] is unknown. It need not be awaited.
pub struct Delivery(oneshot::Receiver<Result<Option<Offset>, ProduceError>>);

impl Future for Delivery {
    type Output = Result<Option<Offset>, ProduceError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        let outcome = ready!(Pin::new(&mut self.0).poll(context));
        Poll::Ready(outcome.unwrap_or(Err(ProduceError::GaveUp(None))))
    }
}

/// Dropping it gives up the records that are not yet delivered.
pub struct Producer {
    cluster: Cluster,
    config: ProducerConfig,
    partitioners: HashMap<Str, Partitioner>,
    /// A permit for each byte of the buffer. It is what bounds `commands`.
    room: Arc<Semaphore>,
    commands: mpsc::UnboundedSender<Command>,
}

impl Producer {
    /// Connects on first use.
    pub fn new(cluster: Cluster, config: ProducerConfig) -> Self {
        let (commands, inbox) = mpsc::unbounded_channel();
        tokio::spawn(Sender::new(cluster.clone(), config.clone()).run(inbox));
        let room = Arc::new(Semaphore::new(config.buffer_bytes as usize));
        Self { cluster, config, partitioners: HashMap::new(), room, commands }
    }

    /// Queues `record` for the partition that Kafka's producer would pick. Fails if the topic is
    /// neither found nor created within the cluster's patience.
    pub async fn send(&mut self, topic: &Str, record: NewRecord) -> Result<Delivery, ClientError> {
        let partitioner = self.partitioners.entry(topic.clone()).or_default();
        partitioner.refresh(&self.cluster, topic).await?;
        let index = partitioner.pick(record.key.as_deref(), record.size(), self.config.batch_bytes);
        Ok(self.send_to(TopicPartition::new(topic.clone(), index), record).await)
    }

    /// Queues `record`, once the buffer has room. If the future is dropped, nothing is queued.
    async fn send_to(&self, partition: TopicPartition, record: NewRecord) -> Delivery {
        let (reply, outcome) = oneshot::channel();
        let size = Header::SIZE + record.size();
        let limit = self.config.max_request_bytes.min(self.config.buffer_bytes as usize);
        if size > limit {
            let _ = reply.send(Err(ProduceError::TooLarge { size, limit }));
            return Delivery(outcome);
        }
        if self.room.available_permits() < size {
            self.hurry();
        }
        let room = self.room.clone().acquire_many_owned(size as u32).await;
        let queued = Queued {
            timestamp: record.timestamp.unwrap_or_else(|| SystemTime::now().into()),
            record,
            since: Instant::now(),
            reply,
            _room: room.expect("the semaphore is never closed"),
        };
        // Without the task, the delivery resolves to a failure.
        let _ = self.commands.send(Command::Send(partition, queued));
        Delivery(outcome)
    }

    /// Has all that is queued sent without lingering.
    pub fn hurry(&self) {
        let _ = self.commands.send(Command::Hurry(Instant::now()));
    }
}
