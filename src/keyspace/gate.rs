//! All the locking: a gate with a slot for each thread, and a lock for each shard behind it.
//!
//! A thread holds one slot for a turn of commands. That lets it read the globals and lock shards, always in
//! one order. Exclusive work collects every slot, and may then change the globals and use any shard without
//! locking it. So its cost grows with the threads, not with the shards. A thread that finds the gate closed does
//! not block: it queues for a [`Ticket`]. A gate with one slot admits one thread, which needs no shard locks.
#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::lock_api::RawMutex as _;
use smallvec::SmallVec;

use super::primitives::{AtomicBool, AtomicU16, AtomicU32, FairGuard, FairMutex, RawMutex, prefetch, thread_local};

pub const SHARDS: usize = 512;
const NOBODY: u32 = u32::MAX;
const NO_SHARD: u16 = u16::MAX;

/// Guards one `G` (the globals), an `L` for each slot, and an `S` for each shard.
pub struct Gate<G, L, S> {
    /// Exclusive work holds this throughout. It is fair, so nobody starves.
    queue: FairMutex,
    /// Keeps newcomers out while slots are being collected. Only a hint: the slots do the excluding.
    closing: AtomicBool,
    globals: UnsafeCell<G>,
    slots: Box<[Guarded<L>]>,
    shards: Box<[Guarded<S>; SHARDS]>,
}

#[repr(C, align(64))]
struct Guarded<T> {
    lock: RawMutex,
    /// For a locked shard, its holder's slot and the shard that it locked before. Only the holder writes these.
    holder: AtomicU32,
    locked_before: AtomicU16,
    value: UnsafeCell<T>,
}

// SAFETY: the cells are reached only through a `Pass`, which holds the locks that make each access exclusive or,
// for the globals, shared and read-only.
unsafe impl<G: Send + Sync, L: Send, S: Send> Sync for Gate<G, L, S> {}

/// The head of the queue: while it exists, nobody else can close the gate.
pub struct Ticket<'a> {
    _head: FairGuard<'a>,
}

impl<G, L, S> Gate<G, L, S> {
    pub fn new(globals: G, slots: usize) -> Self
    where
        L: Default,
        S: Default,
    {
        fn guarded<T: Default>(count: usize) -> Box<[Guarded<T>]> {
            (0..count)
                .map(|_| Guarded {
                    lock: RawMutex::INIT,
                    holder: NOBODY.into(),
                    locked_before: NO_SHARD.into(),
                    value: UnsafeCell::default(),
                })
                .collect()
        }
        let shards = guarded(SHARDS).try_into().unwrap_or_else(|_| unreachable!());
        Gate {
            queue: Default::default(),
            closing: false.into(),
            globals: globals.into(),
            slots: guarded(slots),
            shards,
        }
    }

    pub async fn ticket(&self) -> Ticket<'_> {
        Ticket { _head: self.queue.lock().await }
    }

    /// For threads of their own, which may block.
    pub fn blocking_ticket(&self) -> Ticket<'_> {
        Ticket { _head: self.queue.blocking_lock() }
    }

    /// Takes a slot. This fails only without a ticket.
    #[inline]
    pub fn enter<'a>(&'a self, ticket: Option<Ticket<'a>>) -> Option<Pass<'a, G, L, S>> {
        thread_local!(static USUAL_SLOT: Cell<usize> = const { Cell::new(0) });
        if ticket.is_none() && self.closing.load(Relaxed) {
            return None;
        }
        let usual = USUAL_SLOT.with(Cell::get).min(self.slots.len() - 1);
        let slot = match (usual..self.slots.len()).chain(0..usual).find(|&slot| self.slots[slot].lock.try_lock()) {
            Some(slot) => slot,
            None => {
                ticket.as_ref()?;
                self.slots[usual].lock.lock();
                usual
            }
        };
        USUAL_SLOT.with(|usual| usual.set(slot));
        Some(Pass {
            gate: self,
            shards: &self.shards,
            own: &self.slots[slot],
            slot,
            ticket,
            exclusive: false,
            alone: self.slots.len() == 1,
            last_locked: NO_SHARD,
        })
    }
}

/// A held slot, and the shards locked under it.
pub struct Pass<'a, G, L, S> {
    gate: &'a Gate<G, L, S>,
    /// The gate's, one load nearer.
    shards: &'a [Guarded<S>; SHARDS],
    own: &'a Guarded<L>,
    slot: usize,
    ticket: Option<Ticket<'a>>,
    exclusive: bool,
    /// It holds every slot, so no other pass exists.
    alone: bool,
    /// The head of a list of the shards that it has locked.
    last_locked: u16,
}

