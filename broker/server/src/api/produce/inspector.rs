//! Checks a produced batch, and gives it the topic's codec.
//!
//! Most batches take so little that it is done on the spot. The others must hold up no connection but
//! their own, and so few run at once that their memory is bounded.

use std::num::NonZero;
use std::sync::{LazyLock, mpsc};
use std::thread::{self, available_parallelism};

use bytes::Bytes;
use klamm_config::TopicConfig;
use klamm_wire::Timestamp;
use klamm_wire::batch::{self, BatchError, Compression, Header, Rewritten, Rules, Validated};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::block_in_place;

use super::Terms;

const FIRST_VERSION_WITH_ZSTD: i16 = 7;
/// A batch that decompresses to more takes long enough to hold up a thread's other connections.
const MAX_INLINE_DECOMPRESSED_BYTES: usize = 2 << 20;
/// The same for compressing, which is far slower.
const MAX_INLINE_RECOMPRESSED_BYTES: usize = 16 << 10;

pub(in crate::api) struct Inspector {
    max_decompressed_bytes: usize,
    /// For batches that decompress to much. It has one thread, since the allocator keeps for each
    /// thread what that has freed.
    large: LazyLock<mpsc::Sender<Job>>,
    /// For compressing the others.
    cores: Semaphore,
}

type Job = Box<dyn FnOnce() + Send>;

/// A batch as it was sent, and as it is to be stored if that differs.
type Inspected<'a> = (Validated<'a>, Option<Rewritten>);

impl Inspector {
    pub(in crate::api) fn new(max_decompressed_bytes: usize) -> Self {
        let cores = Semaphore::new(available_parallelism().map_or(1, NonZero::get));
        Self { max_decompressed_bytes, large: LazyLock::new(start_thread), cores }
    }

    pub(super) async fn inspect<'a>(
        &self,
        records: &'a Bytes,
        config: &TopicConfig,
        terms: &Terms,
    ) -> Result<Inspected<'a>, BatchError> {
        let rules = Rules {
            max_bytes: config.max_message_bytes,
            max_decompressed_bytes: self.max_decompressed_bytes.min(MAX_INLINE_DECOMPRESSED_BYTES),
            timestamp_type: config.timestamp_type,
            max_before: config.timestamp_max_before,
            max_after: config.timestamp_max_after,
            allow_zstd: terms.version >= FIRST_VERSION_WITH_ZSTD,
            require_keys: config.compaction.is_some(),
        };
        let batch = match batch::validate(records, &rules, terms.time) {
            Err(BatchError::DecompressedTooLarge(limit)) if limit < self.max_decompressed_bytes => {
                let rules = Rules { max_decompressed_bytes: self.max_decompressed_bytes, ..rules };
                return Box::pin(self.inspect_large(
                    records,
                    rules,
                    config.compression,
                    terms.time,
                ))
                .await;
            }
            outcome => outcome?,
        };
        let sent = batch.header.compression()?;
        let Some(codec) = config.compression.filter(|&wanted| wanted != sent) else {
            return Ok((batch, None));
        };
        let recompress = || Ok((batch, Some(batch.recompress(codec, rules.max_bytes)?)));
        if sent == Compression::None && batch.body.len() <= MAX_INLINE_RECOMPRESSED_BYTES {
            return recompress();
        }
        let _core = self.cores.acquire().await;
        block_in_place(recompress)
    }

    async fn inspect_large<'a>(
        &self,
        records: &'a Bytes,
        rules: Rules,
        codec: Option<Compression>,
        time: Timestamp,
    ) -> Result<Inspected<'a>, BatchError> {
        let (shared, (answer, answered)) = (records.clone(), oneshot::channel());
        let inspect = move || {
            let batch = batch::validate(&shared, &rules, time)?;
            let sent = batch.header.compression()?;
            let rewritten =
                codec.filter(|&it| it != sent).map(|it| batch.recompress(it, rules.max_bytes));
            Ok::<_, BatchError>((batch.header, rewritten.transpose()?))
        };
        self.large
            .send(Box::new(move || drop(answer.send(inspect()))))
            .expect("its thread outlives it");
        let (header, rewritten) = answered.await.expect("each job is done")?;
        Ok((Validated { header, body: &records[Header::SIZE..header.size] }, rewritten))
    }
}

fn start_thread() -> mpsc::Sender<Job> {
    // A connection has one job at most, which bounds this queue.
    let (sender, jobs) = mpsc::channel::<Job>();
    thread::spawn(|| jobs.into_iter().for_each(|job| job()));
    sender
}
