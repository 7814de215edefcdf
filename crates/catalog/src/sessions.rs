//! Sessions: the browsers that have signed in. A cookie is random, and is stored only as a hash.

use std::time::Duration;

use mcpdex_model::{Timestamp, grant::Grant, json};

use crate::{Catalog, Result, TokenInfo, random::random_hex, sql::Sql, tx::Tx};

const ID_BYTES: usize = 6;
const SECRET_BYTES: usize = 32;

pub struct StartedSession {
    /// The value of the cookie. It is not stored.
    pub secret: String,
    pub lifetime: Duration,
    pub grant: Grant,
}

#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionInfo {
    pub id: String,
    #[serde(flatten)]
    pub grant: Grant,
    pub token_id: Option<String>,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(sqlx::FromRow)]
struct SessionRow {
    id: String,
    token_id: Option<String>,
    permissions: String,
    created_at: i64,
    expires_at: i64,
}

impl SessionRow {
    fn parse(self) -> Result<SessionInfo> {
        Ok(SessionInfo {
            id: self.id,
            grant: serde_json::from_str(&self.permissions)?,
            token_id: self.token_id,
            created_at: Timestamp(self.created_at),
            expires_at: Timestamp(self.expires_at),
        })
    }
}

/// Selects the sessions that work. Whatever deletes a token thus ends its sessions too.
fn working_sessions() -> Sql {
    sql!(
        "SELECT id, token_id, permissions, created_at, expires_at FROM sessions
         WHERE expires_at > ?
           AND (token_id IS NULL
                OR EXISTS (SELECT 1 FROM tokens WHERE tokens.id = sessions.token_id))",
        Timestamp::now(),
    )
}

impl Catalog {
    /// For somebody whom an identity provider has vouched for.
    pub async fn start_session(&self, grant: Grant, lifetime: Duration) -> Result<StartedSession> {
        self.insert_session(grant, None, Timestamp::now() + lifetime)
            .await
    }

    /// For the holder of a token. The session ends no later than the token.
    pub async fn start_token_session(
        &self,
        token: TokenInfo,
        lifetime: Duration,
    ) -> Result<StartedSession> {
        let latest = Timestamp::now() + lifetime;
        let expires_at = token.expires_at.map_or(latest, |expiry| expiry.min(latest));
        let token_id = token.id.clone();
        self.insert_session(token.into_grant(), Some(token_id), expires_at)
            .await
    }

    async fn insert_session(
        &self,
        mut grant: Grant,
        token_id: Option<String>,
        expires_at: Timestamp,
    ) -> Result<StartedSession> {
        let secret = random_hex(SECRET_BYTES)?;

        let mut tx = self.begin().await?;
        tx.delete_expired_sessions().await?;
        tx.withhold_void_proofs(&mut grant).await?;

        let insert = sql!(
            "INSERT INTO sessions (id, digest, token_id, permissions, created_at, expires_at)
             VALUES (?, ?, ?, ?, ?, ?)",
            random_hex(ID_BYTES)?,
            json::sha256(secret.as_bytes()),
            token_id,
            json::to_string(&grant),
            tx.now,
            expires_at,
        );
        insert.run(&mut tx).await?;
        tx.commit().await?;

        Ok(StartedSession {
            secret,
            lifetime: expires_at.since(Timestamp::now()),
            grant,
        })
    }

    /// `None` for a session that is unknown, expired or revoked.
    pub async fn session(&self, secret: &str) -> Result<Option<SessionInfo>> {
        let query = working_sessions().bind(" AND digest = ", json::sha256(secret.as_bytes()));
        let row: Option<SessionRow> = query.optional(self).await?;
        row.map(SessionRow::parse).transpose()
    }

    /// Those that still work, oldest first.
    pub async fn sessions(&self) -> Result<Vec<SessionInfo>> {
        let query = working_sessions().push(" ORDER BY created_at");
        let rows: Vec<SessionRow> = query.all(self).await?;
        rows.into_iter().map(SessionRow::parse).collect()
    }

    pub async fn end_sessions(&self, ids: &[String]) -> Result<()> {
        let mut tx = self.begin().await?;
        for id in ids {
            let delete = sql!("DELETE FROM sessions WHERE id = ?", id);
            delete.run(&mut tx).await?;
        }
        tx.commit().await
    }
}

impl Tx {
    pub async fn delete_expired_sessions(&mut self) -> Result<()> {
        let delete = sql!("DELETE FROM sessions WHERE expires_at < ?", self.now);
        delete.run(self).await?;
        Ok(())
    }
}
