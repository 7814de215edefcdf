//! One server of a collection, as the collection's pages and its MCP endpoint show it.

use mcpdex_catalog::{Collection, Placement, StoredVersion};
use mcpdex_model::{ServerName, Slug, VersionSelector};

use crate::{Answer, Audience, Problem, Registry, ServerView};

/// Why a collection does not serve a server.
pub struct Absence {
    pub why: &'static str,
    pub can_be_requested: bool,
    pub has_review: bool,
}

impl Absence {
    fn of(placement: Placement, can_be_requested: bool) -> Self {
        let why = match placement {
            Placement::Absent => "It is not approved in this collection",
            Placement::Served => "That version is not approved in this collection",
            Placement::Held => "It is held out of this collection until an approver accepts it",
            Placement::BreaksRule => "It breaks a rule of this collection",
            Placement::Excluded => "This collection excludes it",
            Placement::Removed => "An approver has removed it from this collection",
        };
        Self {
            why,
            can_be_requested,
            has_review: matches!(placement, Placement::Held | Placement::BreaksRule),
        }
    }
}

impl Registry {
    pub async fn find_served(
        &self,
        slug: &Slug,
        name: &ServerName,
        version: &VersionSelector,
    ) -> Answer<StoredVersion> {
        let found = self.catalog.served_version(slug, name, version).await?;
        found.ok_or_else(Problem::server_not_found)
    }

    /// Call it after reading a version's observations. A change and its hold are stored together, so
    /// if the version is still served, what was read is not what it is held for.
    pub async fn confirm_served(&self, slug: &Slug, version: &StoredVersion) -> Answer<()> {
        let exact = VersionSelector::Exact(version.version.clone());
        self.find_served(slug, &version.name, &exact).await?;
        Ok(())
    }

    /// Like [`Self::view`], with only the remotes and packages that the collection allows.
    pub async fn served_view(
        &self,
        collection: &Collection,
        name: &ServerName,
        version: &VersionSelector,
    ) -> Answer<ServerView> {
        let spec = &collection.spec;
        let version = self.find_served(&spec.slug, name, version).await?;
        let previews = self.catalog.previews(&version).await?;
        self.confirm_served(&spec.slug, &version).await?;

        let server = self.catalog.allowed_part(spec, &version).await?;
        Ok(ServerView {
            advisories: self.catalog.advisories_of(&version, &server).await?,
            server,
            trust: version.trust()?,
            previews,
            version,
        })
    }

    /// A visitor may read only what is served, so they get one answer for every other name.
    pub async fn absence(
        &self,
        collection: &Collection,
        name: &ServerName,
        audience: Audience,
    ) -> Answer<Absence> {
        if !audience.is_reader() {
            return Ok(Absence::of(Placement::Absent, true));
        }
        let found = self.catalog.placement(collection, name, None).await?;
        Ok(Absence::of(found.placement, found.can_be_requested()))
    }
}
