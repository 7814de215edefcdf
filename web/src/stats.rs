//! The catalogue in figures.

use actix_web::web::Data;
use askama::Template;
use mcpdex_catalog::NewNames;
use mcpdex_model::Timestamp;
use mcpdex_search::Facet;
use mcpdex_service::{Answer, Registry};

use crate::{
    links::Href,
    page::{Layout, html},
    search_filters::values_path,
    server_list::count_all,
    wording,
};

const CHARTED_FACETS: [Facet; 6] = [
    Facet::Outcome,
    Facet::Era,
    Facet::Auth,
    Facet::Kind,
    Facet::PackageType,
    Facet::Verified,
];
const MAX_BARS: usize = 10;

/// The size of the growth chart, as in the `viewBox` of `stats.html`.
const WIDTH: i64 = 600;
const HEIGHT: i64 = 160;
const TOP_MARGIN: i64 = 4;

#[derive(Template)]
#[template(path = "stats.html")]
struct StatsPage {
    layout: Layout,
    total: usize,
    charts: Vec<BarChart>,
    growth: Option<GrowthChart>,
}

pub async fn show(registry: Data<Registry>, layout: Layout) -> Answer {
    let mut all = count_all(&registry).await?;
    // Every observed server has exactly one outcome.
    let outcomes = all.facets.get(&Facet::Outcome).into_iter().flatten();
    let observed: usize = outcomes.map(|(_, count)| count).sum();

    let mut charts = Vec::new();
    for facet in CHARTED_FACETS {
        let values = all.facets.remove(&facet).unwrap_or_default();
        let chart = match facet {
            Facet::Outcome | Facet::Era | Facet::Auth => {
                BarChart::new(facet, &values, observed, "observed server")
            }
            _ => BarChart::new(facet, &values, all.total, "listed server"),
        };
        charts.push(chart);
    }

    let new_names = registry.catalog.new_names_by_day().await?;
    html(&StatsPage {
        layout: layout.titled("The catalogue in figures"),
        total: all.total,
        charts,
        growth: GrowthChart::new(&new_names, Timestamp::now().day()),
    })
}

struct BarChart {
    title: &'static str,
    /// What the percentages are of, such as "1,200 observed servers".
    whole: String,
    bars: Vec<Bar>,
    /// The page of all values, if some have no bar.
    more_href: Option<String>,
}

struct Bar {
    text: String,
    href: String,
    count: usize,
    /// Rounded to one decimal.
    percent: f64,
    /// Every server that the chart counts has this value.
    is_whole: bool,
}

impl Bar {
    /// Rounding must not turn a few into none, or nearly all into all.
    fn share(&self) -> String {
        if self.percent == 0.0 {
            "<0.1%".into()
        } else if self.percent == 100.0 && !self.is_whole {
            ">99.9%".into()
        } else {
            format!("{}%", self.percent)
        }
    }
}

impl BarChart {
    /// A server can have several values or none, so their sum is not the number of `servers`.
    fn new(facet: Facet, values: &[(String, usize)], servers: usize, noun: &str) -> Self {
        let mut bars = Vec::new();
        for (value, count) in values.iter().take(MAX_BARS) {
            bars.push(Bar {
                text: wording::facet_value(facet, value),
                href: Href::to("/search").param(facet.as_str(), value).into(),
                count: *count,
                percent: (*count as f64 * 1000.0 / servers.max(1) as f64).round() / 10.0,
                is_whole: *count == servers,
            });
        }
        Self {
            title: wording::facet(facet),
            whole: wording::counted(servers, noun),
            bars,
            more_href: (values.len() > MAX_BARS).then(|| values_path(facet)),
        }
    }
}

/// How the number of names has grown, as a filled line with a step for each day.
struct GrowthChart {
    /// The corners of an SVG polygon.
    points: String,
    first_date: String,
    names: usize,
}

impl GrowthChart {
    /// `new_names` is oldest first. There is no chart if it is empty.
    fn new(new_names: &[NewNames], today: i64) -> Option<Self> {
        let first_day = new_names.first()?.day;
        let last_day = new_names.last()?.day.max(today);
        let days = (last_day - first_day).max(1);
        let total = new_names.iter().map(|new| new.count).sum::<i64>().max(1);
        let y_of = |names: i64| HEIGHT - names * (HEIGHT - TOP_MARGIN) / total;

        let mut points = vec![format!("0,{HEIGHT}")];
        let mut names_so_far = 0;
        for new in new_names {
            let x = (new.day - first_day) * WIDTH / days;
            points.push(format!("{x},{}", y_of(names_so_far)));
            names_so_far += new.count;
            points.push(format!("{x},{}", y_of(names_so_far)));
        }
        points.push(format!("{WIDTH},{TOP_MARGIN}"));
        points.push(format!("{WIDTH},{HEIGHT}"));

        Some(Self {
            points: points.join(" "),
            first_date: Timestamp::from_day(first_day).date(),
            names: total as usize,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_not_rounded_to_none_or_to_all() {
        let values = [1, 1000, 2999, 3000].map(|count| (count.to_string(), count));
        let chart = BarChart::new(Facet::Kind, &values, 3000, "server");
        let shares: Vec<String> = chart.bars.iter().map(Bar::share).collect();
        assert_eq!(shares, ["<0.1%", "33.3%", ">99.9%", "100%"]);
    }

    #[test]
    fn growth_steps_up_on_each_day_with_new_names() {
        let new_names = [NewNames { day: 0, count: 1 }, NewNames { day: 5, count: 3 }];
        let chart = GrowthChart::new(&new_names, 10).unwrap();

        assert_eq!(
            chart.points,
            "0,160 0,160 0,121 300,121 300,4 600,4 600,160"
        );
        assert_eq!(chart.first_date, "1970-01-01");
        assert_eq!(chart.names, 4);
        assert!(GrowthChart::new(&[], 10).is_none());
    }
}
