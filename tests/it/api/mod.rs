//! The official registry's contract, and where we differ from it on purpose.

mod change_log;
mod conventions;
mod document;
mod lists;
mod publishing;
mod validation;
mod versions;

const NAME: &str = "com.example/weather";
/// The path of the server named [`NAME`].
const PATH: &str = "/v0.1/servers/com.example%2Fweather";
/// The key in `_meta` under which a publisher may put anything.
const PROVIDED: &str = "io.modelcontextprotocol.registry/publisher-provided";
