//! The README's charts, as SVG.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::figures::{Figures, Metric, Subject, Summary, Table};
use crate::workloads::{PEAK_MEMORY, neighbours, outage, saturation, startup};

struct Chart {
    file: &'static str,
    title: &'static str,
    rows: &'static [(Table, &'static Metric, &'static str)],
}

const CHARTS: [Chart; 2] = [
    Chart {
        file: "work.svg",
        title: "Work for a second of a broker's CPU: more is better",
        rows: &[
            (Table::Saturated, &saturation::PLAIN.efficiency, "Bulk produce (MB)"),
            (Table::Saturated, &saturation::TLS.efficiency, "The same with TLS (MB)"),
            (
                Table::Saturated,
                &saturation::SINGLE_RECORDS.efficiency,
                "Small requests (thousands)",
            ),
            (Table::Saturated, &saturation::KEYED.efficiency, "Keyed records (thousands)"),
        ],
    },
    Chart {
        file: "cost.svg",
        title: "Memory and waiting: less is better",
        rows: &[
            (Table::OneBroker, &startup::IDLE_MEMORY, "Memory, idle (MB)"),
            (Table::Saturated, &PEAK_MEMORY, "Memory, under load (MB)"),
            (Table::OneBroker, &startup::START, "Start to first write (s)"),
            (Table::Latency, &neighbours::P99, "End-to-end p99 (ms)"),
            (Table::Outage, &outage::KILL.metric, "Outage after kill -9 (s)"),
        ],
    },
];

const WIDTH: usize = 720;
const TOP: usize = 40;
const ROW_HEIGHT: usize = 48;
const BAR_HEIGHT: usize = 18;
const BARS_START: f64 = 210.0;
const LONGEST_BAR: f64 = 400.0;
const SERIES: [(Subject, &str); 2] = [(Subject::KLAMM, "#d9622b"), (Subject::KAFKA, "#8c959f")];

/// Draws each chart whose figures were all measured, of both systems.
pub(crate) fn draw(figures: &Figures, directory: &Path) -> Result<()> {
    for chart in &CHARTS {
        if let Some(svg) = chart.draw(figures) {
            fs::create_dir_all(directory)?;
            fs::write(directory.join(chart.file), svg)?;
            eprintln!("drew {}", directory.join(chart.file).display());
        }
    }
    Ok(())
}

impl Chart {
    fn draw(&self, figures: &Figures) -> Option<String> {
        let (title, height) = (self.title, TOP + self.rows.len() * ROW_HEIGHT);
        let mut lines = vec![
            format!(
                r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="13">"#
            ),
            r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
            format!(r#"<text x="12" y="24" font-size="15" font-weight="bold">{title}</text>"#),
        ];
        for (&(table, metric, label), y) in self.rows.iter().zip((TOP..).step_by(ROW_HEIGHT)) {
            let row = figures.rows(table).find(|row| row.metric == metric)?;
            let summaries = [row.summary(SERIES[0].0)?, row.summary(SERIES[1].0)?];
            let scale = LONGEST_BAR / summaries[0].highest.max(summaries[1].highest);
            lines.push(format!(r#"<text x="12" y="{}">{label}</text>"#, y + BAR_HEIGHT + 4));
            for (place, ((subject, colour), summary)) in
                SERIES.into_iter().zip(summaries).enumerate()
            {
                let caption = format!("{subject} {}", metric.format(summary.median));
                lines.extend(bar(summary, scale, y + place * (BAR_HEIGHT + 1), colour, &caption));
            }
        }
        Some(lines.join("\n") + "\n</svg>\n")
    }
}

/// As long as the median, with a line from the lowest run to the highest.
fn bar(summary: Summary, scale: f64, y: usize, colour: &str, caption: &str) -> [String; 3] {
    let (width, middle) = (summary.median * scale, y + BAR_HEIGHT / 2);
    let [from, to] = [summary.lowest, summary.highest].map(|value| BARS_START + value * scale);
    [
        format!(
            r#"<rect x="{BARS_START}" y="{y}" width="{width:.1}" height="{BAR_HEIGHT}" fill="{colour}"/>"#
        ),
        format!(r#"<path d="M{from:.1} {middle}H{to:.1}" stroke="black"/>"#),
        format!(r#"<text x="{:.1}" y="{}">{caption}</text>"#, to + 6.0, middle + 4),
    ]
}
