//! The catalogue in figures.

use askama::Template;
use mcpdex_catalog::NewNames;
use mcpdex_model::Timestamp;
use mcpdex_search::{Facet, Query, Sort};
use mcpdex_service::{Answer, Call};

use crate::{
    page::{Layout, html, with_query},
    wording,
};

const WIDTH: i64 = 600;
const HEIGHT: i64 = 160;

struct Bar {
    text: String,
    href: String,
    count: usize,
    percent: f64,
}

#[derive(Template)]
#[template(path = "stats.html")]
struct Stats {
    layout: Layout,
    total: usize,
    charts: Vec<(&'static str, Vec<Bar>)>,
    /// The points of the line, the first date, and how many names there have been.
    growth: Option<(String, String, usize)>,
}

pub async fn show(call: Call) -> Answer {
    let mut all = call
        .registry
        .search
        .run(Query {
            sort: Sort::Newest,
            ..Query::new("", 0)
        })
        .await?;
    let chart = |facet: Facet| {
        let values = all.facets.remove(&facet).unwrap_or_default();
        let sum = values.iter().map(|(_, count)| count).sum::<usize>() as f64;
        let bar = |(value, count): (String, usize)| Bar {
            text: wording::facet_value(facet, &value),
            href: with_query("/search", [(facet.as_str(), value.as_str())]),
            count,
            percent: (count as f64 * 1000.0 / sum).round() / 10.0,
        };
        (
            wording::facet(facet),
            values.into_iter().take(10).map(bar).collect(),
        )
    };
    let charts = [
        Facet::Outcome,
        Facet::Era,
        Facet::Auth,
        Facet::Kind,
        Facet::PackageType,
        Facet::Verified,
    ]
    .map(chart)
    .into();
    let growth = growth(&call.registry.catalog.new_names_by_day().await?);
    html(&Stats {
        layout: Layout::new(&call, "The catalogue in figures"),
        total: all.total,
        charts,
        growth,
    })
}

fn growth(new_names: &[NewNames]) -> Option<(String, String, usize)> {
    let (first, total) = (
        new_names.first()?.day,
        new_names.iter().map(|new| new.count).sum::<i64>().max(1),
    );
    let (span, mut so_far) = (
        (Timestamp::now().day().max(new_names.last()?.day) - first).max(1),
        0,
    );
    let mut points = format!("0,{HEIGHT}");
    for NewNames { day, count } in new_names {
        let (x, before) = (
            (day - first) * WIDTH / span,
            HEIGHT - so_far * (HEIGHT - 4) / total,
        );
        so_far += count;
        points += &format!(
            " {x},{before} {x},{}",
            HEIGHT - so_far * (HEIGHT - 4) / total
        );
    }
    Some((
        format!("{points} {WIDTH},4 {WIDTH},{HEIGHT}"),
        Timestamp::from_day(first).date(),
        total as usize,
    ))
}
