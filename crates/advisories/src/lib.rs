//! Security advisories in the OSV format. Nothing here does I/O.
//!
//! - [`Record`] reads one file of a dump, and gives a [`Flaw`] for each package that it is about.
//! - [`Ecosystem`] knows the order of each package registry's versions.
//! - [`verdict`] says whether a version is affected.
//! - [`PackageFlaws`] merges the flaws of one package into advisories.

mod ecosystem;
mod flaws;
mod matching;
mod record;
#[cfg(test)]
mod tests;

pub use ecosystem::Ecosystem;
pub use flaws::{Flaw, PackageFlaws};
pub use matching::{Verdict, verdict};
pub use record::Record;
