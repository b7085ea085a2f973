//! The parts of the benchmark: which workloads run, on which clusters, and how often.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::cluster::{Cluster, NewTopic, Setup, Side};
use crate::figures::{Figures, Sample, Subject, Table};
use crate::floor;
use crate::site::Site;
use crate::system::System;
use crate::workloads::commits::Commits;
use crate::workloads::*;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Part {
    Records,
    Saturation,
    Replication,
    Latency,
    Outage,
    Partitions,
    Groups,
    Quotas,
    Transactions,
    Monitoring,
    Mirroring,
    Soak,
}

pub(crate) struct Bench {
    pub(crate) site: Site,
    pub(crate) scale: Scale,
    pub(crate) systems: &'static [System],
    pub(crate) figures: Figures,
}

/// One system's turn at one part.
struct Turn<'a> {
    site: &'a Site,
    scale: &'a Scale,
    system: System,
    figures: &'a mut Figures,
}

impl Bench {
    pub(crate) fn run(&mut self, part: Part) -> Result<()> {
        // One JVM is the client of both systems.
        let mut commits =
            (part == Part::Transactions).then(|| Commits::new(&self.site)).transpose()?;
        for &system in self.systems {
            let Self { site, scale, figures, .. } = self;
            let mut turn = Turn { site, scale, system, figures };
            match (part, system) {
                (Part::Records, _) => turn.records(),
                (Part::Saturation, _) => turn.saturation(),
                (Part::Replication, _) => turn.replication(),
                (Part::Latency, _) => turn.latency(),
                (Part::Outage, _) => turn.outage(),
                (Part::Partitions, _) => turn.partitions(),
                (Part::Groups, _) => turn.groups(),
                (Part::Quotas, _) => turn.quotas(),
                (Part::Transactions, _) => {
                    commits.iter_mut().try_for_each(|it| turn.transactions(it))
                }
                (Part::Mirroring, _) => turn.mirroring(),
                (Part::Monitoring, System::Klamm) => turn.monitoring(),
                (Part::Soak, System::Klamm) => turn.soak(),
                // These compare Klamm with itself.
                (Part::Monitoring | Part::Soak, System::Kafka) => Ok(()),
            }
            .with_context(|| system.to_string())?;
        }
        Ok(())
    }
}

