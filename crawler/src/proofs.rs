//! Checks that a domain still offers one of the keys that proved it.

use mcpdex_catalog::{Job, ProofCheck, Result, Timer};
use mcpdex_model::{Namespace, grant::LoginMethod, name::reverse_labels};

use crate::{Worker, jitter, worker::Next};

impl Worker {
    pub(crate) async fn check_proof(&self, job: &Job) -> Result<Next> {
        let namespace: Namespace = job.parse_target()?;
        let proofs = self.catalog.domain_proofs(&namespace).await?;
        let domain = reverse_labels(&namespace);
        let (mut present, mut is_certain) = (false, true);
        for method in [LoginMethod::Dns, LoginMethod::Http] {
            if !present && proofs.iter().any(|proof| proof.method == method) {
                let found = self.verifier.domain_keys(method, &domain).await;
                present = found
                    .keys
                    .iter()
                    .any(|key| proofs.iter().any(|proof| proof.record == key.to_string()));
                is_certain &= !found.is_outage;
            }
        }
        if present || is_certain {
            let check = if present {
                ProofCheck::Present
            } else {
                ProofCheck::Absent
            };
            self.catalog
                .record_proof_check(&namespace, check, self.settings.proof_lapse)
                .await?;
        }
        Ok(Next::Finish(Some(Timer::after(jitter(
            self.settings.proof_interval,
        )))))
    }
}
