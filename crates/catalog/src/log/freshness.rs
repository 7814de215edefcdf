//! Which answers a change makes stale, so that one server's change does not cost all the others.

use std::{
    hash::{DefaultHasher, Hasher},
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

/// Names share these by their hash. Two in one slot only make each other stale more often.
const SLOTS: usize = 1 << 16;

/// A process that has not reached the log for so long may have missed any change.
const MAX_OUT_OF_TOUCH: Duration = Duration::from_secs(60);

/// A moment in this process's knowledge of the log. Take it before reading what it stands for.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Moment(u64);

/// A server's name in any case, as far as freshness goes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NameSlot(usize);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Touch {
    Name(NameSlot),
    Everything,
}

pub struct Freshness {
    now: AtomicU64,
    all_touched_at: AtomicU64,
    touched_at: Box<[AtomicU64]>,
    started: Instant,
    /// When the log was last read, in seconds since `started`.
    confirmed_at: AtomicU64,
}

impl NameSlot {
    pub fn of(name: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(name.to_ascii_lowercase().as_bytes());
        Self(hasher.finish() as usize % SLOTS)
    }
}

impl Touch {
    /// By the `name` of a change. A namespace, a pattern or a collection can concern any server.
    pub fn of(name: &str) -> Self {
        if name.contains('/') && !name.contains('*') {
            Self::Name(NameSlot::of(name))
        } else {
            Self::Everything
        }
    }
}

impl Default for Freshness {
    fn default() -> Self {
        Self {
            now: AtomicU64::default(),
            all_touched_at: AtomicU64::default(),
            touched_at: (0..SLOTS).map(|_| AtomicU64::default()).collect(),
            started: Instant::now(),
            confirmed_at: AtomicU64::default(),
        }
    }
}

impl Freshness {
    pub fn now(&self) -> Moment {
        Moment(self.now.load(Ordering::SeqCst))
    }

    pub fn is_untouched_since(&self, name: NameSlot, moment: Moment) -> bool {
        let touched_at = self.touched_at[name.0].load(Ordering::SeqCst);
        touched_at.max(self.all_touched_at.load(Ordering::SeqCst)) <= moment.0
    }

    pub fn is_in_touch(&self, now: Instant) -> bool {
        let confirmed_at = Duration::from_secs(self.confirmed_at.load(Ordering::SeqCst));
        now < self.started + confirmed_at + MAX_OUT_OF_TOUCH
    }

    /// Follows a read of the log.
    pub(crate) fn confirm(&self, now: Instant) {
        let seconds = now.duration_since(self.started).as_secs();
        self.confirmed_at.store(seconds, Ordering::SeqCst);
    }

    /// Follows the commit of the changes.
    pub(crate) fn touch(&self, touches: &[Touch]) {
        let now = self.now.fetch_add(1, Ordering::SeqCst) + 1;
        for touch in touches {
            let touched_at = match touch {
                Touch::Name(slot) => &self.touched_at[slot.0],
                Touch::Everything => &self.all_touched_at,
            };
            touched_at.fetch_max(now, Ordering::SeqCst);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_out_of_touch_a_minute_after_it_last_read_the_log() {
        let freshness = Freshness::default();
        let after = |seconds| freshness.started + Duration::from_secs(seconds);

        freshness.confirm(after(100));
        assert!(freshness.is_in_touch(after(159)));
        assert!(!freshness.is_in_touch(after(160)));
    }

    #[test]
    fn a_change_touches_its_name_and_a_wider_one_touches_all() {
        let freshness = Freshness::default();
        let is_fresh = |name, moment| freshness.is_untouched_since(NameSlot::of(name), moment);
        let before = freshness.now();

        freshness.touch(&[Touch::of("com.example/Notes")]);
        assert!(!is_fresh("com.example/notes", before));
        assert!(is_fresh("com.example/notes", freshness.now()));
        assert!(is_fresh("com.example/maps", before));

        for wider in ["com.example", "com.example/*", "approved"] {
            let before = freshness.now();
            freshness.touch(&[Touch::of(wider)]);
            assert!(!is_fresh("com.example/maps", before));
        }
    }
}
