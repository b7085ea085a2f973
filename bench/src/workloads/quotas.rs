//! A client that would go far faster than its quota, and one beside it that has none.

use std::time::{Duration, Instant};

use anyhow::Result;
use klamm_wire::Float64;
use klamm_wire::messages::*;
use klamm_wire::quota::QuotaKind;

use super::{PARTITIONS, Scale, beside, latency};
use crate::clients::{Reader, Writer};
use crate::cluster::Cluster;
use crate::figures::{Metric, Sample, Target};
use crate::records::{RECORD_BYTES, Records};

const PRODUCE_ERROR: Metric =
    Metric::new("Produce, distance from the quota (%)", 1).with_target(Target::Under(10.0));
const CONSUME_ERROR: Metric =
    Metric::new("Consume, distance from the quota (%)", 1).with_target(Target::Under(10.0));
const ALONE: Metric = Metric::new("Another client's p50 latency, alone (ms)", 2);
const BESIDE: Metric =
    Metric::new("Another client's p50 latency, beside the throttled one (ms)", 2);

const BYTES_PER_SECOND: f64 = 5e6;
/// Long enough that what a client has saved up counts for little.
const SPAN: Duration = Duration::from_secs(20);
/// The library's own, which readers keep.
const READER: &str = "rdkafka";
const WRITER: &str = "throttled";

pub(crate) fn run(cluster: &mut Cluster, scale: &Scale) -> Result<[Sample; 4]> {
    let topic = cluster.create_topic(PARTITIONS)?;
    let count = (BYTES_PER_SECOND * SPAN.as_secs_f64()) as usize / RECORD_BYTES;
    let records = Records::new(&topic.name, 0..PARTITIONS, count);
    let median = |cluster: &mut Cluster| {
        Ok(latency::run(cluster, latency::RATE, scale.latency_span)?.percentile(50.0))
    };
    let alone = median(cluster)?;

    set(cluster, WRITER, QuotaKind::Produce, Some(BYTES_PER_SECOND))?;
    let writer = Writer::new(cluster, &records, &[("client.id", WRITER)])?;
    let write = || distance_from_quota(|| writer.write(0..count));
    let (produce_error, beside) = beside(write, || median(cluster))?;

    set(cluster, READER, QuotaKind::Fetch, Some(BYTES_PER_SECOND))?;
    let mut reader = Reader::new(cluster, &records, count)?;
    let consume_error = distance_from_quota(|| reader.read_all())?;
    set(cluster, READER, QuotaKind::Fetch, None)?;
    cluster.delete_topic(&topic)?;
    Ok([
        (&PRODUCE_ERROR, produce_error),
        (&CONSUME_ERROR, consume_error),
        (&ALONE, alone),
        (&BESIDE, beside),
    ])
}

fn distance_from_quota(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    work()?;
    Ok((SPAN.div_duration_f64(began.elapsed()) - 1.0).abs() * 100.0)
}

fn set(cluster: &Cluster, client_id: &str, kind: QuotaKind, rate: Option<f64>) -> Result<()> {
    let entity = EntityPart {
        entity_type: entity_type::CLIENT_ID.into(),
        entity_name: Some(client_id.into()),
    };
    let change = QuotaChange {
        key: kind.key().into(),
        value: Float64(rate.unwrap_or_default()),
        remove: rate.is_none(),
    };
    let entries = vec![QuotasToAlter { entity: vec![entity], ops: vec![change] }];
    let response = cluster.call(
        cluster.any_running()?,
        &AlterClientQuotasRequest { entries, validate_only: false },
    )?;
    Ok(response
        .entries
        .iter()
        .try_for_each(|it| it.error_code.check(it.error_message.as_deref()))?)
}
