//! Raft's outgoing calls.

use std::sync::Arc;
use std::time::Duration;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use tokio::time::timeout;

use super::dial::Client;
use super::{CallError, Peers};
use crate::encoding::proto::snapshot_chunk::Header;
use crate::encoding::{Protobuf, proto};
use crate::raft::{EncodedBatch, Location, Member, MemberId, Snapshot, Types, Vote};

/// openraft offers a heartbeat's time, which is too little for a large batch. But there must be some
/// limit: the log is not purged past an append to a member whose disk hangs.
const APPEND_TIMEOUT: Duration = Duration::from_secs(60);
const SNAPSHOT_CHUNK_BYTES: usize = 256 << 10;

pub(crate) struct RaftNetwork(pub(crate) Arc<Peers>);

impl RaftNetworkFactory<Types> for RaftNetwork {
    type Network = Link;

    async fn new_client(&mut self, target: MemberId, location: &Location) -> Link {
        if self.0.member(target).is_none() {
            self.0.locate(&Member { id: target, address: location.address.clone() });
        }
        Link { peers: self.0.clone(), target }
    }
}

/// Raft keeps a link when its member moves, so the address is looked up for each call.
pub(crate) struct Link {
    peers: Arc<Peers>,
    target: MemberId,
}

impl Link {
    /// Every failure counts as "unreachable", which makes Raft pause before it tries again.
    async fn call<T, F>(
        &self,
        call: impl FnOnce(Client, Option<proto::Envelope>) -> F,
    ) -> Result<T, Unreachable<Types>>
    where
        F: Future<Output = Result<T, CallError>>,
    {
        let (client, envelope) =
            self.peers.address_call(self.target).await.map_err(Unreachable::from_string)?;
        call(client, Some(envelope)).await.map_err(Unreachable::from_string)
    }
}

fn decode<T: Protobuf>(reply: tonic::Response<T::Message>) -> Result<T, CallError> {
    Ok(T::from_message(reply.into_inner())?)
}

impl RaftNetworkV2<Types> for Link {
    type SnapshotData = EncodedBatch;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RPCError<Types>> {
        let call = self.call(|mut client, envelope| async move {
            let request = proto::AppendRequest { envelope, ..request.to_message() };
            decode(timeout(APPEND_TIMEOUT, client.append(request)).await??)
        });
        Ok(call.await?)
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let call = self.call(|mut client, envelope| async move {
            decode(client.pre_vote(proto::VoteRequest { envelope, ..request.to_message() }).await?)
        });
        Ok(call.await?)
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let call = self.call(|mut client, envelope| async move {
            let request = proto::VoteRequest { envelope, ..request.to_message() };
            decode(client.request_vote(request).await?)
        });
        Ok(call.await?)
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let call = self.call(|mut client, envelope| async move {
            let request = proto::TransferRequest { envelope, ..request.to_message() };
            client.transfer_leadership(request).await?;
            Ok(Ok(()))
        });
        Ok(call.await?)
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancelled: impl Future<Output = ReplicationClosed> + Send + 'static,
        option: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let call = self.call(|mut client, envelope| async move {
            let chunks = futures::stream::iter(chunks(envelope, vote, &snapshot));
            let reply = timeout(option.hard_ttl(), client.install_snapshot(chunks)).await??;
            Ok(SnapshotResponse::new(Vote::required(reply.into_inner().vote, "vote")?))
        });
        tokio::select! {
            response = call => Ok(response?),
            closed = cancelled => Err(closed.into()),
        }
    }
}

fn chunks(
    envelope: Option<proto::Envelope>,
    vote: Vote,
    snapshot: &Snapshot,
) -> Vec<proto::SnapshotChunk> {
    let bytes = snapshot.to_bytes();
    let mut header =
        Some(Header { envelope, vote: Some(vote.to_message()), size: bytes.len() as u64 });
    let chunk = |data| proto::SnapshotChunk { header: header.take(), data: bytes.slice_ref(data) };
    bytes.chunks(SNAPSHOT_CHUNK_BYTES).map(chunk).collect()
}
