//! Tokens: opaque, recognisable by their prefix, and stored only as hashes.

use std::time::Duration;

use mcpdex_model::{
    Timestamp,
    grant::{Grant, LoginMethod},
    json,
};

use crate::{Catalog, CatalogError, Result};

const PREFIX: &str = "mcpdex_";

pub struct IssuedToken {
    pub id: String,
    /// Shown once.
    pub secret: String,
    pub expires_at: Option<Timestamp>,
}

#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenInfo {
    pub id: String,
    pub label: String,
    #[serde(flatten)]
    pub grant: Grant,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

pub(crate) fn random_hex(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|error| {
        CatalogError::Unusable(format!("the system gave no random bytes: {error}"))
    })?;
    Ok(hex::encode(random))
}

impl Catalog {
    pub async fn issue_token(
        &self,
        mut grant: Grant,
        label: &str,
        lifetime: Option<Duration>,
    ) -> Result<IssuedToken> {
        let now = Timestamp::now();
        let token = IssuedToken {
            id: random_hex(6)?,
            secret: format!("{PREFIX}{}", random_hex(32)?),
            expires_at: lifetime.map(|time| now + time),
        };
        if grant.method == LoginMethod::Token {
            grant.subject.clone_from(&token.id);
        }
        let insert = sql!(
            "INSERT INTO tokens (id, digest, label, permissions, created_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6)",
            &token.id,
            json::sha256(token.secret.as_bytes()),
            label,
            json::to_string(&grant),
            now,
            token.expires_at,
        );
        insert.run(self).await?;
        Ok(token)
    }

    /// `None` for a token that is unknown, expired or revoked.
    pub async fn authenticate(&self, secret: &str) -> Result<Option<Grant>> {
        let query = "SELECT permissions FROM tokens WHERE digest = $1 AND (expires_at IS NULL OR expires_at > $2)";
        sql!(query, json::sha256(secret.as_bytes()), Timestamp::now())
            .json(self)
            .await
    }

    /// Those that still work, oldest first.
    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        let read = |(id, label, grant, created_at, expires_at): (
            String,
            String,
            String,
            i64,
            Option<i64>,
        )| {
            Ok(TokenInfo {
                id,
                label,
                grant: serde_json::from_str(&grant)?,
                created_at: Timestamp(created_at),
                expires_at: expires_at.map(Timestamp),
            })
        };
        let query = "SELECT id, label, permissions, created_at, expires_at FROM tokens WHERE expires_at IS NULL OR expires_at > $1 ORDER BY created_at";
        sql!(query, Timestamp::now())
            .all(self)
            .await?
            .into_iter()
            .map(read)
            .collect()
    }

    /// Takes a token's id or the token itself, and tells whether there was one.
    pub async fn revoke_token(&self, id_or_secret: &str) -> Result<bool> {
        let delete = sql!(
            "DELETE FROM tokens WHERE id = $1 OR digest = $2",
            id_or_secret,
            json::sha256(id_or_secret.as_bytes())
        );
        Ok(delete.run(self).await? > 0)
    }
}
