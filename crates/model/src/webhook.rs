//! What the registry and the publisher's CLI both know of webhooks.

use crate::string_enum;

string_enum! {
    /// What a webhook's receiver expects.
    ///
    /// - `standard`: each change as signed JSON.
    /// - `slack`: messages for an incoming webhook of Slack.
    /// - `teams`: cards for a workflow of Microsoft Teams.
    WebhookFormat {
        Standard = "standard",
        Slack = "slack",
        Teams = "teams",
    }
}

impl WebhookFormat {
    /// Whether people read it. The URL of such a webhook is its only secret.
    pub fn is_chat(self) -> bool {
        self != Self::Standard
    }
}
