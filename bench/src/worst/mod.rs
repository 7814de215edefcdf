//! Measures what the worst entries that the limits allow cost everybody else.

mod endpoints;
mod entries;
mod large_lists;
mod many_entries;
mod routes;
mod scene;
mod transfers;

use std::time::{Duration, Instant};

use clap::ValueEnum;

use self::scene::Stage;
use crate::{
    product::{Product, Programs},
    table::Column,
    targets::Database,
};

#[derive(clap::Args)]
pub struct WorstSettings {
    /// For `worst`: only these cases [default: all]
    #[arg(long, value_delimiter = ',')]
    cases: Vec<Case>,

    /// For `worst`: the size of each case, in percent, for a quick trial
    #[arg(long, value_name = "PERCENT", default_value_t = 100,
          value_parser = clap::value_parser!(u8).range(1..=100))]
    worst_scale: u8,

    /// For `worst`: the seconds after which a case is given up
    #[arg(long, value_name = "N", default_value_t = 300)]
    case_seconds: u64,
}

/// In the order in which they run. `Everything` is last, because it selects the others' servers.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
    /// A tool list of 9 MB, on one remote and on 16
    Tools,
    /// Large lists of prompts and skills
    Prompts,
    /// 50 servers with such tools, held by a collection
    Held,
    /// 100 names on one URL whose tools change
    Shared,
    /// Erasing a name with 1,600 versions
    Erase,
    /// Excluding a mirrored name with 3,000 versions
    Exclude,
    /// Publishing to a collection's member with 9,000 versions
    Member,
    /// Looking up 200 subjects that many servers list
    Lookup,
    /// 75 versions with the longest URLs
    Urls,
    /// Importing and exporting large lists
    Export,
    /// A collection of 10,000 servers
    Everything,
}

impl Case {
    fn name(self) -> String {
        let value = self.to_possible_value();
        value.map_or_else(String::new, |value| value.get_name().to_owned())
    }

    fn measure(self, stage: &Stage, column: &mut Column) -> anyhow::Result<()> {
        match self {
            Self::Tools => large_lists::tools(stage, column),
            Self::Prompts => large_lists::prompts_and_skills(stage, column),
            Self::Held => large_lists::held(stage, column),
            Self::Shared => large_lists::shared(stage, column),
            Self::Erase => many_entries::erase(stage, column),
            Self::Exclude => transfers::exclude(stage, column),
            Self::Member => many_entries::member(stage, column),
            Self::Lookup => many_entries::lookup(stage, column),
            Self::Urls => transfers::long_urls(stage, column),
            Self::Export => transfers::export(stage, column),
            Self::Everything => many_entries::everything(stage, column),
        }
    }
}

/// On SQLite each case has a database of its own. On PostgreSQL they share the one that is given.
pub fn measure(
    settings: &WorstSettings,
    programs: &Programs,
    database_url: Option<&String>,
) -> anyhow::Result<Column> {
    let database = Database::of(database_url);
    let heading = format!(
        "{}, the worst entries at {}%",
        database.name(),
        settings.worst_scale
    );
    let mut column = Column::new(heading, Some(database));
    let first = Product::new(&programs.without_model(), database_url.cloned())?;

    let is_chosen = |case: &&Case| settings.cases.is_empty() || settings.cases.contains(case);
    for case in Case::value_variants().iter().filter(is_chosen) {
        let name = case.name();
        let started = Instant::now();

        column.attempt(&format!("{name}: the rest"), |column| {
            let product = match database {
                Database::Sqlite => first.empty_twin()?,
                Database::Postgres => first.clone(),
            };
            let stage = Stage {
                name: name.clone(),
                product: product.with_timeout(Duration::from_secs(settings.case_seconds)),
                percent: settings.worst_scale.into(),
            };

            let measured = case.measure(&stage, column);
            measured.map_err(|error| stage.explain(error))
        });
        eprintln!("({name} took {:.0} s)", started.elapsed().as_secs_f64());
    }
    Ok(column)
}
