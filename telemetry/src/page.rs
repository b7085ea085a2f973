//! The answer to one scrape, in Prometheus's text format.

use std::time::Duration;

use prometheus::core::Metric as _;
use prometheus::proto::{self, LabelPair, MetricFamily, MetricType};
use prometheus::{Histogram, HistogramOpts, TextEncoder};

use crate::table::{Kind, Metric};

/// In seconds: from a write to the page cache, to a rebalance.
const BUCKETS: [f64; 16] = [
    0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0,
    30.0,
];

/// Each metric is written once, with all its series. Those are given by the values of the metric's
/// labels, in the table's order. As in Prometheus, an empty value is no label.
#[derive(Default)]
pub struct Page(String);

impl Page {
    /// For a metric without labels.
    pub fn one(&mut self, metric: &Metric, value: impl Value) {
        self.all::<&str, 0>(metric, [([], value)]);
    }

    pub fn all<L: ToString, const N: usize>(
        &mut self,
        metric: &Metric,
        series: impl IntoIterator<Item = ([L; N], impl Value)>,
    ) {
        let samples = series.into_iter().map(|(labels, value)| {
            let mut sample = proto::Metric::default();
            if metric.kind == Kind::Counter {
                let mut counter = proto::Counter::default();
                counter.set_value(value.number());
                sample.set_counter(counter);
            } else {
                let mut gauge = proto::Gauge::default();
                gauge.set_value(value.number());
                sample.set_gauge(gauge);
            }
            (labels, sample)
        });
        self.family(metric, samples);
    }

    pub fn latencies<'a, L: ToString, const N: usize>(
        &mut self,
        metric: &Metric,
        series: impl IntoIterator<Item = ([L; N], &'a Latencies)>,
    ) {
        self.family(metric, series.into_iter().map(|(labels, it)| (labels, it.0.metric())));
    }

    fn family<L: ToString, const N: usize>(
        &mut self,
        metric: &Metric,
        samples: impl Iterator<Item = ([L; N], proto::Metric)>,
    ) {
        assert_eq!(N, metric.labels.len(), "the labels of {}", metric.name);
        let samples = samples.map(|(values, mut sample)| {
            let pairs = metric.labels.iter().zip(values).map(|(&name, value)| {
                let mut pair = LabelPair::default();
                pair.set_name(name.to_owned());
                pair.set_value(value.to_string());
                pair
            });
            sample.set_label(pairs.filter(|pair| !pair.value().is_empty()).collect());
            sample
        });
        let mut family = MetricFamily::default();
        family.set_name(metric.name.to_owned());
        family.set_help(metric.help.to_owned());
        family.set_field_type(match metric.kind {
            Kind::Counter => MetricType::COUNTER,
            Kind::Gauge => MetricType::GAUGE,
            Kind::Histogram => MetricType::HISTOGRAM,
        });
        family.set_metric(samples.collect());
        self.encode(family);
    }

    pub(crate) fn encode(&mut self, family: MetricFamily) {
        if !family.get_metric().is_empty() {
            let encoded = TextEncoder::new().encode_utf8(&[family], &mut self.0);
            encoded.expect("a family with a name and a series");
        }
    }

    pub(crate) fn into_text(self) -> String {
        self.0
    }
}

/// What a sample can be.
pub trait Value {
    fn number(self) -> f64;
}

macro_rules! values {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn number(self) -> f64 {
                self as f64
            }
        }
    )*};
}

values!(f64, i16, i32, i64, u64, usize);

impl Value for bool {
    fn number(self) -> f64 {
        self.into()
    }
}

/// In seconds.
impl Value for Duration {
    fn number(self) -> f64 {
        self.as_secs_f64()
    }
}

/// A histogram of durations. Adding one takes no lock.
pub struct Latencies(Histogram);

impl Default for Latencies {
    fn default() -> Self {
        // The name and the meaning come from the table, when it is written.
        let options = HistogramOpts::new("unnamed", "unnamed").buckets(BUCKETS.into());
        Self(Histogram::with_opts(options).expect("buckets in rising order"))
    }
}

impl Latencies {
    pub fn observe(&self, duration: Duration) {
        self.0.observe(duration.as_secs_f64());
    }

    pub fn count(&self) -> u64 {
        self.0.get_sample_count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::cluster::{GROUP_LAG, GROUP_MEMBERS};

    #[test]
    fn labels_stay_text_and_what_is_empty_is_left_out() {
        let mut page = Page::default();
        page.all(&GROUP_MEMBERS, Vec::<([&str; 1], i64)>::new());
        page.all(&GROUP_LAG, [(["a\"} 1\nb\\", "orders", ""], 1_i64 << 50)]);
        let text = page.into_text();
        assert_eq!(
            Vec::from_iter(text.lines().skip(1)),
            [
                "# TYPE kafka_consumergroup_lag gauge",
                r#"kafka_consumergroup_lag{consumergroup="a\"} 1\nb\\",topic="orders"} 1125899906842624"#
            ]
        );
    }
}
