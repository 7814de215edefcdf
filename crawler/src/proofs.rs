//! Checks that a domain still offers one of the keys that proved it.

use mcpdex_catalog::{DomainProof, Job, ProofCheck, Result};
use mcpdex_model::{Namespace, grant::LoginMethod, name::reverse_labels, proof::PublicKey};

use crate::{
    Worker,
    job::{JobEnd, jitter},
};

impl Worker {
    pub(crate) async fn check_proof(&self, job: &Job) -> Result<JobEnd> {
        let namespace: Namespace = job.parse_target()?;
        let proofs = self.catalog.domain_proofs(&namespace).await?;
        let domain = reverse_labels(&namespace);

        if let Some(check) = self.look_for_proof(&domain, &proofs).await {
            self.catalog
                .record_proof_check(&namespace, check, self.settings.proof_lapse)
                .await?;
        }

        Ok(JobEnd::repeat_after(jitter(self.settings.proof_interval)))
    }

    /// `None` if no key was found but a look-up failed: an outage must not make a namespace lapse.
    async fn look_for_proof(&self, domain: &str, proofs: &[DomainProof]) -> Option<ProofCheck> {
        let mut had_outage = false;

        for method in [LoginMethod::Dns, LoginMethod::Http] {
            let was_used = proofs.iter().any(|proof| proof.method == method);
            if !was_used {
                continue;
            }

            let offered = self.verifier.domain_keys(method, domain).await;
            if offered.keys.iter().any(|key| has_proved(key, proofs)) {
                return Some(ProofCheck::Present);
            }
            had_outage |= offered.is_outage;
        }

        if had_outage {
            None
        } else {
            Some(ProofCheck::Absent)
        }
    }
}

fn has_proved(key: &PublicKey, proofs: &[DomainProof]) -> bool {
    let record = key.to_string();
    proofs.iter().any(|proof| proof.record == record)
}
