//! As much as the brokers will take, from the generator.

use std::time::{Duration, Instant};

use anyhow::Result;
use klamm_wire::batch::Compression;

use super::cost::Cost;
use super::{MB, PARTITIONS, Scale};
use crate::ballast::Ballast;
use crate::cluster::Cluster;
use crate::figures::{Metric, Sample, Target};
use crate::generator::{BatchShape, Content, Generator};
use crate::records::RECORD_BYTES;

pub(crate) struct Case {
    load: Load,
    uses_tls: bool,
    unit: Unit,
    pub(crate) efficiency: Metric,
    throughput: Metric,
    /// The same two, for reading it all back.
    pub(crate) reading: Option<[Metric; 2]>,
}

#[derive(Clone, Copy)]
struct Load {
    shape: BatchShape,
    producers: usize,
    partitions: i32,
    batches_per_request: usize,
    /// In a run at full scale.
    requests: usize,
}

#[derive(Clone, Copy)]
enum Unit {
    Megabytes,
    ThousandRecords,
}

pub(super) const LARGE_BATCHES: BatchShape = BatchShape {
    records: 960,
    content: Content::Random(RECORD_BYTES),
    compression: Compression::None,
};
const BULK: Load = Load {
    shape: LARGE_BATCHES,
    producers: 6,
    partitions: PARTITIONS,
    batches_per_request: 1,
    requests: 1440,
};
const SMALL: Load = Load {
    shape: BatchShape { records: 1, content: Content::Random(100), compression: Compression::None },
    producers: 64,
    partitions: PARTITIONS,
    batches_per_request: 1,
    requests: 256_000,
};
/// A run is written in so many steps, each with its share of the ballast.
const STEPS: usize = 8;

const fn times_kafka(name: &'static str, times: f64) -> Metric {
    Metric::new(name, 0).with_target(Target::AtLeastTimesKafka(times))
}

const fn keyed(compression: Compression, efficiency: &'static str, rate: &'static str) -> Case {
    let shape = BatchShape { records: 16, content: Content::KeyedJson, compression };
    Case {
        load: Load {
            shape,
            producers: 50,
            partitions: 1000,
            batches_per_request: 100,
            requests: 2400,
        },
        uses_tls: false,
        unit: Unit::ThousandRecords,
        efficiency: times_kafka(efficiency, 2.0),
        throughput: Metric::new(rate, 0),
        reading: None,
    }
}

pub(crate) const PLAIN: Case = Case {
    load: BULK,
    uses_tls: false,
    unit: Unit::Megabytes,
    efficiency: Metric::new("Bulk produce (MB per broker CPU second)", 0),
    throughput: Metric::new("Bulk produce (MB/s)", 0),
    reading: Some([
        Metric::new("Bulk consume (MB per broker CPU second)", 0),
        Metric::new("Bulk consume (MB/s)", 0),
    ]),
};
pub(crate) const TLS: Case = Case {
    uses_tls: true,
    efficiency: times_kafka("TLS produce (MB per broker CPU second)", 1.5),
    throughput: Metric::new("TLS produce (MB/s)", 0),
    reading: Some([
        times_kafka("TLS consume (MB per broker CPU second)", 1.5),
        Metric::new("TLS consume (MB/s)", 0),
    ]),
    ..PLAIN
};
pub(crate) const REPLICATED: Case = Case {
    efficiency: Metric::new("From the generator (MB per broker CPU second)", 0),
    throughput: times_kafka("From the generator, throughput (MB/s)", 1.3),
    reading: None,
    ..PLAIN
};
pub(crate) const SINGLE_RECORDS: Case = Case {
    load: SMALL,
    uses_tls: false,
    unit: Unit::ThousandRecords,
    efficiency: times_kafka("One record a request (thousands per broker CPU second)", 3.0),
    throughput: Metric::new("One record a request (thousands/s)", 0),
    reading: None,
};
pub(crate) const KEYED: Case = keyed(
    Compression::None,
    "Keyed records (thousands per broker CPU second)",
    "Keyed records (thousands/s)",
);
const LZ4: Case = keyed(
    Compression::Lz4,
    "Keyed records, lz4 (thousands per broker CPU second)",
    "Keyed records, lz4 (thousands/s)",
);
const ZSTD: Case = keyed(
    Compression::Zstd,
    "Keyed records, zstd (thousands per broker CPU second)",
    "Keyed records, zstd (thousands/s)",
);
pub(crate) const ON_ONE_BROKER: &[Case] = &[PLAIN, SINGLE_RECORDS, KEYED, LZ4, ZSTD, TLS];

pub(crate) fn run(
    cluster: &mut Cluster,
    case: &'static Case,
    scale: &Scale,
) -> Result<Vec<Sample>> {
    let Load { shape, producers, partitions, batches_per_request, requests } = case.load;
    let topics = [cluster.create_topic(partitions)?];
    let entrance = if case.uses_tls { cluster.side_entrance() } else { cluster.entrance() };
    let mut generator = Generator::new(cluster, entrance, &topics, shape, producers)?;
    generator.write_everywhere(cluster)?;
    // Once round the partitions opens their files, and introduces each producer to each.
    let round = (partitions as usize).div_ceil(batches_per_request);
    generator.write(round * producers, batches_per_request)?;
    let before = case.unit.count(&generator);

    let step = (requests / scale.divisor / STEPS).next_multiple_of(producers);
    let step_bytes = cluster.size() * step * batches_per_request * generator.batch_bytes();
    let mut ballast = Ballast::new(cluster.site(), STEPS * step_bytes)?;
    let mut pause = Duration::ZERO;
    let writing = Cost::of(cluster, || {
        (0..STEPS).try_for_each(|_| {
            let start = Instant::now();
            ballast.release(step_bytes)?;
            pause += start.elapsed();
            generator.write(step, batches_per_request)
        })
    })?;
    let (writing, reading) = (writing.less(pause), Cost::of(cluster, || generator.read())?);
    cluster.delete_topic(&topics[0])?;

    let all = case.unit.count(&generator);
    let mut samples =
        Vec::from(case.unit.samples([&case.efficiency, &case.throughput], &writing, all - before));
    samples
        .extend(case.reading.iter().flat_map(|it| case.unit.samples(it.each_ref(), &reading, all)));
    Ok(samples)
}

impl Unit {
    fn count(self, generator: &Generator) -> usize {
        match self {
            Self::Megabytes => generator.value_bytes(),
            Self::ThousandRecords => generator.records(),
        }
    }

    fn samples(self, metrics: [&'static Metric; 2], cost: &Cost, count: usize) -> [Sample; 2] {
        let size = match self {
            Self::Megabytes => MB,
            Self::ThousandRecords => 1e3,
        };
        [
            (metrics[0], cost.per_cpu_second(count) / size),
            (metrics[1], cost.per_second(count) / size),
        ]
    }
}
