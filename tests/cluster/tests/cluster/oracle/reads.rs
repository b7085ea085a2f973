//! Fetch, ListOffsets and OffsetForLeaderEpoch.

use klamm_cluster_tests::Topic;
use klamm_wire::batch::{Batch, BatchBuilder, Compression};
use klamm_wire::messages::*;
use klamm_wire::{LeaderEpoch, Offset, Timestamp, TopicId};

use super::batches::resealed;
use super::{Survey, with};

pub(super) fn survey(survey: &mut Survey) {
    let forever = [("retention.ms", "-1")];
    let (empty, topic) = (survey.topic("empty", &forever), survey.topic("reads", &forever));
    for (compression, times) in [
        (Compression::None, [1000, 3000]),
        (Compression::Gzip, [2000, 5000]),
        (Compression::None, [5000, 4000]),
    ] {
        let add =
            |builder: BatchBuilder, time| builder.record(Timestamp(time), None, Some(b"v"), &[]);
        let batch =
            times.into_iter().fold(BatchBuilder::default().compression(compression), add).build();
        // A broker that believed the header would find nothing by time.
        let lying = resealed(&batch, |header, _| header.max_timestamp = Some(Timestamp(1)));
        survey.connection.produce(&topic, -1, lying).unwrap();
    }
    fetches(survey, &topic);
    sessions(survey, &topic);
    for topic in [&empty, &topic] {
        offsets(survey, topic);
        epochs(survey, topic);
    }
    bad_offset_requests(survey, &topic);
}

fn fetched(response: FetchResponse) -> impl std::fmt::Debug {
    let partitions = response.responses.into_iter().flat_map(|topic| topic.partitions);
    let gists = partitions.map(|partition| {
        let records = partition.records.into_bytes();
        let batches = Batch::all(&records).map(|batch| batch.unwrap().header.base_offset.0);
        let offsets =
            [partition.log_start_offset, partition.last_stable_offset, partition.high_watermark];
        let diverging = partition.diverging_epoch;
        (
            partition.error_code,
            offsets.map(Offset::to_wire),
            batches.collect::<Vec<_>>(),
            diverging.epoch.zip(diverging.end_offset),
        )
    });
    (response.error_code, response.session_id != 0, gists.collect::<Vec<_>>())
}

fn fetches(survey: &mut Survey, topic: &Topic) {
    let request = |change: fn(&mut FetchRequest)| with(topic.fetch(0), change);
    let partition = |offset, change: fn(&mut FetchPartition)| {
        with(topic.fetch(offset), |request| change(&mut request.topics[0].partitions[0]))
    };
    for (question, version, request) in [
        ("the oldest version", 4, topic.fetch(0)),
        ("inside a batch", 18, topic.fetch(3)),
        ("at the end", 18, topic.fetch(6)),
        ("beyond the end", 18, topic.fetch(7)),
        ("a negative offset", 18, topic.fetch(-1)),
        ("read_committed", 18, request(|request| request.isolation_level = 1)),
        ("an unknown isolation level", 18, request(|request| request.isolation_level = 9)),
        ("one byte in all", 18, request(|request| request.max_bytes = 1)),
        ("no bytes in all", 18, request(|request| request.max_bytes = 0)),
        ("one byte of the partition", 18, partition(0, |wanted| wanted.partition_max_bytes = 1)),
        ("no bytes of the partition", 18, partition(0, |wanted| wanted.partition_max_bytes = 0)),
        (
            "a negative wait",
            18,
            request(|request| (request.max_wait_ms, request.min_bytes) = (-1, 9999)),
        ),
        ("no topics", 18, request(|request| request.topics.clear())),
        ("an unknown topic", 12, request(|request| request.topics[0].topic = "absent".into())),
        ("an unknown id", 18, request(|request| request.topics[0].topic_id = TopicId([7; 16]))),
        (
            "a partition twice",
            18,
            request(|request| request.topics.push(request.topics[0].clone())),
        ),
        ("an unknown partition", 18, partition(0, |wanted| wanted.partition = 1)),
        (
            "a future epoch",
            18,
            partition(0, |wanted| wanted.current_leader_epoch = Some(LeaderEpoch(1))),
        ),
        (
            "a log that is longer",
            18,
            partition(9, |wanted| wanted.last_fetched_epoch = Some(LeaderEpoch(0))),
        ),
        (
            "a log of a future epoch",
            18,
            partition(2, |wanted| wanted.last_fetched_epoch = Some(LeaderEpoch(3))),
        ),
    ] {
        survey.ask_version(question, version, &request, fetched);
    }
}

fn sessions(survey: &mut Survey, topic: &Topic) {
    let step = |session_id, session_epoch, offset: Option<i64>| FetchRequest {
        session_id,
        session_epoch,
        ..offset.map(|offset| topic.fetch(offset)).unwrap_or_default()
    };
    let id = survey.connection.call(&step(0, 0, Some(6))).session_id;
    for (question, version, request) in [
        ("a session with nothing new", 18, step(id, 1, None)),
        ("a session that seeks", 18, step(id, 2, Some(4))),
        ("a session that does not move on", 18, step(id, 3, None)),
        ("a session's wrong epoch", 18, step(id, 9, None)),
        ("a session that turns to names", 12, step(id, 4, Some(4))),
        ("closing a session", 18, step(id, -1, Some(6))),
        ("a closed session", 18, step(id, 5, None)),
        ("a session without partitions", 18, step(0, 0, None)),
    ] {
        survey.ask_version(question, version, &request, fetched);
    }
}

fn listed(response: ListOffsetsResponse) -> Vec<ListedOffset> {
    response.topics.into_iter().flat_map(|topic| topic.partitions).collect()
}

fn offsets(survey: &mut Survey, topic: &Topic) {
    for spec in [-9, -5, -4, -3, -2, -1, 0, 2000, 3001, 5000, 5001] {
        for version in [1, 10] {
            let question = format!("{spec} of {} in version {version}", topic.name);
            survey.ask_version(&question, version, &topic.list_offset(spec), listed);
        }
    }
}

fn bad_offset_requests(survey: &mut Survey, topic: &Topic) {
    let request = |change: fn(&mut ListOffsetsTopic)| {
        with(topic.list_offset(offset_spec::LATEST), |request| change(&mut request.topics[0]))
    };
    for (question, request) in [
        ("an unknown topic", request(|topic| topic.name = "absent".into())),
        ("an unknown partition", request(|topic| topic.partitions[0].partition_index = 1)),
        ("a partition twice", request(|topic| topic.partitions.push(topic.partitions[0].clone()))),
        (
            "a future epoch",
            request(|topic| topic.partitions[0].current_leader_epoch = Some(LeaderEpoch(1))),
        ),
    ] {
        survey.ask(question, &request, listed);
    }
}

fn epochs(survey: &mut Survey, topic: &Topic) {
    for (question, partition, current, asked) in [
        ("the present epoch", 0, 0, 0),
        ("no epoch", 0, -1, -1),
        ("a future epoch", 0, 0, 1),
        ("a caller from the future", 0, 1, 0),
        ("an unknown partition", 1, 0, 0),
    ] {
        let request = topic.epoch_end(EpochQuery {
            partition,
            current_leader_epoch: LeaderEpoch::from_wire(current),
            leader_epoch: LeaderEpoch::from_wire(asked),
        });
        survey.ask(&format!("{question} of {}", topic.name), &request, |response| response.topics);
    }
}