impl Turn<'_> {
    fn records(&mut self) -> Result<()> {
        let (table, scale) = (Table::OneBroker, self.scale);
        let mut cluster = self.timed_starts(table, Setup::ONE)?;
        let mut run = || with_peak_memory(&mut cluster, |it| bulk::on_one_broker(it, scale));
        self.warm_up(self.system.warm_up(1), &mut run)?;
        for _ in 0..scale.runs {
            self.keep(table, run()?);
            // In turns with the broker that is held to it, so that both meet the machine's moods.
            if self.system == System::Klamm {
                self.keep_for(Subject::Floor, table, floor::run(self.site)?);
            }
        }
        Ok(())
    }

    fn saturation(&mut self) -> Result<()> {
        let mut cluster = self.start(Setup { side_listener: Some(Side::Tls), ..Setup::ONE })?;
        let (cases, scale) = (saturation::ON_ONE_BROKER, self.scale);
        for case in cases {
            self.warm_up(self.system.warm_up(1) / 2, || {
                saturation::run(&mut cluster, case, scale)
            })?;
        }
        let all = |cluster: &mut Cluster| {
            let runs = cases.iter().map(|case| saturation::run(cluster, case, scale));
            Ok(runs.collect::<Result<Vec<_>>>()?.concat())
        };
        self.warm_up(Duration::ZERO, || all(&mut cluster))?;
        self.repeat(Table::Saturated, || with_peak_memory(&mut cluster, all))
    }

    fn replication(&mut self) -> Result<()> {
        let (table, scale) = (Table::ThreeBrokers, self.scale);
        let mut cluster = self.timed_starts(table, Setup::THREE)?;
        let both = |cluster: &mut Cluster| {
            let samples = bulk::replicated(cluster, scale)?;
            Ok([samples, saturation::run(cluster, &saturation::REPLICATED, scale)?].concat())
        };
        // A JVM counts calls and not bytes, so small requests warm it up sooner.
        self.warm_up(self.system.warm_up(3) / 2, || {
            latency::run(&mut cluster, 10 * latency::RATE, scale.latency_span)
        })?;
        self.warm_up(self.system.warm_up(3), || both(&mut cluster))?;
        self.repeat(table, || with_peak_memory(&mut cluster, both))
    }

    fn latency(&mut self) -> Result<()> {
        let (mut cluster, scale) = (self.start(neighbours::SETUP)?, self.scale);
        let least = self.system.warm_up(3);
        self.warm_up(least, || latency::run(&mut cluster, 10 * latency::RATE, scale.latency_span))?;
        self.warm_up(least, || neighbours::run(&mut cluster, scale))?;
        self.repeat(Table::Latency, || neighbours::run(&mut cluster, scale))
    }

    fn outage(&mut self) -> Result<()> {
        let harder = if self.system == System::Klamm { outage::HARDER } else { &[] };
        let usual = Vec::from_iter([&outage::KILL].into_iter().chain(harder));
        for (setup, cases) in
            [(Setup::THREE, usual), (outage::SHORT_SESSION, vec![&outage::KILL_IN_SHORT_SESSION])]
        {
            let mut cluster = self.start(setup)?;
            for case in cases {
                self.repeat(Table::Outage, || Ok([outage::run(&mut cluster, case)?]))?;
            }
        }
        Ok(())
    }

    fn partitions(&mut self) -> Result<()> {
        let (site, system, scale) = (self.site, self.system, self.scale);
        let run = |setup, count| {
            partitions::run(&mut Cluster::started(site, system, setup)?, count, scale)
        };
        for _ in 0..scale.runs {
            let few = run(partitions::SETUP, 1000)?;
            self.keep(Table::FewPartitions, few.clone());
            // Kafka would need a larger heap, and keeps every segment open.
            if system == System::Klamm {
                let many = run(partitions::SETUP, 10_000)?;
                let growth = partitions::growth(&few, &many);
                self.keep(Table::ManyPartitions, [many, growth].concat());
                self.keep(Table::FewDescriptors, run(partitions::FEW_DESCRIPTORS, 10_000)?);
            }
        }
        Ok(())
    }

    fn groups(&mut self) -> Result<()> {
        let mut cluster = self.start(Setup::ONE)?;
        let topic = cluster.create_topic(settling::PARTITIONS)?;
        self.warm_up(Duration::ZERO, || settling::run(&cluster, &topic))?;
        self.repeat(Table::Groups, || settling::run(&cluster, &topic))?;

        drop(cluster);
        let mut cluster = self.start(Setup::THREE)?;
        // It stays empty, and replicas would only be a burden.
        let topic =
            cluster.create_topic(NewTopic { replicas: Some(1), ..takeover::PARTITIONS.into() })?;
        takeover::prepare(&mut cluster, &topic)?;
        self.repeat(Table::Groups, || Ok([takeover::run(&mut cluster)?]))
    }

    fn quotas(&mut self) -> Result<()> {
        let (mut cluster, scale) = (self.start(Setup::ONE)?, self.scale);
        let rate = 10 * latency::RATE;
        self.warm_up(self.system.warm_up(1), || {
            latency::run(&mut cluster, rate, scale.latency_span)
        })?;
        self.repeat(Table::Quotas, || quotas::run(&mut cluster, scale))
    }

    fn transactions(&mut self, commits: &mut Commits) -> Result<()> {
        for (table, setup) in
            [(Table::TransactionsOnOne, Setup::ONE), (Table::TransactionsOnThree, Setup::THREE)]
        {
            let (mut cluster, scale) = (self.start(setup)?, self.scale);
            let least = self.system.warm_up(setup.brokers).max(Commits::CLIENT_WARM_UP);
            self.warm_up(least, || commits.warm_up(&mut cluster, scale))?;
            self.repeat(table, || commits.run(&mut cluster, scale))?;
        }
        Ok(())
    }

    fn mirroring(&mut self) -> Result<()> {
        self.keep(Table::Mirroring, mirroring::run(self.site, self.system, self.scale)?);
        Ok(())
    }

    fn monitoring(&mut self) -> Result<()> {
        let (mut plain, scale) = (self.start(Setup::ONE)?, self.scale);
        let mut watched = self.start(Setup { serves_metrics: true, ..Setup::ONE })?;
        self.repeat(Table::Monitoring, || monitoring::cost(&mut plain, &mut watched, scale))?;
        let topic = monitoring::prepare(&mut watched)?;
        self.repeat(Table::Monitoring, || monitoring::wide_scrape(&mut watched, &topic, scale))
    }

    fn soak(&mut self) -> Result<()> {
        self.keep(Table::Soak, soak::run(&mut self.start(soak::SETUP)?, self.scale)?);
        Ok(())
    }

    fn start(&self, setup: Setup) -> Result<Cluster> {
        Cluster::started(self.site, self.system, setup)
    }

    /// Measures the first start of a cluster for each run, and returns the last.
    fn timed_starts(&mut self, table: Table, setup: Setup) -> Result<Cluster> {
        let (site, system, mut last) = (self.site, self.system, None);
        self.repeat(table, || startup::run(last.insert(Cluster::prepare(site, system, setup)?)))?;
        last.context("there are no runs")
    }

    /// Does `work` at least once, and for at least that long.
    fn warm_up<T>(&self, least: Duration, mut work: impl FnMut() -> Result<T>) -> Result<()> {
        let deadline = Instant::now() + least;
        if self.scale.warms_up {
            work()?;
            while Instant::now() < deadline {
                work()?;
            }
        }
        Ok(())
    }

    fn repeat<S: IntoIterator<Item = Sample>>(
        &mut self,
        table: Table,
        mut run: impl FnMut() -> Result<S>,
    ) -> Result<()> {
        (0..self.scale.runs).try_for_each(|_| run().map(|samples| self.keep(table, samples)))
    }

    fn keep(&mut self, table: Table, samples: impl IntoIterator<Item = Sample>) {
        self.keep_for(Subject::System(self.system), table, samples);
    }

    fn keep_for(
        &mut self,
        subject: Subject,
        table: Table,
        samples: impl IntoIterator<Item = Sample>,
    ) {
        for sample @ (metric, value) in samples {
            eprintln!("{table}, {subject}: {}: {}", metric.name, metric.format(value));
            self.figures.add(table, subject, sample);
        }
    }
}
