//! Which handler each API has, and the way of a request to it.

use std::time::Instant;

use bytes::Bytes;
use klamm_wire::messages::{
    ApiVersionsRequest, FetchRequest, SaslAuthenticateRequest, SaslHandshakeRequest,
};
use klamm_wire::{Api, RequestHeader, Wire, decode_body, decode_detached};
use tokio::sync::Notify;

use super::access::{Access, Rule, enforce};
use super::{Caller, Reply, RequestError, cluster, fetch, sasl};
use crate::metrics::Kind;

impl Caller {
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
