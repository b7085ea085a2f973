//! The requests that the controller decides. Any broker takes them, and passes them on.

use std::time::Duration;

use klamm_metadata::control::Call;
use klamm_wire::messages::*;
use klamm_wire::{ErrorCode, Str};

use super::{Caller, millis};

/// For a request that sets none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const TIMED_OUT: ErrorCode = ErrorCode::REQUEST_TIMED_OUT;

fn no_answer() -> Option<Str> {
    Some("No controller answered in time. The change may still take effect.".into())
}

impl Caller {
    /// `None` after a timeout. Otherwise, this broker's next reply reflects the change.
    async fn forward<C: Call<Reply: Send> + Send>(
        &self,
        request: C,
        timeout_ms: i32,
    ) -> Option<C::Reply> {
        let forwarded = async {
            let reply = self.broker.quorum.call(request).await.ok()?;
            let version = self.broker.quorum.images().borrow().version();
            self.views.clone().wait_for(|view| view.image.version() >= version).await.ok()?;
            Some(reply)
        };
        let timeout = if timeout_ms > 0 { millis(timeout_ms) } else { DEFAULT_TIMEOUT };
        tokio::time::timeout(timeout, forwarded).await.ok()?
    }

    pub(super) async fn create_topics(&self, request: CreateTopicsRequest) -> CreateTopicsResponse {
        self.forward(request.clone(), request.timeout_ms).await.unwrap_or_else(|| {
            let failed = |NewTopic { name, .. }| CreatedTopic {
                name,
                error_code: TIMED_OUT,
                error_message: no_answer(),
                ..Default::default()
            };
            CreateTopicsResponse {
                topics: request.topics.into_iter().map(failed).collect(),
                ..Default::default()
            }
        })
    }

    pub(super) async fn delete_topics(
        &self,
        mut request: DeleteTopicsRequest,
        version: i16,
    ) -> DeleteTopicsResponse {
        const FIRST_VERSION_WITH_DELETION_DISABLED: i16 = 3;
        request.topics.extend(
            request
                .topic_names
                .drain(..)
                .map(|name| TopicToDelete { name: Some(name), topic_id: None }),
        );
        let mut response =
            self.forward(request.clone(), request.timeout_ms).await.unwrap_or_else(|| {
                let failed = |TopicToDelete { name, topic_id }| DeletedTopic {
                    name,
                    topic_id,
                    error_code: TIMED_OUT,
                    error_message: no_answer(),
                };
                DeleteTopicsResponse {
                    responses: request.topics.into_iter().map(failed).collect(),
                    ..Default::default()
                }
            });
        for topic in &mut response.responses {
            if topic.error_code == ErrorCode::TOPIC_DELETION_DISABLED
                && version < FIRST_VERSION_WITH_DELETION_DISABLED
            {
                topic.error_code = ErrorCode::INVALID_REQUEST;
            }
        }
        response
    }

    pub(super) async fn create_partitions(
        &self,
        request: CreatePartitionsRequest,
    ) -> CreatePartitionsResponse {
        self.forward(request.clone(), request.timeout_ms).await.unwrap_or_else(|| {
            let failed = |TopicToGrow { name, .. }| GrownTopic {
                name,
                error_code: TIMED_OUT,
                error_message: no_answer(),
            };
            CreatePartitionsResponse {
                results: request.topics.into_iter().map(failed).collect(),
                ..Default::default()
            }
        })
    }

    pub(super) async fn alter_configs(
        &self,
        request: IncrementalAlterConfigsRequest,
    ) -> IncrementalAlterConfigsResponse {
        self.forward(request.clone(), 0).await.unwrap_or_else(|| {
            let failed = |ResourceToAlter { resource_type, resource_name, .. }| AlteredResource {
                error_code: TIMED_OUT,
                error_message: no_answer(),
                resource_type,
                resource_name,
            };
            IncrementalAlterConfigsResponse {
                responses: request.resources.into_iter().map(failed).collect(),
                ..Default::default()
            }
        })
    }
}
