//! Many short lists in one array.

use std::ops::{Index, IndexMut};

use cranelift_entity::EntityRef;

use crate::ir::Span;

/// A list for each key, all in one array. Setting a key's list again abandons the old one.
#[derive(Clone, Debug)]
pub struct Lists<K, T> {
    spans: Vec<Span>,
    items: Vec<T>,
    key: std::marker::PhantomData<K>,
}

impl<K, T> Default for Lists<K, T> {
    fn default() -> Self {
        Lists { spans: Vec::new(), items: Vec::new(), key: std::marker::PhantomData }
    }
}

impl<K: EntityRef, T: Copy> Lists<K, T> {
    /// Starts again with an empty list for each of `keys` keys.
    pub fn reset(&mut self, keys: usize) {
        self.spans.clear();
        self.spans.resize(keys, Span::default());
        self.items.clear();
    }

    /// Adds a key with an empty list.
    pub fn add_key(&mut self) -> K {
        self.spans.push(Span::default());
        K::new(self.spans.len() - 1)
    }

    /// How many keys have a list.
    #[inline]
    pub fn key_count(&self) -> usize {
        self.spans.len()
    }

    /// Becomes a copy of `other`, keeping the buffers.
    pub fn copy_from(&mut self, other: &Lists<K, T>) {
        self.spans.clone_from(&other.spans);
        self.items.clone_from(&other.items);
    }

    /// Whether it has the lists of `other`, in the same places.
    pub fn is_copy_of(&self, other: &Lists<K, T>) -> bool
    where
        T: PartialEq,
    {
        self.spans == other.spans && self.items == other.items
    }

    /// Where a key's list is among [`Lists::items`].
    #[inline]
    pub fn span(&self, key: K) -> Span {
        self.spans[key.index()]
    }

    /// The items of all lists, the abandoned ones too.
    #[inline]
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// Replaces a key's list.
    #[inline]
    pub fn set(&mut self, key: K, items: impl IntoIterator<Item = T>) {
        self.spans[key.index()] = Span::push(&mut self.items, items);
    }

    /// Replaces a key's list, in the old one's place if it fits there.
    #[inline]
    pub fn replace(&mut self, key: K, items: &[T]) {
        let span = &mut self.spans[key.index()];
        if items.len() <= span.len as usize {
            span.len = items.len() as u32;
            self.items[span.range()].copy_from_slice(items);
        } else {
            *span = Span::push(&mut self.items, items.iter().copied());
        }
    }

    /// Drops the items of a key's list that `keep` rejects.
    pub fn retain(&mut self, key: K, mut keep: impl FnMut(&T) -> bool) {
        let span = &mut self.spans[key.index()];
        let list = &mut self.items[span.range()];
        span.len = 0;
        for index in 0..list.len() {
            if keep(&list[index]) {
                list[span.len as usize] = list[index];
                span.len += 1;
            }
        }
    }

    /// Starts again with `pairs` grouped by key, each list in the order given.
    pub fn group(&mut self, keys: usize, pairs: impl Iterator<Item = (K, T)> + Clone) {
        self.reset(keys);
        let Some((_, filler)) = pairs.clone().next() else { return };
        pairs.clone().for_each(|(key, _)| self.expect(key));
        self.make_room(filler);
        pairs.for_each(|(key, item)| self.add(key, item));
    }

    /// Counts an item that is to be added to a list which has been reset.
    #[inline]
    pub(super) fn expect(&mut self, key: K) {
        self.spans[key.index()].len += 1;
    }

    /// Sets room aside for the expected items.
    pub(super) fn make_room(&mut self, filler: T) {
        let mut total = 0;
        for span in &mut self.spans {
            span.start = total;
            total += std::mem::take(&mut span.len);
        }
        self.items.resize(total as usize, filler);
    }

    /// Adds an item that there is room for.
    #[inline]
    pub(super) fn add(&mut self, key: K, item: T) {
        let span = &mut self.spans[key.index()];
        self.items[(span.start + span.len) as usize] = item;
        span.len += 1;
    }
}

impl<K: EntityRef, T> Index<K> for Lists<K, T> {
    type Output = [T];

    #[inline]
    fn index(&self, key: K) -> &[T] {
        &self.items[self.spans[key.index()].range()]
    }
}

impl<K: EntityRef, T> IndexMut<K> for Lists<K, T> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut [T] {
        &mut self.items[self.spans[key.index()].range()]
    }
}
