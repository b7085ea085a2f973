//! Metrics, and the samples of them that a benchmark collects.

use std::fmt;

use crate::system::System;

#[derive(PartialEq)]
pub(crate) struct Metric {
    /// With its unit.
    pub(crate) name: &'static str,
    pub(crate) decimals: usize,
    pub(crate) target: Option<Target>,
    /// How many times the floor Klamm may take, where that is measured.
    pub(crate) times_floor: Option<f64>,
}

/// What Klamm's median must do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Target {
    AtMostKafka,
    AtMostTimesKafka(f64),
    AtLeastTimesKafka(f64),
    Under(f64),
}

pub(crate) type Sample = (&'static Metric, f64);

impl Metric {
    pub(crate) const fn new(name: &'static str, decimals: usize) -> Self {
        Self { name, decimals, target: None, times_floor: None }
    }

    pub(crate) const fn with_target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    pub(crate) const fn near_floor(self, times: f64) -> Self {
        Self { times_floor: Some(times), ..self }
    }

    pub(crate) fn format(&self, value: f64) -> String {
        format!("{value:.*}", self.decimals)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Table {
    OneBroker,
    Saturated,
    ThreeBrokers,
    Latency,
    Outage,
    FewPartitions,
    ManyPartitions,
    FewDescriptors,
    Soak,
    Groups,
    Quotas,
    TransactionsOnOne,
    TransactionsOnThree,
    Monitoring,
    Mirroring,
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::OneBroker => "One broker",
            Self::ThreeBrokers => "Three brokers",
            Self::Saturated => "One broker, saturated",
            Self::Latency => "Latency, three brokers",
            Self::Outage => "Write outage",
            Self::FewPartitions => "1,000 partitions",
            Self::ManyPartitions => "10,000 partitions",
            Self::FewDescriptors => "10,000 partitions, with 4,096 descriptors",
            Self::Soak => "Soak, one run",
            Self::Groups => "Groups",
            Self::Quotas => "Quotas",
            Self::TransactionsOnOne => "Transactions, one broker",
            Self::TransactionsOnThree => "Transactions, three brokers",
            Self::Monitoring => "Monitoring",
            Self::Mirroring => "Mirroring",
        })
    }
}

/// What a sample was taken of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    System(System),
    Floor,
}

impl Subject {
    pub(crate) const KLAMM: Self = Self::System(System::Klamm);
    pub(crate) const KAFKA: Self = Self::System(System::Kafka);
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::System(system) => system.fmt(f),
            Self::Floor => f.write_str("the floor"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Figures {
    rows: Vec<Row>,
}

/// All the samples of one metric in one table.
pub(crate) struct Row {
    table: Table,
    pub(crate) metric: &'static Metric,
    samples: Vec<(Subject, f64)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Summary {
    pub(crate) median: f64,
    pub(crate) lowest: f64,
    pub(crate) highest: f64,
}

impl Figures {
    pub(crate) fn add(&mut self, table: Table, subject: Subject, (metric, value): Sample) {
        match self.rows.iter_mut().find(|row| row.table == table && row.metric == metric) {
            Some(row) => row.samples.push((subject, value)),
            None => self.rows.push(Row { table, metric, samples: vec![(subject, value)] }),
        }
    }

    /// In the order in which they were first measured.
    pub(crate) fn tables(&self) -> Vec<Table> {
        let mut tables = Vec::new();
        for Row { table, .. } in &self.rows {
            if !tables.contains(table) {
                tables.push(*table);
            }
        }
        tables
    }

    /// In the order in which they were first measured.
    pub(crate) fn rows(&self, table: Table) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.table == table)
    }
}

impl Row {
    pub(crate) fn summary(&self, subject: Subject) -> Option<Summary> {
        let samples = self.samples.iter().filter(|&&(sampled, _)| sampled == subject);
        let mut values: Vec<_> = samples.map(|&(_, value)| value).collect();
        values.sort_by(f64::total_cmp);
        let (&lowest, &highest) = values.first().zip(values.last())?;
        Some(Summary { median: values[values.len() / 2], lowest, highest })
    }
}
