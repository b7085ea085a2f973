//! Batches that are made, and compressed, before the clock starts.

use std::time::SystemTime;

use bytes::Bytes;
use klamm_wire::Timestamp;
use klamm_wire::batch::{Batch, BatchBuilder, Compression, Header, ProducerStamp};
use rand::rngs::StdRng;
use rand::{Rng, RngCore, SeedableRng, random_range};

/// A prime, so that no round of partitions or producers falls in step with it.
const VARIANTS: usize = 31;
/// So a compacted topic stops growing.
const KEYS: u64 = 10_000;

#[derive(Clone, Copy)]
pub(crate) struct BatchShape {
    pub(crate) records: usize,
    pub(crate) content: Content,
    pub(crate) compression: Compression,
}

#[derive(Clone, Copy)]
pub(crate) enum Content {
    /// So many random bytes, with no key.
    Random(usize),
    /// About 200 bytes of JSON, under a key of 16 bytes.
    KeyedJson,
}

/// Each batch is one of a few, chosen by its producer and sequence. So a reader knows from the
/// header what the rest must be.
pub(super) struct Batches {
    variants: Vec<(Header, Bytes)>,
    pub(super) records: usize,
    /// Of all the values in a batch, on average.
    pub(super) value_bytes: usize,
}

impl Batches {
    pub(super) fn new(BatchShape { records, content, compression }: BatchShape) -> Self {
        let mut value_bytes = 0;
        let variant = |_| {
            let mut builder = BatchBuilder::default().compression(compression);
            for (key, value) in (0..records).map(|_| content.record()) {
                value_bytes += value.len();
                builder = builder.record(Timestamp(0), key.as_deref(), Some(&value), &[]);
            }
            let batch = builder.build();
            (Header::parse(&batch).expect("it was just built"), batch.slice(Header::SIZE..))
        };
        let variants = (0..VARIANTS).map(variant).collect();
        Self { variants, records, value_bytes: value_bytes / VARIANTS }
    }

    pub(super) fn size(&self) -> usize {
        self.variants[0].0.size
    }

    pub(super) fn make(&self, partition: i32, stamp: ProducerStamp) -> Bytes {
        let (header, body) = self.variant(partition, stamp);
        let now = Timestamp::from(SystemTime::now());
        let mut header = Header {
            producer: Some(stamp),
            base_timestamp: now.0,
            max_timestamp: Some(now),
            ..*header
        };
        header.seal(body);
        [&header.to_bytes()[..], body].concat().into()
    }

    pub(super) fn has_made(&self, partition: i32, stamp: ProducerStamp, batch: &Batch) -> bool {
        let (header, body) = self.variant(partition, stamp);
        (batch.header.attributes, batch.header.record_count, batch.body())
            == (header.attributes, header.record_count, &body[..])
    }

    fn variant(&self, partition: i32, stamp: ProducerStamp) -> &(Header, Bytes) {
        let number = stamp.base_sequence as usize / self.records;
        &self.variants[(stamp.id.0 as usize + partition as usize + number) % VARIANTS]
    }
}

impl Content {
    fn record(self) -> (Option<Vec<u8>>, Vec<u8>) {
        match self {
            Self::Random(bytes) => {
                let mut value = vec![0; bytes];
                rand::rng().fill_bytes(&mut value);
                (None, value)
            }
            Self::KeyedJson => {
                let customer = StdRng::seed_from_u64(random_range(0..KEYS)).random::<u64>();
                let customer = format!("{customer:016x}");
                let order = serde_json::json!({
                    "customer": customer,
                    "order": random_range(0..1_000_000_000),
                    "status": (["placed", "paid", "packed", "shipped"][random_range(0..4)]),
                    "items": [{"sku": format!("sku-{:05}", random_range(0..50_000)), "quantity": random_range(1..10)}],
                    "total": {"cents": random_range(100..100_000), "currency": "EUR"},
                    "shipping": {"method": "standard", "country": "DE"},
                });
                (Some(customer.into()), order.to_string().into())
            }
        }
    }
}