impl<G, L, S> Pass<'_, G, L, S> {
    #[inline]
    pub fn is_exclusive(&self) -> bool {
        self.exclusive
    }

    /// Collects the other slots for the rest of the turn, unless others are queued for the gate.
    pub fn try_collect(&mut self) -> bool {
        if self.exclusive {
            return true;
        }
        self.unlock();
        self.ticket = self.ticket.take().or_else(|| self.gate.queue.try_lock().ok().map(|_head| Ticket { _head }));
        if self.ticket.is_some() {
            self.gate.closing.store(true, Relaxed);
            self.other_slots().for_each(|slot| slot.lock.lock());
            (self.exclusive, self.alone) = (true, true);
        }
        self.exclusive
    }

    pub fn has_ticket(&self) -> bool {
        self.ticket.is_some()
    }

    /// Lets the queue move on, if the ticket turned out not to be needed.
    #[inline]
    pub fn return_ticket(&mut self) {
        if !self.exclusive {
            self.ticket = None;
        }
    }

    /// Locks a set of shards, in place of those held.
    #[inline(always)]
    pub fn lock(&mut self, mut shards: impl ExactSizeIterator<Item = usize>) {
        if self.alone {
            return;
        }
        self.unlock();
        if shards.len() > 1 {
            self.lock_in_order(shards);
        } else if let Some(shard) = shards.next() {
            self.shards[shard].lock.lock();
            self.note_locked(shard);
        }
    }

    /// Adds shards to those held. The caller must know that they come later in the order of locks.
    pub fn lock_also(&mut self, shards: impl Iterator<Item = usize>) {
        let missing: SmallVec<[usize; 8]> = shards.filter(|&shard| !self.holds(shard)).collect();
        if !missing.is_empty() {
            self.lock_in_order(missing.into_iter());
        }
    }

    /// Adds a shard to those held, unless that would mean waiting. So the order does not matter.
    #[inline]
    pub fn try_lock(&mut self, shard: usize) {
        if !self.alone && self.shards[shard].lock.try_lock() {
            self.note_locked(shard);
        }
    }

    #[inline(always)]
    pub fn unlock(&mut self) {
        while let Some(guarded) = self.shards.get(usize::from(self.last_locked)) {
            self.last_locked = guarded.locked_before.load(Relaxed);
            guarded.holder.store(NOBODY, Relaxed);
            // SAFETY: the list holds exactly the shards that this pass has locked.
            unsafe { guarded.lock.unlock() };
        }
    }

    #[inline]
    pub fn has_locks(&self) -> bool {
        self.last_locked != NO_SHARD
    }

    #[inline]
    pub fn holds(&self, shard: usize) -> bool {
        self.alone || self.shards[shard].holder.load(Relaxed) == self.slot as u32
    }

    #[inline]
    pub fn prefetch_shard(&self, shard: usize) {
        prefetch(&self.shards[shard]);
    }

    #[inline]
    pub fn globals(&self) -> &G {
        // SAFETY: the globals change only under all slots, and through `&mut self`.
        unsafe { &*self.gate.globals.get() }
    }

    pub fn globals_mut(&mut self) -> &mut G {
        assert!(self.exclusive, "changing the globals takes the whole gate");
        // SAFETY: no other pass exists, and this one is borrowed uniquely.
        unsafe { &mut *self.gate.globals.get() }
    }

    #[inline]
    pub fn local(&mut self) -> (&G, &mut L) {
        // SAFETY: the slot is held, and this pass is borrowed uniquely.
        (self.globals(), unsafe { &mut *self.own.value.get() })
    }

    pub fn locals(&self) -> impl Iterator<Item = &L> {
        assert!(self.alone, "other threads' state takes the whole gate");
        // SAFETY: all slots are held, and they change only through `&mut self`.
        self.gate.slots.iter().map(|slot| unsafe { &*slot.value.get() })
    }

    pub fn all_locals(&mut self) -> impl Iterator<Item = &mut L> {
        assert!(self.exclusive, "other threads' state takes the whole gate");
        // SAFETY: all slots are held, each is visited once, and this pass is borrowed uniquely.
        self.gate.slots.iter().map(|slot| unsafe { &mut *slot.value.get() })
    }

    #[inline]
    pub fn shard(&self, shard: usize) -> &S {
        // SAFETY: the shard is held, and changes only through `&mut self`.
        unsafe { &*self.held(shard) }
    }

    #[inline]
    pub fn open(&mut self, shard: usize) -> (&mut S, &G, &mut L) {
        let shard = self.held(shard);
        let (globals, local) = self.local();
        // SAFETY: the shard is held, and this pass is borrowed uniquely.
        (unsafe { &mut *shard }, globals, local)
    }

    #[inline]
    fn held(&self, shard: usize) -> *mut S {
        assert!(self.holds(shard), "a command used a key that its row does not declare");
        self.shards[shard].value.get()
    }

    #[inline(never)]
    fn lock_in_order(&mut self, shards: impl Iterator<Item = usize>) {
        let mut wanted = [0_u64; SHARDS / 64];
        shards.for_each(|shard| wanted[shard / 64] |= 1 << (shard % 64));
        for (index, mut word) in wanted.into_iter().enumerate() {
            while word != 0 {
                let shard = 64 * index + word.trailing_zeros() as usize;
                self.shards[shard].lock.lock();
                self.note_locked(shard);
                word &= word - 1;
            }
        }
    }

    #[inline(always)]
    fn note_locked(&mut self, shard: usize) {
        let guarded = &self.shards[shard];
        guarded.holder.store(self.slot as u32, Relaxed);
        guarded.locked_before.store(std::mem::replace(&mut self.last_locked, shard as u16), Relaxed);
    }

    fn other_slots(&self) -> impl Iterator<Item = &Guarded<L>> {
        self.gate.slots.iter().enumerate().filter(|&(index, _)| index != self.slot).map(|(_, slot)| slot)
    }
}

impl<G, L, S> Drop for Pass<'_, G, L, S> {
    fn drop(&mut self) {
        self.unlock();
        // SAFETY: the pass holds its own slot, and all the others if it is exclusive.
        unsafe {
            if self.exclusive {
                self.other_slots().for_each(|slot| slot.lock.unlock());
                self.gate.closing.store(false, Relaxed);
            }
            self.own.lock.unlock();
        }
    }
}
