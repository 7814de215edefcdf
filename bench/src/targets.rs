//! The targets at ×1, and for the worst entries.

#[derive(Clone, Copy)]
pub enum Database {
    Sqlite,
    Postgres,
}

impl Database {
    pub fn of(url: Option<&String>) -> Self {
        match url {
            Some(_) => Self::Postgres,
            None => Self::Sqlite,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Sqlite => "SQLite",
            Self::Postgres => "PostgreSQL",
        }
    }
}

#[derive(Clone, Copy)]
enum Unit {
    Seconds,
    Milliseconds,
    Megabytes,
    /// The only unit of which more is better.
    PercentOfBare,
}

pub struct Target {
    unit: Unit,
    sqlite: f64,
    postgres: f64,
}

pub const REPEATED_READ: Target = Target::new(Unit::PercentOfBare, 50.0, 50.0);
pub const UNCACHED_LOOK_UP: Target = Target::new(Unit::PercentOfBare, 30.0, 25.0);
pub const UNCACHED_LIST: Target = Target::new(Unit::PercentOfBare, 12.0, 8.0);
pub const PUBLISH_DURING_CRAWL: Target = Target::new(Unit::Milliseconds, 100.0, 250.0);
pub const FIRST_CRAWL: Target = Target::new(Unit::Seconds, 130.0, 150.0);
pub const INDEX_REBUILD: Target = Target::new(Unit::Seconds, 10.0, 10.0);

pub const AUDIT: Target = Target::new(Unit::Milliseconds, 200.0, 200.0);
pub const ADVISORY_IMPORT: Target = Target::new(Unit::Seconds, 60.0, 60.0);
pub const ADVISORY_MEMORY: Target = Target::new(Unit::Megabytes, 100.0, 100.0);

pub const REQUEST_CPU_SECONDS: f64 = 0.25;
pub const REQUEST_CPU: Target =
    Target::new(Unit::Seconds, REQUEST_CPU_SECONDS, REQUEST_CPU_SECONDS);
pub const PUBLISH_WAIT: Target = Target::new(Unit::Seconds, 1.0, 1.0);
pub const MEMORY: Target = Target::new(Unit::Megabytes, 500.0, 500.0);

impl Target {
    const fn new(unit: Unit, sqlite: f64, postgres: f64) -> Self {
        Self {
            unit,
            sqlite,
            postgres,
        }
    }

    /// The amount with its unit, and with the target if there is one for this database.
    pub fn describe(&self, amount: f64, database: Option<Database>) -> String {
        let (figure, unit) = match self.unit {
            Unit::Seconds => (format!("{amount:.2} s"), " s"),
            Unit::Milliseconds => (format!("{amount:.0} ms"), " ms"),
            Unit::Megabytes => (format!("{amount:.0} MB"), " MB"),
            Unit::PercentOfBare => (format!("{amount:.1}% of bare"), "%"),
        };
        let limit = match database {
            Some(Database::Sqlite) => self.sqlite,
            Some(Database::Postgres) => self.postgres,
            None => return figure,
        };

        let is_met = match self.unit {
            Unit::PercentOfBare => amount >= limit,
            _ => amount <= limit,
        };
        if is_met {
            format!("{figure} (target {limit}{unit})")
        } else {
            format!("**{figure}** (MISSES {limit}{unit})")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_database_has_its_own_target() {
        let describe = |database| UNCACHED_LOOK_UP.describe(27.0, database);

        assert_eq!(describe(None), "27.0% of bare");
        assert_eq!(
            describe(Some(Database::Sqlite)),
            "**27.0% of bare** (MISSES 30%)"
        );
        assert_eq!(
            describe(Some(Database::Postgres)),
            "27.0% of bare (target 25%)"
        );
    }
}
