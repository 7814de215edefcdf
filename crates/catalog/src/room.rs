//! Bounds the memory that large observations take, however many requests want them at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Less than this needs no room, so an ordinary request never waits behind a large one.
const SMALL_BYTES: usize = 200 << 10;

/// So many bytes, which readers take in the order in which they ask.
pub(crate) struct Room {
    free: Arc<Semaphore>,
    bytes: usize,
}

/// Its bytes are free again when it is dropped. Nobody may wait for a second while holding one.
#[derive(Debug, Default)]
pub struct Reservation {
    _permit: Option<OwnedSemaphorePermit>,
}

impl Room {
    pub fn new(bytes: usize) -> Self {
        Self {
            free: Arc::new(Semaphore::new(bytes)),
            bytes,
        }
    }

    /// Whoever wants more than there is gets all of it.
    pub async fn reserve(&self, bytes: usize) -> Reservation {
        if bytes < SMALL_BYTES {
            return Reservation::default();
        }
        let bytes = u32::try_from(bytes.min(self.bytes)).unwrap_or(u32::MAX);
        let permit = self.free.clone().acquire_many_owned(bytes).await;
        Reservation {
            _permit: permit.ok(),
        }
    }
}

pub(crate) struct Rooms {
    /// JSON that is parsed for a page, which takes about ten times its size.
    pub parsed: Room,
    /// JSON that stays text, of which a request takes a part.
    pub text: Room,
    /// JSON that is sent whole. A slow client can keep its part for a long time, so no page waits here.
    pub sent: Room,
}

impl Default for Rooms {
    fn default() -> Self {
        Self {
            parsed: Room::new(6 << 20),
            text: Room::new(24 << 20),
            sent: Room::new(32 << 20),
        }
    }
}
