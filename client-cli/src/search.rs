//! `search`: finds servers by their words.

use mcpdex_cli::print_line;
use mcpdex_model::{json::Lenient, name::url_segment, text::one_line};
use serde_json::Value;

use crate::{
    exit::{Exit, Failure},
    registry::{OWN_PATH, Registry, required_list},
};

const MAX_LINE_CHARS: usize = 200;

#[derive(clap::Args)]
pub struct Search {
    /// What the server should do. A collection is searched by name
    #[arg(required = true)]
    text: Vec<String>,

    /// How many servers to show
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..=100))]
    limit: u8,
}

impl Search {
    pub async fn run(self, registry: &Registry) -> Result<Exit, Failure> {
        let text = url_segment(&self.text.join(" "));
        let limit = self.limit;

        let hits: Vec<Value> = if registry.is_collection() {
            let path = format!("/v0.1/servers?version=latest&limit={limit}&search={text}");
            let answer = registry.get(&path).await?;
            let entries = required_list(&answer, "servers")?.iter();
            entries.map(|entry| entry["server"].clone()).collect()
        } else {
            let path = format!("{OWN_PATH}/search?limit={limit}&q={text}");
            required_list(&registry.get(&path).await?, "hits")?.to_vec()
        };

        for hit in &hits {
            print_line(&describe(hit));
        }
        print_line(if hits.is_empty() {
            "No server matches."
        } else {
            "\nAdd one with `mcpdex-client add NAME --client ID`."
        });
        Ok(Exit::Success)
    }
}

fn describe(hit: &Value) -> String {
    let mut remarks = Vec::new();
    if hit["advisories"].get("malware").is_some() {
        remarks.push("malware");
    } else if hit["advisories"]
        .as_object()
        .is_some_and(|counts| !counts.is_empty())
    {
        remarks.push("has advisories");
    }
    if hit.flag("deprecated") {
        remarks.push("deprecated");
    }
    if hit["answers"] == false {
        remarks.push("does not answer");
    }

    let line = |member| one_line(hit.text(member), MAX_LINE_CHARS);
    let mut heading = format!("{} {}", line("name"), line("version"));
    if !remarks.is_empty() {
        heading += &format!(" ({})", remarks.join(", "));
    }
    format!("{heading}\n    {}", line("description"))
}
