//! The producer and the consumer: librdkafka, which neither system's authors wrote.

use std::ops::Range;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use crate::cluster::Cluster;
use crate::records::Records;

const POLL_INTERVAL: Duration = Duration::from_millis(1);
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn config(cluster: &Cluster) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", cluster.entrance().bootstrap_servers());
    config.set("socket.nagle.disable", "true");
    // Kafka would ask for the client's own metrics, and be charged for taking them.
    config.set("enable.metrics.push", "false");
    config
}

/// For partitions that are assigned by hand.
pub(crate) fn consumer_config(cluster: &Cluster) -> ClientConfig {
    let mut config = config(cluster);
    // The library wants a group all the same.
    config.set("group.id", "bench").set("enable.auto.commit", "false");
    config.set("auto.offset.reset", "error");
    // By default it rests for a second whenever its queue is full.
    config.set("fetch.queue.backoff.ms", "1");
    config
}

/// An idempotent producer with `acks=all`, unless the workload's settings say otherwise.
pub(crate) struct Writer<'a> {
    producer: BaseProducer<FirstFailure>,
    records: &'a Records,
}

#[derive(Default)]
struct FirstFailure(OnceLock<KafkaError>);

impl ClientContext for FirstFailure {}

impl ProducerContext for FirstFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        if let Err((error, _)) = result {
            self.0.get_or_init(|| error.clone());
        }
    }
}

impl<'a> Writer<'a> {
    pub(crate) fn new(
        cluster: &Cluster,
        records: &'a Records,
        settings: &[(&str, &str)],
    ) -> Result<Self> {
        let mut config = config(cluster);
        config.set("acks", "all").set("enable.idempotence", "true");
        config.set("message.timeout.ms", PATIENCE.as_millis().to_string());
        for &(key, value) in settings {
            config.set(key, value);
        }
        Ok(Self { producer: config.create_with_context(FirstFailure::default())?, records })
    }

    /// Queues a record, waiting for room if need be.
    pub(crate) fn send(&self, number: usize) -> Result<()> {
        let mut record = BaseRecord::<(), _>::to(&self.records.topic)
            .partition(self.records.partition(number))
            .payload(self.records.value(number));
        while let Err((error, returned)) = self.producer.send(record) {
            ensure!(error.rdkafka_error_code() == Some(RDKafkaErrorCode::QueueFull), error);
            self.producer.poll(POLL_INTERVAL);
            record = returned;
        }
        Ok(())
    }

    /// Waits until all that was sent is acknowledged. The library's own flush can be 100 ms late.
    pub(crate) fn flush(&self) -> Result<()> {
        while self.producer.in_flight_count() > 0 {
            self.producer.poll(POLL_INTERVAL);
        }
        match self.producer.context().0.get() {
            Some(error) => bail!("a write failed: {error}"),
            None => Ok(()),
        }
    }

    pub(crate) fn write(&self, mut numbers: Range<usize>) -> Result<()> {
        numbers.try_for_each(|number| self.send(number))?;
        self.flush()
    }

    /// For one with a `transactional.id`. It writes all the records.
    pub(crate) fn write_in_transaction(&self) -> Result<()> {
        self.producer.init_transactions(PATIENCE)?;
        self.producer.begin_transaction()?;
        self.write(0..self.records.count)?;
        Ok(self.producer.commit_transaction(PATIENCE)?)
    }
}

/// A consumer that fails on any record that is not the one written at its place, or comes twice.
pub(crate) struct Reader<'a> {
    consumer: BaseConsumer,
    records: &'a Records,
    seen: Vec<bool>,
}

impl<'a> Reader<'a> {
    /// Connects to the leaders, and checks that they hold `written` records and no more.
    pub(crate) fn new(cluster: &Cluster, records: &'a Records, written: usize) -> Result<Self> {
        let consumer: BaseConsumer = consumer_config(cluster).create()?;
        let mut held = 0;
        for &partition in &records.partitions {
            let (start, end) = consumer.fetch_watermarks(&records.topic, partition, PATIENCE)?;
            held += usize::try_from(end - start)?;
        }
        ensure!(held == written, "{written} records were written, but the topic holds {held}");
        Ok(Self { consumer, records, seen: vec![false; records.count] })
    }

    /// Fails unless the topic holds as many records as there are.
    pub(crate) fn check_count(cluster: &Cluster, records: &'a Records) -> Result<()> {
        Self::new(cluster, records, records.count).map(drop)
    }

    /// Reads every record as the one member of a new group, commits, and leaves.
    pub(crate) fn read_as_group(
        cluster: &Cluster,
        records: &'a Records,
        protocol: &str,
    ) -> Result<()> {
        let mut config = consumer_config(cluster);
        config.set("group.id", &records.topic).set("group.protocol", protocol);
        let consumer = config.set("auto.offset.reset", "earliest").create()?;
        let mut reader = Self { consumer, records, seen: vec![false; records.count] };
        reader.consumer.subscribe(&[&records.topic])?;
        reader.read(records.count)?;
        Ok(reader.consumer.commit_consumer_state(CommitMode::Sync)?)
    }

    /// Starts to fetch, from the first record.
    pub(crate) fn start(&self) -> Result<()> {
        let mut assignment = TopicPartitionList::new();
        for &partition in &self.records.partitions {
            assignment.add_partition_offset(&self.records.topic, partition, Offset::Offset(0))?;
        }
        Ok(self.consumer.assign(&assignment)?)
    }

    /// Waits for a record, and returns its number and when it came.
    pub(crate) fn receive(&mut self) -> Result<(usize, Instant)> {
        // A poll also ends, with nothing, when it has seen to a rebalance.
        let poll = || self.consumer.poll(PATIENCE);
        let message = poll().or_else(poll).context("a record never came")??;
        let (partition, offset) = (message.partition(), message.offset());
        match self.records.number_at(partition, offset) {
            Some(number)
                if !self.seen[number] && message.payload() == Some(self.records.value(number)) =>
            {
                self.seen[number] = true;
                Ok((number, Instant::now()))
            }
            _ => bail!("partition {partition} gave a wrong or repeated record at offset {offset}"),
        }
    }

    pub(crate) fn read(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.receive().map(drop))
    }

    /// Starts, reads every record, and stops fetching.
    pub(crate) fn read_all(&mut self) -> Result<()> {
        self.start()?;
        self.read(self.records.count)?;
        Ok(self.consumer.unassign()?)
    }
}
