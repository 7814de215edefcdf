//! The pin that an approved request leaves. A later request can move it, unlike a pin in the file.

use std::borrow::Cow;

use mcpdex_model::{ServerName, Version, collection::CollectionSpec};

use super::review::requested_version;
use crate::{Collection, Result, sql::On};

impl Collection {
    pub(super) fn pin_of_request(&self, name: &ServerName) -> Option<&str> {
        let mut selectors = self.beyond_file.iter();
        let selector = selectors.find(|selector| selector.name == name.as_str())?;
        selector.version.as_deref()
    }

    /// What a request for this name is judged by, because approving it replaces that pin.
    pub(super) fn without_pin_of_request(&self, name: &ServerName) -> Cow<'_, CollectionSpec> {
        let mut spec = Cow::Borrowed(&self.spec);
        if self.pin_of_request(name).is_some() {
            let servers = &mut spec.to_mut().servers;
            servers.retain(|selector| selector.name != name.as_str());
        }
        spec
    }

    /// The latest version, if a request has pinned another.
    pub(super) async fn newer_version(
        &self,
        name: &ServerName,
        on: On<'_>,
    ) -> Result<Option<Version>> {
        let Some(pin) = self.pin_of_request(name) else {
            return Ok(None);
        };
        let spec = self.without_pin_of_request(name);
        let latest = requested_version(&spec, name, on).await?;
        let latest = latest.map(|stored| stored.version);
        Ok(latest.filter(|latest| latest.as_str() != pin))
    }
}
