//! The APIs of mirror topics.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use klamm_metadata::Topic;
use klamm_replication::{Appended, Replica, Sealed};
use klamm_wire::batch::Batch;
use klamm_wire::messages::*;
use klamm_wire::{ApiError, ErrorCode, Offset, Str};
use tokio::task::coop;
use tokio::time::timeout;

use super::admin::timed_out;
use super::{Caller, millis};
use crate::replicas::{Hosted, TopicRef, View};

/// After this, a broker that lacks the caller's metadata answers from its own.
const CATCHING_UP: Duration = Duration::from_secs(2);

/// What a partition's answer waits for.
enum Pending {
    Nothing,
    Copies { hosted: Arc<Hosted>, appended: Appended, log_start: Offset },
    Seal(Arc<Hosted>, Box<Sealed>),
}

impl Caller {
    pub(super) fn describe_mirrors(
        &self,
        request: DescribeMirrorsRequest,
    ) -> DescribeMirrorsResponse {
        let image = &self.view().image;
        let describe = |topic: &Topic| {
            let mirror = topic.mirror.as_ref()?;
            let indexes = topic.partitions().filter(|_| request.include_partitions);
            let lineages = indexes.map(|(id, _)| Lineage::clone(&mirror.lineage(id.index)));
            Some(DescribedMirror {
                error_code: ErrorCode::NONE,
                name: (*topic.name).into(),
                topic_id: topic.id,
                link: mirror.link.clone(),
                partitions: lineages.collect(),
            })
        };
        let topics = match &request.topics {
            Some(names) => {
                let distinct = BTreeSet::from_iter(names).into_iter();
                distinct.filter_map(|name| describe(image.topic_named(name)?)).collect()
            }
            None => image.topics().filter_map(describe).collect(),
        };
        DescribeMirrorsResponse { throttle_time_ms: 0, topics }
    }

    pub(super) async fn alter_mirrors(&self, request: AlterMirrorsRequest) -> AlterMirrorsResponse {
        // Below that level, the controller may be of a release that cannot read the request.
        if let Err(error) = self.view().image.admits_mirrors() {
            return request.refused(&error);
        }
        let decided = self.forward(request.clone(), request.timeout_ms).await;
        let version = self.view().image.version().cast_signed();
        AlterMirrorsResponse { version, ..decided.unwrap_or_else(|| request.refused(&timed_out())) }
    }

    pub(super) fn inspect_copies(&self, request: InspectCopiesRequest) -> InspectCopiesResponse {
        let (view, mut seen) = (self.view(), BTreeSet::new());
        let topics =
            request.topics.into_iter().map(|TopicIndexes { name, mut partition_indexes }| {
                // An answer is a thousand times as long as its question.
                partition_indexes.retain(|&index| seen.insert((name.clone(), index)));
                let inspect = |index| {
                    let replica = view.replica(&TopicRef::Name(name.clone()), index);
                    let inspected = replica.and_then(|(it, _)| it.inspect(Replica::inspect_copy));
                    inspected.unwrap_or_else(|error_code| InspectedCopy {
                        index,
                        error_code,
                        ..Default::default()
                    })
                };
                InspectedTopic {
                    partitions: partition_indexes.into_iter().map(inspect).collect(),
                    name,
                }
            });
        InspectCopiesResponse { throttle_time_ms: 0, topics: topics.collect() }
    }

    /// Appends to every partition first, and then waits for the followers.
    pub(super) async fn append_copies(&self, request: AppendCopiesRequest) -> AppendCopiesResponse {
        let view = self.view_since(request.min_version).await;
        let (deadline, mut begun) = (Instant::now() + millis(request.timeout_ms), Vec::new());
        for CopiesTopic { name, partitions } in request.topics {
            let mut pending = Vec::new();
            for copies in partitions {
                coop::consume_budget().await;
                pending.push((copies.index, begin(&view, &name, &copies)));
            }
            begun.push((name, pending));
        }

        let mut response = AppendCopiesResponse::default();
        for (name, pending) in begun {
            let mut partitions = Vec::new();
            for (index, pending) in pending {
                let outcome = async { finish(pending?, deadline).await }.await;
                let promotion = outcome.clone().unwrap_or_default();
                let (error_code, error_message) = ApiError::to_wire(outcome.map(drop));
                partitions.push(AppendedCopies { index, error_code, error_message, promotion });
            }
            response.topics.push(AppendedTopic { name, partitions });
        }
        response
    }

    async fn view_since(&self, version: i64) -> Arc<View> {
        let mut views = self.views();
        let current = views.wait_for(|view| view.image.version().cast_signed() >= version);
        timeout(CATCHING_UP, current).await.ok();
        self.view()
    }
}

fn begin(view: &View, name: &Str, copies: &Copies) -> Result<Pending, ApiError> {
    // The caller's rights go by the name, and the id says that it is still the same topic.
    let topic = TopicRef::Name(name.clone());
    if view.topic(&topic)?.id != copies.topic_id {
        return Err(ErrorCode::UNKNOWN_TOPIC_ID.into());
    }
    let (hosted, time) = (view.replica(&topic, copies.index)?.0.clone(), SystemTime::now().into());
    match copies.action {
        CopyAction::Report => {
            hosted.update(|replica, _| replica.handle_sighting(&copies.sighting))?;
            Ok(Pending::Nothing)
        }
        CopyAction::Append => {
            let batches = copies.records.clone().into_bytes();
            let appended = hosted.update(|replica, now| {
                replica.handle_sighting(&copies.sighting)?;
                replica.handle_copies(copies, &batches, now, time)
            })?;
            hosted.count(|traffic| {
                Batch::all(&batches).flatten().for_each(|it| traffic.accepted(Some(&it.header)))
            });
            Ok(Pending::Copies { hosted, appended, log_start: copies.log_start })
        }
        CopyAction::Seal => {
            let sealed = hosted.update(|replica, now| replica.handle_seal(now, time))?;
            Ok(Pending::Seal(hosted, sealed.into()))
        }
    }
}

async fn finish(pending: Pending, deadline: Instant) -> Result<Promotion, ApiError> {
    match pending {
        Pending::Nothing => Ok(Promotion::default()),
        Pending::Copies { hosted, appended, log_start } => {
            hosted.acknowledgement(appended, deadline).await?;
            hosted.update(|replica, _| replica.follow_start(log_start));
            Ok(Promotion::default())
        }
        Pending::Seal(hosted, sealed) => {
            let Sealed { appended, promotion, aborted } = *sealed;
            hosted.acknowledgement(appended, deadline).await?;
            let found = hosted.directory.read(move || aborted.run()).await;
            let found = found.map_err(|it| ApiError::new(ErrorCode::KAFKA_STORAGE_ERROR, it))?;
            let aborted = found.into_iter().take(Promotion::MAX_LISTED).map(|it| {
                AbortedTransaction { producer_id: it.producer_id, first_offset: it.first_offset }
            });
            Ok(Promotion { aborted: aborted.collect(), ..promotion })
        }
    }
}
