//! Collects the figures, and lays them out.

use std::time::Instant;

/// The figures for one size of catalogue.
pub struct Column {
    heading: String,
    figures: Vec<Figure>,
}

struct Figure {
    /// What was measured.
    label: &'static str,
    value: String,
}

impl Column {
    pub fn new(heading: String) -> Self {
        Self {
            heading,
            figures: Vec::new(),
        }
    }

    /// Adds a figure, and shows it at once, because a whole run takes many minutes.
    pub fn add(&mut self, label: &'static str, value: String) {
        eprintln!("{label}: {value}");
        self.figures.push(Figure { label, value });
    }

    /// Does the work, and adds the time that it took.
    pub fn add_time<T>(
        &mut self,
        label: &'static str,
        work: impl FnOnce() -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let started = Instant::now();
        let result = work()?;

        self.add(label, format!("{:.2} s", started.elapsed().as_secs_f64()));
        Ok(result)
    }

    /// Every column has its figures in the same order, but one without the crawl ends sooner.
    fn value(&self, row: usize) -> &str {
        self.figures.get(row).map_or("", |figure| &figure.value)
    }
}

pub fn markdown(cores: usize, columns: &[Column]) -> String {
    let headings = columns.iter().map(|column| column.heading.as_str());
    let mut lines = vec![
        markdown_row(&format!("Work, on {cores} cores"), headings),
        markdown_row("---", columns.iter().map(|_| "---")),
    ];

    if let Some(longest) = columns.iter().max_by_key(|column| column.figures.len()) {
        for (row, figure) in longest.figures.iter().enumerate() {
            let values = columns.iter().map(|column| column.value(row));
            lines.push(markdown_row(figure.label, values));
        }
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
    fn a_shorter_column_ends_in_empty_cells() {
        let mut small = Column::new("×1".to_owned());
        small.add("Import", "1 s".to_owned());
        small.add("Crawl", "2 s".to_owned());
        let mut large = Column::new("×10".to_owned());
        large.add("Import", "9 s".to_owned());

        let expected = [
            "| Work, on 2 cores | ×1 | ×10 |",
            "| --- | --- | --- |",
            "| Import | 1 s | 9 s |",
            "| Crawl | 2 s |  |",
        ];
        assert_eq!(markdown(2, &[small, large]), expected.join("\n"));
    }
}
