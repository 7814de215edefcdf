//! The limit on probes that run at once on one IP address.
//!
//! It is counted in each worker, because a job's address is known only after the job is leased.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

pub struct AddressLimit {
    probes_per_address: usize,
    /// Weak, so that an address is forgotten when its last probe ends.
    semaphores: Mutex<HashMap<IpAddr, Weak<Semaphore>>>,
}

impl AddressLimit {
    pub fn new(probes_per_address: usize) -> Self {
        Self {
            probes_per_address,
            semaphores: Mutex::default(),
        }
    }

    /// A permit for one probe, or `None` if the address stays busy for `max_wait`.
    pub async fn acquire(
        &self,
        address: IpAddr,
        max_wait: Duration,
    ) -> Option<OwnedSemaphorePermit> {
        let permit = self.semaphore(address).acquire_owned();
        timeout(max_wait, permit).await.ok()?.ok()
    }

    fn semaphore(&self, address: IpAddr) -> Arc<Semaphore> {
        let mut semaphores = self.semaphores.lock();
        semaphores.retain(|_, semaphore| semaphore.strong_count() > 0);

        if let Some(semaphore) = semaphores.get(&address).and_then(Weak::upgrade) {
            return semaphore;
        }

        let semaphore = Arc::new(Semaphore::new(self.probes_per_address));
        semaphores.insert(address, Arc::downgrade(&semaphore));
        semaphore
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_address_has_its_own_limit() {
        let limit = AddressLimit::new(1);
        let busy = IpAddr::from([127, 0, 0, 1]);
        let other = IpAddr::from([127, 0, 0, 2]);

        let permit = limit.acquire(busy, Duration::ZERO).await.unwrap();
        assert!(limit.acquire(busy, Duration::ZERO).await.is_none());
        assert!(limit.acquire(other, Duration::ZERO).await.is_some());

        drop(permit);
        assert!(limit.acquire(busy, Duration::ZERO).await.is_some());
        assert_eq!(limit.semaphores.lock().len(), 1);
    }
}
