//! Tokens: opaque, recognisable by their prefix, and stored only as hashes.

use std::time::Duration;

use mcpdex_model::{
    Timestamp,
    grant::{Grant, LoginMethod},
    json,
};

use crate::{Catalog, Result, random::random_hex, tx::Tx};

const PREFIX: &str = "mcpdex_";
const ID_BYTES: usize = 6;
const SECRET_BYTES: usize = 32;

pub struct IssuedToken {
    pub id: String,
    /// It is not stored, so it can be shown only now.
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

impl TokenInfo {
    /// An operator's token is named by its label.
    pub fn into_grant(self) -> Grant {
        let mut grant = self.grant;
        if grant.method == LoginMethod::Token && !self.label.is_empty() {
            grant.name = Some(self.label);
        }
        grant
    }
}

#[derive(sqlx::FromRow)]
struct TokenRow {
    id: String,
    label: String,
    permissions: String,
    created_at: i64,
    expires_at: Option<i64>,
}

impl TokenRow {
    fn parse(self) -> Result<TokenInfo> {
        Ok(TokenInfo {
            id: self.id,
            label: self.label,
            grant: serde_json::from_str(&self.permissions)?,
            created_at: Timestamp(self.created_at),
            expires_at: self.expires_at.map(Timestamp),
        })
    }
}

impl Catalog {
    /// Without a lifetime, the token works until it is revoked.
    pub async fn issue_token(
        &self,
        mut grant: Grant,
        label: &str,
        lifetime: Option<Duration>,
    ) -> Result<IssuedToken> {
        let mut tx = self.begin().await?;

        // A namespace may have been transferred since the login's proofs were accepted.
        for proof in &grant.proofs {
            tx.check_proof(proof).await?;
        }

        let token = IssuedToken {
            id: random_hex(ID_BYTES)?,
            secret: format!("{PREFIX}{}", random_hex(SECRET_BYTES)?),
            expires_at: lifetime.map(|lifetime| tx.now + lifetime),
        };
        if grant.method == LoginMethod::Token {
            grant.subject.clone_from(&token.id);
        }

        let insert = sql!(
            "INSERT INTO tokens (id, digest, label, permissions, created_at, expires_at)
             VALUES (?, ?, ?, ?, ?, ?)",
            &token.id,
            json::sha256(token.secret.as_bytes()),
            label,
            json::to_string(&grant),
            tx.now,
            token.expires_at,
        );
        insert.run(&mut tx).await?;
        tx.commit().await?;
        Ok(token)
    }

    /// `None` for a token that is unknown, expired or revoked.
    pub async fn authenticate(&self, secret: &str) -> Result<Option<Grant>> {
        Ok(self.token(secret).await?.map(TokenInfo::into_grant))
    }

    /// Like [`Self::authenticate`], with all that is stored of the token.
    pub async fn token(&self, secret: &str) -> Result<Option<TokenInfo>> {
        let query = sql!(
            "SELECT id, label, permissions, created_at, expires_at FROM tokens
             WHERE digest = ? AND (expires_at IS NULL OR expires_at > ?)",
            json::sha256(secret.as_bytes()),
            Timestamp::now(),
        );
        let row: Option<TokenRow> = query.optional(self).await?;
        row.map(TokenRow::parse).transpose()
    }

    /// Those that still work, oldest first.
    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        let query = sql!(
            "SELECT id, label, permissions, created_at, expires_at FROM tokens
             WHERE expires_at IS NULL OR expires_at > ?
             ORDER BY created_at",
            Timestamp::now(),
        );

        let rows: Vec<TokenRow> = query.all(self).await?;
        rows.into_iter().map(TokenRow::parse).collect()
    }

    /// Takes a token's id or the token itself, and returns whether there was one.
    pub async fn revoke_token(&self, id_or_secret: &str) -> Result<bool> {
        let delete = sql!(
            "DELETE FROM tokens WHERE id = ? OR digest = ?",
            id_or_secret,
            json::sha256(id_or_secret.as_bytes()),
        );
        Ok(delete.run(self).await? > 0)
    }
}

impl Tx {
    pub async fn delete_expired_tokens(&mut self) -> Result<()> {
        let delete = sql!("DELETE FROM tokens WHERE expires_at < ?", self.now);
        delete.run(self).await?;
        Ok(())
    }
}
