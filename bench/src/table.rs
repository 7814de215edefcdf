//! Collects the figures, and lays them out.

use std::time::Instant;

use anyhow::ensure;
use mcpdex_model::text::one_line;

use crate::targets::{Database, Target};

const MAX_ERROR_CHARS: usize = 700;

/// The figures for one catalogue.
pub struct Column {
    heading: String,
    /// Whose targets apply. `None` at a size that has none.
    targets: Option<Database>,
    figures: Vec<Figure>,
    failures: usize,
}

struct Figure {
    /// What was measured.
    label: String,
    value: String,
}

impl Column {
    pub fn new(heading: String, targets: Option<Database>) -> Self {
        eprintln!("# {heading}");
        Self {
            heading,
            targets,
            figures: Vec::new(),
            failures: 0,
        }
    }

    /// Adds a figure, and shows it at once, because a whole run takes many minutes.
    pub fn add(&mut self, label: &str, value: String) {
        eprintln!("{label}: {value}");
        let label = label.to_owned();
        self.figures.push(Figure { label, value });
    }

    pub fn add_failure(&mut self, label: &str, why: &str) {
        self.failures += 1;
        self.add(label, format!("FAILED: {}", one_line(why, MAX_ERROR_CHARS)));
    }

    /// Adds a figure, or why there is none.
    pub fn add_result(&mut self, label: &str, value: anyhow::Result<String>) {
        match value {
            Ok(value) => self.add(label, value),
            Err(error) => self.add_failure(label, &format!("{error:#}")),
        }
    }

    /// Does work that adds figures. If it fails, that is one more row, and the run goes on.
    pub fn attempt<T>(
        &mut self,
        label: &str,
        work: impl FnOnce(&mut Self) -> anyhow::Result<T>,
    ) -> Option<T> {
        work(self)
            .map_err(|error| self.add_failure(label, &format!("{error:#}")))
            .ok()
    }

    /// Does the work, and adds the time that it took.
    pub fn add_time<T>(
        &mut self,
        label: &str,
        work: impl FnOnce() -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let started = Instant::now();
        let result = work()?;

        self.add(label, format!("{:.2} s", started.elapsed().as_secs_f64()));
        Ok(result)
    }

    /// The amount, with how it stands to its target.
    pub fn judge(&self, target: &Target, amount: f64) -> String {
        target.describe(amount, self.targets)
    }

    fn value(&self, label: &str) -> &str {
        let figure = self.figures.iter().find(|figure| figure.label == label);
        figure.map_or("", |figure| &figure.value)
    }
}

pub fn print(columns: &[Column]) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    println!("{}\n", markdown(cores, columns));
}

/// A missed target is a result. A figure that could not be measured is an error.
pub fn ensure_measured(columns: &[Column]) -> anyhow::Result<()> {
    let failures: usize = columns.iter().map(|column| column.failures).sum();
    ensure!(failures == 0, "rows that say FAILED: {failures}");
    Ok(())
}

fn markdown(cores: usize, columns: &[Column]) -> String {
    let headings = columns.iter().map(|column| column.heading.as_str());
    let mut lines = vec![
        markdown_row(&format!("Work, on {cores} cores"), headings),
        markdown_row("---", columns.iter().map(|_| "---")),
    ];

    let mut labels = Vec::new();
    for figure in columns.iter().flat_map(|column| &column.figures) {
        if !labels.contains(&&figure.label) {
            labels.push(&figure.label);
        }
    }
    for label in labels {
        let values = columns.iter().map(|column| column.value(label));
        lines.push(markdown_row(label, values));
    }

    lines.join("\n")
}

fn markdown_row<'a>(label: &str, cells: impl Iterator<Item = &'a str>) -> String {
    let mut row = format!("| {label} |");
    for cell in cells {
        row += &format!(" {cell} |");
    }
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_costs_only_its_own_row() {
        let mut small = Column::new("×1".to_owned(), None);
        small.attempt::<()>("Crawl", |_| anyhow::bail!("it did not end"));
        small.add("Export", "1 s".to_owned());
        let mut large = Column::new("×10".to_owned(), None);
        large.add("Export", "9 s".to_owned());
        let columns = [small, large];

        let expected = [
            "| Work, on 2 cores | ×1 | ×10 |",
            "| --- | --- | --- |",
            "| Crawl | FAILED: it did not end |  |",
            "| Export | 1 s | 9 s |",
        ];
        assert_eq!(markdown(2, &columns), expected.join("\n"));
        assert!(ensure_measured(&columns).is_err());
    }
}
