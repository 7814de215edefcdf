//! Measures the loading of a dump with the size and shape of OSV's dump for npm.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    time::Duration,
};

use anyhow::ensure;
use fastrand::Rng;
use flate2::{Compression, write::DeflateEncoder};
use mcpdex_model::{json::Lenient, name::short};
use rawzip::{CompressionMethod, ZipArchiveWriter};
use serde_json::{Value, json};

use super::Run;
use crate::{
    catalogue::{self, ENDPOINTS, SERVERS},
    process::Finished,
    table::Column,
    targets,
    words::{text, words},
};

/// At size 1.
const RECORDS: usize = 250_000;
/// One record in this many is of a flaw. The others are of malware.
const FLAW_ONE_IN: usize = 25;
/// One record in this many is for a package of the catalogue.
const LISTED_ONE_IN: usize = 505;

const DATE: &str = "2026-09-01T00:00:00Z";
const TIMEOUT: Duration = Duration::from_secs(240);

pub fn measure(run: &Run, column: &mut Column) -> anyhow::Result<()> {
    let records = RECORDS * run.servers / SERVERS;
    let one = load(run, 1)?;
    let all = load(run, records)?;

    let time = column.judge(&targets::ADVISORY_IMPORT, all.seconds);
    column.add(&format!("Loading {records} advisories"), time);

    let more = all.peak_megabytes - one.peak_megabytes;
    column.add(
        "Its memory, above that of loading one",
        column.judge(&targets::ADVISORY_MEMORY, more),
    );
    Ok(())
}

fn load(run: &Run, records: usize) -> anyhow::Result<Finished> {
    let path = run.product.path("all.zip");
    write_dump(&path, records)?;

    let mut printed = Vec::new();
    let product = run.product.with_timeout(TIMEOUT);
    let finished = product.run_into("advisories import all.zip --json", &mut printed)?;
    fs::remove_file(path)?;

    let read = &serde_json::from_slice::<Value>(&printed)?["records"];
    ensure!(*read == records, "it read {read} of {records} records");
    Ok(finished)
}

fn write_dump(path: &Path, records: usize) -> anyhow::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    let mut archive = ZipArchiveWriter::new(&mut file);
    // Making an encoder takes longer than packing a record.
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
    let mut random = Rng::with_seed(1);

    for number in 0..records {
        let record = record(&mut random, number);
        let name = format!("{}.json", record.text("id"));
        let (mut entry, config) = archive
            .new_file(name.as_str())
            .compression_method(CompressionMethod::DEFLATE)
            .start()?;

        let mut writer = config.wrap(&mut encoder);
        writer.write_all(&serde_json::to_vec(&record)?)?;
        let (_, descriptor) = writer.finish()?;
        entry.write_all(&encoder.reset(Vec::new())?)?;
        entry.finish(descriptor)?;
    }

    Ok(archive.finish()?.flush()?)
}

fn record(random: &mut Rng, number: usize) -> Value {
    let package = if (number + 1).is_multiple_of(LISTED_ONE_IN) {
        short(&catalogue::name(ENDPOINTS + number / LISTED_ONE_IN)).to_owned()
    } else {
        format!("{}-x{number}", words(random, 1..3, "-"))
    };

    let mut record = if (number + 1).is_multiple_of(FLAW_ONE_IN) {
        flaw(random, number, &package)
    } else {
        malware(random, number, &package)
    };
    record["schema_version"] = json!("1.7.3");
    record["published"] = json!(DATE);
    record["modified"] = json!(DATE);
    record["references"] =
        json!([{"type": "ADVISORY", "url": format!("https://advisories.example/{number}")}]);
    record
}

fn malware(random: &mut Rng, number: usize, package: &str) -> Value {
    let events = json!([{"introduced": "0"}]);
    let hash = format!("{:032x}{:032x}", random.u128(..), random.u128(..));

    json!({
        "id": format!("MAL-2026-{number}"),
        "aliases": [github_id(number)],
        "summary": format!("Malicious code in {package} (npm)"),
        "details": format!("## Source: scanner ({hash})\n{}", text(random, 600)),
        "affected": [affected(package, &events)],
        "database_specific": {"malicious-packages-origins": [{
            "source": "scanner",
            "id": github_id(number),
            "sha256": hash,
            "import_time": DATE,
            "modified_time": DATE,
            "ranges": [{"type": "SEMVER", "events": events}],
        }]},
    })
}

fn flaw(random: &mut Rng, number: usize, package: &str) -> Value {
    let events = json!([{"introduced": "0"}, {"fixed": "1.2.0"}]);
    let vector = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N";

    json!({
        "id": github_id(number),
        "aliases": [format!("CVE-2026-{number}")],
        "summary": words(random, 5..12, " "),
        "details": text(random, 1500),
        "severity": [{"type": "CVSS_V3", "score": vector}],
        "affected": [affected(package, &events)],
        "database_specific": {"severity": "HIGH", "cwe_ids": ["CWE-22"]},
    })
}

fn affected(package: &str, events: &Value) -> Value {
    json!({
        "package": {"ecosystem": "npm", "name": package, "purl": format!("pkg:npm/{package}")},
        "ranges": [{"type": "SEMVER", "events": events}],
    })
}

/// Like the real ones, those of numbers in a row lie far apart.
fn github_id(number: usize) -> String {
    let digits = format!(
        "{:012x}",
        (number as u64).wrapping_mul(0x9e37_79b9_7f4b) % (1 << 48)
    );
    format!("GHSA-{}-{}-{}", &digits[..4], &digits[4..8], &digits[8..])
}
